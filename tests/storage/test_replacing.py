"""Saving replaces a model's files, all of them, and nothing else."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from transformers import BertConfig

from hf_textclf import TextClassifier, UserError
from hf_textclf.storage.ownership import signed
from hf_textclf.storage.writing import locked

FLAGS = ["--embeddings", "random", "--embedding-dim", "8", "--ngram-buckets", "64", "--epochs", "1", "--use-cpu"]


@pytest.fixture
def classifier(trained):
    return TextClassifier.from_pretrained(trained())


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("text", ["mine", '{"accuracy": 0.9}'])
@pytest.mark.parametrize("name", ["training_summary.json", "tokenizer.json", "special_tokens_map.json", "cnn.py"])
def test_a_users_file_with_one_of_our_names_is_refused(name, text, command, reviews_csv, classifier, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (folder / name).write_text(text)
    assert name in command("train", reviews_csv, *FLAGS, "--output", folder, status=1).err
    with pytest.raises(UserError, match=name):
        classifier.save_pretrained(folder)
    assert contents(folder) == {name: text.encode()}


def test_the_users_other_files_are_kept(command, reviews_csv, classifier, tmp_path):
    (tmp_path / "out" / ".staging").mkdir(parents=True)
    mine = dict.fromkeys([".staging/a", "report.html", "best_settings.yaml", "winners.py", "README.md"], b"mine")
    for name, content in mine.items():
        (tmp_path / "out" / name).write_bytes(content)
    command("train", reviews_csv, *FLAGS, "--output", tmp_path / "out")
    classifier.save_pretrained(tmp_path / "out")
    assert contents(tmp_path / "out").items() >= mine.items()


def test_nothing_of_the_old_model_is_left(command, reviews_csv, classifier, tmp_path):
    folder = tmp_path / "out"
    command("train", reviews_csv, *FLAGS, "--model", "lstm", "--output", folder)
    assert (folder / "report.html").exists()
    (folder / "lstm.py").write_text((folder / "lstm.py").read_text("utf-8") + "from .projection import Old\n", "utf-8")
    (folder / "projection.py").write_text("class Old: ...")
    (folder / "special_tokens_map.json").write_text('{"cls_token": "[CLS]"}')
    (folder / "best_settings.yaml").write_text(signed("best_settings.yaml", "model: lstm\n"))
    classifier.save_pretrained(folder)
    classifier.save_pretrained(tmp_path / "fresh")
    assert contents(folder) == contents(tmp_path / "fresh")


def test_edited_settings_are_the_users(classifier, tmp_path):
    (tmp_path / "best_settings.yaml").write_text(signed("best_settings.yaml", "epochs: 3\n").replace("3\n", "4\n"))
    classifier.save_pretrained(tmp_path)
    assert "epochs: 4" in (tmp_path / "best_settings.yaml").read_text()


def test_save_pretrained_keeps_another_kind_of_model(classifier, trained, tmp_path):
    BertConfig().save_pretrained(tmp_path / "bert")
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx" / "model.onnx").touch()
    shutil.copy(trained() / "config.json", tmp_path / "onnx")
    before = contents(tmp_path)
    for name, message in (("bert", "a bert model"), ("onnx", "an ONNX export")):
        with pytest.raises(UserError, match=message):
            classifier.save_pretrained(tmp_path / name)
    assert contents(tmp_path) == before


def test_a_replacement_that_is_cut_short_does_not_load_and_can_be_repeated(classifier, trained, tmp_path, monkeypatch):
    folder, move = shutil.copytree(trained("lstm"), tmp_path / "model"), Path.replace

    def stop_at_the_tokenizer(path, target):
        if target.name == "tokenizer.json":
            raise KeyboardInterrupt
        return move(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop_at_the_tokenizer)
        classifier.save_pretrained(folder)
    with pytest.raises(UserError, match="holds no model"):
        TextClassifier.from_pretrained(folder)
    classifier.save_pretrained(folder)
    classifier.save_pretrained(tmp_path / "fresh")
    assert contents(folder) == contents(tmp_path / "fresh")


def test_a_locked_folder_refuses_others_until_its_holder_dies(classifier, tmp_path):
    hold = "import sys, pathlib\nfrom hf_textclf.storage.writing import locked\n"
    hold += "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        with pytest.raises(UserError, match="Another run is writing"):
            classifier.save_pretrained(tmp_path)
        run.kill()
    classifier.save_pretrained(tmp_path)
    assert not list(tmp_path.glob(".*"))


def test_the_lock_is_re_entrant_and_leaves_nothing(classifier, tmp_path):
    folder = tmp_path / "runs" / "one"
    with locked(folder):
        with locked(folder / ".." / "one"):
            pass
        with ThreadPoolExecutor() as other, pytest.raises(UserError, match="Another run is writing"):
            other.submit(classifier.save_pretrained, folder).result()
    assert not list(tmp_path.iterdir())
