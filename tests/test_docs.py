"""Runs the examples in the README and docs/: Python blocks, and the hf-textclf lines of shell blocks."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from samples import CUES, reviews, tiny_bert, write_csv

from hf_textclf.embeddings import sources

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICKLY = ["--epochs", 2, "--validation-fraction", 0.1]
SHORTER = {"train": QUICKLY, "compare": QUICKLY, "tune": [*QUICKLY, "--minutes", 0.01], "audit": ["--epochs", 1]}
BLOCK = re.compile(
    r"(?<!-->\n)^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE
)  # a comment above says where it is tested


@pytest.fixture
def users_folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("configs", "examples"):
        shutil.copytree(ROOT / name, name)
    shutil.copytree(trained(), "my-model")
    write_csv(Path("reviews.csv"), *reviews())
    write_csv(Path("corrections.csv"), *reviews(30, seed=5))
    write_csv(Path("test.csv"), *reviews(30, seed=6))
    Path("texts.txt").write_text("\n".join(reviews(60, seed=4)[0]), "utf-8")
    Path("vectors.txt").write_text("".join(f"{cues[0]} {index} 0.5 1.5\n" for index, cues in enumerate(CUES.values())))
    tiny_bert(Path("my-bert"))
    for language in sources.AUTO_ENCODERS:
        monkeypatch.setitem(sources.AUTO_ENCODERS, language, "my-bert")
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, users_folder, command):
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True) or [None]
            if program == "hf-textclf" and arguments[0] != "serve":  # it never returns, and has tests of its own
                command(*arguments, *SHORTER.get(arguments[0], []))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
