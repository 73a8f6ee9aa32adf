PYTHON ?= python3
BIN := .venv/bin

.PHONY: test engines installs lowest demo format

# The tests of Spark, Ray, the recipes and the server's pages are skipped if their tools, Java or Chromium are missing.
test: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

engines: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[ray,recipes,spark]"
	npm install --silent --no-package-lock --ignore-scripts --prefix tests/javascript

installs:
	PYTHON=$(PYTHON) .ci/install newest

lowest:
	PYTHON=$(PYTHON) .ci/install lowest

# It downloads an encoder of 133 MB, once.
demo: .venv/installed
	$(BIN)/hf-textclf train examples/reviews_en.csv --output runs/demo --overwrite
	$(BIN)/hf-textclf predict runs/demo --text "My parcel has still not arrived"
	$(BIN)/hf-textclf predict runs/demo --text "I was charged twice this month"
	$(BIN)/hf-textclf predict runs/demo --text "I cannot log in, and the password reset does not work"

format: .venv/installed
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
