from collections import Counter

import pytest
from calling import call
from prometheus_client.parser import text_string_to_metric_families
from samples import QUICK, pairs, reviews

from hf_textclf import Predictor, TextClassifier

TEXTS = [*reviews(30, seed=1)[0], "the", "we saw", "", "😀"]


def counts(url):
    """Each sample of /metrics, by its name without the prefix and then the values of its labels."""
    samples = [each for family in text_string_to_metric_families(call(f"{url}/metrics")[1]) for each in family.samples]
    return {(each.name.removeprefix("hf_textclf_"), *each.labels.values()): each.value for each in samples}


def by_label(found):
    return Counter({key[1]: count for key, count in found.items() if key[0] == "labels_total"})


def test_requests_and_texts(url):
    for inputs in (TEXTS, "a", 1):
        call(url, {"inputs": inputs})
    call(f"{url}/explain", {"inputs": "half-typ"})
    found = counts(url)
    assert found["texts_total",] == found["score_count",] == len(TEXTS) + 1
    assert [found["request_seconds_count", "/", status] for status in ("200", "422")] == [2, 1]


def test_labels_and_scores_are_those_of_the_answers(served, renamed):
    predictor = renamed('an "apple"\\\n} 1 苹果', min_score=0.6)
    url = served(predictor)
    assert dict(by_label(counts(url))) == dict.fromkeys(predictor.classes_, 0)
    answers = call(f"{url}/predict", {"inputs": [[text] for text in TEXTS]})[1]
    answers += call(url, {"inputs": TEXTS, "parameters": {"min_score": 0}})[1]
    found, labels = counts(url), Counter(row[0]["label"] for row in answers)
    assert found["withheld_total",] == labels.pop(None) and by_label(found) == labels
    assert found["unreadable_total",] == sum("unreadable" in row[0] for row in answers) > 0
    assert found["score_bucket", "0.5"] == sum(row[0]["score"] <= 0.5 for row in answers) > 0


def test_deferred_texts(served, trained):
    predictor = Predictor.from_pretrained(trained("cascade"))
    call(url := served(predictor), {"inputs": TEXTS})
    assert counts(url)["deferred_total",] == predictor.score(TEXTS).deferred.sum() > 0


def test_multi_label_and_regression(served):
    multi = TextClassifier(**QUICK).fit(*pairs(90, 0)).predictor_
    call(url := served(multi), {"inputs": TEXTS})
    found, expected = counts(url), multi.predict(TEXTS)
    assert by_label(found) == Counter(label for row in expected for label in row)
    assert found["withheld_total",] == expected.count([]) > 0

    values = TextClassifier(problem_type="regression", **QUICK).fit(*reviews(names=[-1.5, 2.5, 4.5])).predictor_
    call(url := served(values), {"inputs": TEXTS})
    found = counts(url)
    assert found["value_sum",] == pytest.approx(values.predict(TEXTS).sum()) and not by_label(found)
