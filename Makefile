PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo format

test: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -n auto --maxprocesses 4

# Random embeddings need no download. The samples are too small for their scores to mean anything.
demo: .venv/installed
	$(BIN)/hf-textclf train examples/reviews_en.csv --embeddings random --output runs/demo_en --overwrite
	$(BIN)/hf-textclf predict runs/demo_en --text "My parcel has still not arrived" --text "I was charged twice"
	$(BIN)/hf-textclf train examples/reviews_zh.csv --embeddings random --output runs/demo_zh --overwrite
	$(BIN)/hf-textclf predict runs/demo_zh --text "快递一直没有送到" --text "为什么重复扣款了"

format: .venv/installed
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
