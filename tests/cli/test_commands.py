import json
import sys
from pathlib import Path

import pytest
from samples import pairs, reviews, write_csv

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))
RANDOM = ["--embeddings", "random", "--validation-fraction", 0.1]


def saved(folder, name="config.json"):
    return json.loads((folder / name).read_text("utf-8"))


@pytest.mark.parametrize("recipe", CONFIGS, ids=lambda path: path.stem)
def test_each_recipe_learns(recipe, command, reviews_csv, tmp_path):
    test = write_csv(tmp_path / "test.csv", *reviews(30, seed=1))
    flags = ["--epochs", 6, "--batch-size", 16, "--test", test, "--output", tmp_path / "out"]
    assert "test        30 rows, accuracy" in command("train", reviews_csv, "--config", recipe, *RANDOM, *flags).out
    assert saved(tmp_path / "out", "training_summary.json")["metrics"]["test"]["accuracy"] > 0.8


def test_a_flag_overrides_the_file_and_loggers_work(command, reviews_csv, tmp_path):
    folder = tmp_path / "out"
    (tmp_path / "run.yaml").write_text(
        "num_filters: 7\nnum_train_epochs: 9\nlearning_rate: 1e-3\nreport_to: tensorboard"
    )
    command(
        "train",
        reviews_csv,
        *RANDOM,
        "--config",
        tmp_path / "run.yaml",
        "--epochs",
        2,
        "--kernel-sizes=[2]",
        "--output",
        folder,
    )
    assert (saved(folder)["num_filters"], saved(folder)["kernel_sizes"]) == (7, [2])
    summary = saved(folder, "training_summary.json")
    assert (len(summary["history"]), summary["learning_rate"]) == (2, 1e-3)
    assert list(folder.rglob("events.out.tfevents*"))


def test_test_rows_never_change_the_model(command, reviews_csv, tmp_path):
    for seed in (1, 2):
        test = write_csv(tmp_path / "test.csv", *reviews(30, seed))
        command("train", reviews_csv, *RANDOM, "--epochs", 1, "--test", test, "--output", tmp_path / str(seed))
    for name in ("model.safetensors", "config.json", "tokenizer.json"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_a_model_remembers_how_its_data_was_read(command, tmp_path):
    rows = zip(*pairs(150, 0), strict=True)
    data, model = tmp_path / "tickets.csv", tmp_path / "model"
    data.write_text("subject,text,tags\n" + "".join(f"{text},Dear all,{' '.join(tags)}\n" for text, tags in rows))
    reading = ["--text-column", "subject,text", "--label-column", "tags", "--label-separator", "space"]
    small = ["--embeddings", "random", "--embedding-dim", 32, "--kernel-sizes", "1,2", "--ngrams", "false"]
    command("train", data, "--output", model, *reading, *small)
    config = json.loads((model / "config.json").read_bytes())
    assert (config["kernel_sizes"], config["ngram_buckets"]) == ([1, 2], 0)
    for name, *flags in (["predict"], ["evaluate", "--json"]):
        assert command(name, model, data, *flags).out == command(name, model, data, *flags, *reading).out


def test_evaluate_with_one_class_or_an_unknown_one(command, trained, tmp_path):
    one = write_csv(tmp_path / "one.csv", ["stripes gallop", "crisp cider"], ["zebra", "zebra"])
    assert json.loads(command("evaluate", trained(), one, "--json").out)["accuracy"] == 0.5
    assert "'kiwi'" in command("evaluate", trained(), write_csv(one, ["a"], ["kiwi"]), status=1).err


def test_inspect(command, reviews_csv):
    facts = json.loads(command("inspect", reviews_csv, "--json").out)
    assert (facts["rows"], facts["labels"]) == (150, {"apple": 50, "mango": 50, "zebra": 50})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv --output out", "missing.csv"),
        ("train reviews.csv", "--output"),
        ("train reviews.csv --output reviews.csv", "not a folder"),
        ("train reviews.csv --output out --model bert", "Choose from cnn"),
        ("train reviews.csv --output out --epochs 0", "epochs is 0"),
        ("train reviews.csv --output out --epochs few", "--epochs"),
        ("train reviews.csv --output out --lerning-rate 1", "Did you mean 'learning_rate'"),
        ("train reviews.csv --output out --embeddings random --learning-rate fast", "learning_rate"),
        ("train reviews.csv --output out --embeddings random --learning-rate=-1", "learning_rate"),
        ("train reviews.csv --output out --embeddings random --lr-scheduler-type wavy", "wavy"),
        ("train reviews.csv --output out --cell gru", "use --model lstm or rcnn"),
        ("train reviews.csv --output out --pooling sum", "pooling"),
        ("train reviews.csv --output out --config reviews.csv", "YAML"),
        ("train reviews.csv --output out --embeddings glove.txt", "no file glove.txt"),
        ("train reviews.csv --output out --label-column stars", "stars"),
        ("train reviews.csv --output out --from nowhere", "nowhere is not a folder"),
        ("train reviews.csv --output out --vocab-size 100", "max_vocabulary"),
        ("train reviews.csv --output out --gradient-checkpointing", "do not support"),
        ("train reviews.csv --output out --gradient-accumulation-steps 0", "from 1 up"),
        ("train reviews.csv --output out --embeddings random --report-to nowhere", "report_to"),
        ("train reviews.csv --output out --embeddings random --metric-for-best-model f1", "macro_f1"),
        ("train --calibrate missing.csv --output out", "missing.csv"),
        ("predict . --text hi", "holds no model"),
        ("predict . --text hi --min-score 2", "from 0 to 1"),
        ("predict . --text hi --wrong", "--wrong"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(arguments, message, command, reviews_csv, monkeypatch):
    monkeypatch.chdir(reviews_csv.parent)
    printed = command(*arguments.split(), status=1)
    assert printed.err.splitlines()[-1].startswith("error: ")
    assert message in printed.err.splitlines()[-1]
    assert not printed.out
    assert [path.name for path in Path().iterdir()] == ["reviews.csv"]


def test_a_missing_library_gets_one_line(command, reviews_csv, monkeypatch):
    monkeypatch.delitem(sys.modules, "hf_textclf.cli.tune", raising=False)
    monkeypatch.setitem(sys.modules, "psutil", None)
    assert "This needs psutil" in command("tune", reviews_csv, status=1).err
