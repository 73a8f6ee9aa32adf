import re

import pytest
from samples import reviews, write_csv
from variants import tiny_model

from hf_textclf import evaluate
from hf_textclf.data.labelled import from_lists
from hf_textclf.evaluation.charts import Axis
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.report import write_report
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.vocabulary import WordSplitter

TRAIN = ("--embeddings", "random", "--embedding-dim", 8, "--epochs", 1, "--validation-fraction", 0)


def page_of(path, texts, labels, kind, **options):
    predictor = Predictor.from_model(
        tiny_model("cnn", **options), WordSplitter(False).tokenizer(["we", "saw", "今", "天"])
    )
    data = from_lists(texts, labels, kind)
    write_report(path, predictor, data, Outcomes.of(predictor, data), "title")
    return path.read_text("utf-8")


def test_the_report_has_every_part_and_finds_a_wrong_label(trained, command, tmp_path):
    texts, labels = reviews(60, seed=1)
    data = write_csv(tmp_path / "test.csv", [*texts, "stripes savanna gallop 斑马"], [*labels, "apple"])
    command("evaluate", trained(), data, "--report", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    for part in ("Learning curve", "Reliability", "Confusion matrix", "Scores by class", "against coverage"):
        assert part in page
    mistakes, suspects = page.split('id="mistakes"')[1].split('id="suspects"')
    assert re.search(r'<mark class="for"[^>]*>(stripes|savanna|gallop)</mark>', mistakes)
    assert "probably mislabelled" in mistakes and "1 is marked" in suspects and "<article>" not in suspects
    assert not re.search(r'https?:|src=|href="[^#]|url\(|<script', page)
    assert set(re.findall('href="#(.*?)"', page)) == set(re.findall(' id="(.*?)"', page))


def test_no_row_is_listed_twice(trained, tmp_path):
    texts, labels = reviews(30, seed=1)
    evaluate(trained(), texts, labels[1:] + labels[:1], report=tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    listed = [re.sub("<.*?>", "", text) for text in re.findall('<p class="text".*?</p>', page)]
    assert len(listed) == len(set(listed)) > 12


def test_the_report_shows_both_texts_of_a_pair(tmp_path):
    page = page_of(tmp_path / "r.html", [("we", "saw")] * 2, ["LABEL_0", "LABEL_1"], "single", text_pairs=True)
    assert re.search(r"we\s+saw", re.sub("<[^>]*>", "", page.partition('id="mistakes"')[2]))


def test_texts_and_labels_stay_text(tmp_path):
    names = ['"><img src=x>', "<b>{{ 7 * 7 }}"]
    page = page_of(tmp_path / "r.html", ["we <img src=y>"] * 2, names, "single", id2label=dict(enumerate(names)))
    assert "<img" not in page
    assert "&lt;b&gt;{{ 7 * 7 }}" in page


def test_the_page_does_not_grow_with_rows_length_or_classes(tmp_path):
    texts = ["we saw " * 2000] * 12 + ["今天"] * 3000
    page = page_of(tmp_path / "r.html", texts, [f"LABEL_{row % 300}" for row in range(3012)], "single", num_labels=300)
    assert len(page) < 500_000
    assert "The 200 classes with the fewest errors are left out" in page


def test_the_links_and_the_matrixs_names_stay_in_view(browser, tmp_path):
    page_of(tmp_path / "r.html", ["we saw"] * 90, [f"LABEL_{row}" for row in range(90)], "single", num_labels=90)
    browser.set_window_size(600, 650)
    browser.get((tmp_path / "r.html").as_uri())
    browser.find_element("link text", "Matrix").click()
    uncovered = browser.execute_script("""
        document.querySelector("#matrix .scroll").scrollTo(9999, 9999);
        return ["nav a", "#matrix h2", "thead th:last-child", "#matrix tbody tr:last-child th"].map(selector => {
            const element = document.querySelector(selector), box = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        });
    """)
    assert uncovered == [True] * 4


@pytest.mark.parametrize(
    ("kind", "labels", "options", "heading"),
    [
        ("multi", [["LABEL_0", "LABEL_2"], ["LABEL_1"]], {"problem_type": "multi_label_classification"}, "Hamming"),
        ("regression", [1.5, -20.0], {"num_labels": 1}, "Predicted against given"),
    ],
)
def test_other_problem_types(tmp_path, kind, labels, options, heading):
    page = page_of(tmp_path / "r.html", ["we saw"] * 2, labels, kind, **options)
    assert heading in page
    assert "<article>" in page
    assert "Confusion" not in page


@pytest.mark.parametrize("values", [[0, 0], [1, 1], [0.31, 0.87], [-5e6, 3e7], [1e-9, 2e-9]])
def test_an_axis_holds_its_values(values):
    axis = Axis.around("x", values)
    assert 2 <= len(axis.ticks) <= 8
    assert all(-1e-6 <= axis.share(value) <= 1 + 1e-6 for value in values)


def test_evaluate_replaces_only_its_own_page(trained, command, reviews_csv, tmp_path):
    before = reviews_csv.read_bytes()
    assert "was kept" in command("evaluate", trained(), reviews_csv, "--report", reviews_csv, status=1).err
    assert reviews_csv.read_bytes() == before
    assert "no folder" in command("evaluate", trained(), reviews_csv, "--report", tmp_path / "a/b.html", status=1).err
    for _ in range(2):
        command("evaluate", trained(), reviews_csv, "--report", tmp_path / "out.html")


def test_training_ends_with_a_report_that_cannot_cost_the_model(command, reviews_csv, tmp_path, monkeypatch):
    folder = tmp_path / "model"
    report = folder / "report.html"
    test = write_csv(tmp_path / "test.csv", *reviews(9, seed=1))
    train = ("train", reviews_csv, "--output", folder, "--test", test, *TRAIN)
    assert str(report) in command(*train).out
    assert "model on the test rows" in report.read_text("utf-8")

    with monkeypatch.context() as patch:
        patch.setattr("hf_textclf.evaluation.report.render", lambda *_, **__: 1 / 0)
        assert "no report" in command(*train, "--overwrite").err
    assert (folder / "model.safetensors").exists()
    assert not report.exists()  # it described the model that was replaced

    report.write_text("mine")
    assert "was kept" in command(*train, "--overwrite").err
    assert report.read_text() == "mine"
