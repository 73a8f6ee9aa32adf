import asyncio
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calling import call
from huggingface_hub import InferenceClient, constants
from huggingface_hub.errors import HfHubHTTPError
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_spec_validator import validate
from samples import QUICK, pairs, reviews
from transformers import pipeline

from hf_textclf import Predictor, TextClassifier
from hf_textclf.serving import protocol
from hf_textclf.serving.batching import Batcher

TEXTS, LABELS = reviews(9, seed=1)


@pytest.fixture
def online(monkeypatch):
    """Lets the Hub's client reach the server. It is given no other address."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)


def assert_same_scores(found, expected):
    assert found == [each | {"score": pytest.approx(each["score"], abs=0.02, rel=0.02)} for each in expected]


@pytest.mark.parametrize("family", ["cnn", "lstm"])
def test_the_inference_client_gets_what_the_pipeline_gives(family, served, trained, online):
    client = InferenceClient(served(Predictor.from_pretrained(trained(family))), token="unused")
    classify = pipeline("text-classification", str(trained(family)), device="cpu")
    for options in [{}, {"top_k": 2}, *({"function_to_apply": name} for name in ("softmax", "sigmoid", "none"))]:
        found = client.text_classification(TEXTS[0], **options)
        assert_same_scores([dict(each) for each in found], classify(TEXTS[0], **{"top_k": None} | options))
    client.provider = "hf-inference"  # without which the client refuses to ask these two
    assert client.health_check()
    assert set(client.get_endpoint_info()["model_type"]["classifier"]["label2id"]) == set(LABELS)


def test_every_shape_of_input_gives_the_predictors_scores(served, trained):
    predictor = Predictor.from_pretrained(trained())
    url = served(predictor)
    expected = [
        [{"label": predictor.classes_[index], "score": row[index]} for index in np.argsort(-row)]
        for row in predictor.predict_proba(TEXTS).astype(float)
    ]
    assert call(url, {"inputs": TEXTS}) == (200, expected)
    assert call(url, {"inputs": {"text": TEXTS[0]}, "options": {"use_cache": False}}) == (200, expected[:1])
    assert call(f"{url}/predict", {"inputs": TEXTS[0]}) == (200, expected[0])
    assert call(f"{url}/predict", {"inputs": TEXTS[:1]}) == (200, expected[0])
    assert call(f"{url}/predict", {"inputs": [[text] for text in TEXTS]}) == (200, expected)
    _, raw = call(f"{url}/predict", {"inputs": TEXTS[0], "raw_scores": True})
    assert [each["score"] for each in raw] == sorted(predictor.score(TEXTS[:1]).logits[0], reverse=True)


def test_pairs(served, pair_predictor):
    predictor = pair_predictor
    url, pair = served(predictor), ["cider crisp", "stripes gallop"]
    _, scores = call(f"{url}/predict", {"inputs": pair})
    assert scores[0]["score"] == predictor.predict_proba([tuple(pair)]).max()
    _, both_ways = call(f"{url}/predict", {"inputs": [pair, pair[::-1]]})
    assert both_ways[0] == scores != both_ways[1]
    named = {"inputs": {"text": pair[0], "text_pair": pair[1]}}
    assert call(url, named) == (200, [scores])
    assert call(f"{url}/explain", named)[1]["scores"] == scores
    status, answer = call(url, {"inputs": "cider"})
    assert status == 422 and "reads pairs" in answer["error"]


def test_multi_label_and_regression(served):
    multi = TextClassifier(**QUICK).fit(*pairs(90, 0))
    _, scores = call(f"{served(multi.predictor_)}/predict", {"inputs": "cider stripes"})
    assert {each["label"]: each["score"] for each in scores} == pytest.approx(
        dict(zip(multi.classes_, multi.predict_proba(["cider stripes"])[0], strict=True))
    )
    values = TextClassifier(problem_type="regression", **QUICK).fit(*reviews(names=[1.5, 20.5, 300.5]))
    url = served(values.predictor_)
    assert call(url, {"inputs": "lassi"})[1][0][0]["score"] == pytest.approx(values.predict(["lassi"])[0])
    assert call(f"{url}/explain", {"inputs": "lassi"})[1]["label"] is None


def test_a_text_that_is_cut_or_unreadable_says_so(served, pair_predictor):
    url, inputs = served(pair_predictor), [["cider", "crisp"], ["cider " * 20, "crisp"], ["", ""]]
    _, answer = call(url, {"inputs": inputs, "parameters": {"top_k": 1}})
    assert [set(each) - {"label", "score"} for (each,) in answer] == [set(), {"truncated"}, {"unreadable"}]
    assert [call(f"{url}/predict", {"inputs": pair, "truncate": False})[0] for pair in inputs[:2]] == [200, 413]


def test_a_deferred_text_says_so(served, trained):
    predictor, texts = Predictor.from_pretrained(trained("cascade")), reviews(30, seed=1)[0]
    _, answer = call(served(predictor), {"inputs": texts, "parameters": {"top_k": 1}})
    deferred = ["deferred" in each for (each,) in answer]
    assert deferred == predictor.score(texts).deferred.tolist()
    assert 0 < sum(deferred) < len(texts)


def test_a_bad_request_is_told_why(served):
    url, too_many = served(), protocol.MAX_BODY_BYTES + 1
    for path, body, headers, status, cause in [
        ("/", b"", {}, 400, "not JSON"),
        ("/", b'{"inputs": "a"', {}, 400, "not JSON"),
        ("/", b'{"inputs": "caf\xe9"}', {}, 400, "UTF-8"),
        ("/", b'{"inputs": "\\ud83d\\ude00", }', {}, 400, "not JSON"),
        ("/", b'{"x": ' + b"[" * 100_000, {}, 400, "not JSON"),
        ("/", {"inputs": "a\ud800"}, {}, 400, "lone surrogate"),
        ("/", {"inputs": ["a", "\udc00 b"]}, {}, 400, "lone surrogate"),
        ("/", b'{"inputs": "\xed\xa0\x80"}', {}, 400, "lone surrogate"),
        ("/", [], {}, 422, "Expected `object`"),
        ("/", {"text": "a"}, {}, 422, "missing required field `inputs`"),
        ("/", {"inputs": ["a", None]}, {}, 422, "$.inputs[1]"),
        ("/", {"inputs": []}, {}, 422, "length >= 1"),
        ("/", {"inputs": "a", "parameters": {"top_k": 0}}, {}, 422, "top_k"),
        ("/", {"inputs": ["a"] * (protocol.MAX_TEXTS + 1)}, {}, 413, "limit of 1,024 texts"),
        ("/", b"", {"Content-Length": too_many}, 413, "2,000,000 bytes"),  # before any of it is sent
        ("/", iter([b" " * too_many]), {}, 413, "2,000,000 bytes"),  # in chunks, with no length
        ("/predict", {"inputs": ["a", "b"]}, {}, 422, "was sent a pair"),
        ("/predict", {"inputs": ["a", "b", "c"]}, {}, 422, "Send a batch as"),
        ("/predict", {"inputs": [["a", "b", "c"]]}, {}, 422, "length <= 2"),
        ("/explain", {"inputs": "a", "label": "pear"}, {}, 422, "no label"),
        ("/explain", {"inputs": "a " * 5001}, {}, 413, "10,000 characters"),
        ("/predict", None, {}, 405, "Method Not Allowed"),
        ("/embed", {"inputs": "a"}, {}, 404, "Not Found"),
    ]:
        found, answer = call(url + path, body, headers)
        assert (found, answer["error_type"]) == (status, "Validation") and cause in answer["error"], answer


def test_no_json_is_a_server_error(served):
    url = served()
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=20)
    keys = st.sampled_from(["text", "text_pair", "top_k", "function_to_apply"])
    values = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=6
    )
    others = dict.fromkeys(["parameters", "truncate", "label"], values)

    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(st.sampled_from(["/", "/predict", "/explain"]), st.fixed_dictionaries({"inputs": values}, optional=others))
    def check(path, body):
        assert call(url + path, json.dumps(body).encode())[0] in (200, 400, 422)

    check()


def test_the_api_key_guards_all_but_health_and_the_pages(served, online):
    url = served(api_key="sesame")
    for headers in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": "Bearer \xe9"}):
        assert {call(url + path, {"inputs": "a"}, headers)[0] for path in ("/", "/predict", "/explain")} == {401}
        assert {call(url + path, None, headers)[0] for path in ("/info", "/metrics")} == {401}
    assert {call(url + path)[0] for path in ("/", "/health", "/docs", "/openapi.json")} == {200}
    assert InferenceClient(url, token="sesame").text_classification(TEXTS[0])[0].label == LABELS[0]
    with pytest.raises(HfHubHTTPError, match="API key is missing or wrong"):
        InferenceClient(url, token="other").text_classification(TEXTS[0])


def test_smaller_requests_are_answered_while_a_large_one_is_at_work(served, trained, monkeypatch):
    predictor, begun, may_end = Predictor.from_pretrained(trained()), threading.Event(), threading.Event()
    score = predictor.score

    def slow_if_large(texts):
        if len(texts) > 1:
            begun.set()
            assert may_end.wait(30)
        return score(texts)

    monkeypatch.setattr(predictor, "score", slow_if_large)
    url = served(predictor)
    with ThreadPoolExecutor() as pool:
        large = pool.submit(call, url, {"inputs": ["cider " * 50] * 1000})
        assert begun.wait(30)
        assert [call(url, {"inputs": "cider " * words})[0] for words in (1, 1000)] == [200, 200]
        assert not large.done()
        may_end.set()
        assert len(large.result()[1]) == 1000


def test_work_stops_for_clients_that_have_disconnected(served, trained, monkeypatch):
    predictor, begun, may_end, scored = Predictor.from_pretrained(trained()), threading.Event(), threading.Event(), []
    score = predictor.score

    def slow(texts):
        scored.extend(texts)
        begun.set()
        assert may_end.wait(30)
        return score(texts)

    def send_and_leave(word):
        body = json.dumps({"inputs": [f"{word} " * 50] * 1000}).encode()
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as client:
            client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            assert begun.wait(30)

    def wait_for_disconnects(count):
        deadline = time.monotonic() + 30
        while f'seconds_count{{route="/",status="499"}} {count}.0' not in call(f"{url}/metrics")[1]:
            assert time.monotonic() < deadline

    monkeypatch.setattr(predictor, "score", slow)
    url = served(predictor)
    try:
        for word in ("running", "waiting", "waiting"):
            send_and_leave(word)
        wait_for_disconnects(2)  # they left the queue while the first is still at work
    finally:
        may_end.set()
    wait_for_disconnects(3)
    assert set(scored) == {"running " * 50} and len(scored) < 1000
    assert len(call(url, {"inputs": ["cider " * 50] * 1000})[1]) == 1000


def test_requests_that_arrive_together_are_scored_together_and_get_their_own_results():
    calls = []

    def work(items):
        calls.append(items)
        return [1 / item for item in items]

    async def clients():
        batcher = Batcher(work)
        assert await asyncio.gather(batcher([1, 2]), batcher([4]), batcher([8, 10])) == [[1, 0.5], [0.25], [0.125, 0.1]]
        with pytest.raises(ZeroDivisionError):
            await batcher([0])
        assert await batcher([5]) == [0.2]

    asyncio.run(clients())
    assert calls == [[1, 2, 4, 8, 10], [0], [5]]


def test_the_openapi_description_is_valid(served):
    _, description = call(f"{served()}/openapi.json")
    validate(description)
    assert set(description["paths"]) == {"/", "/predict", "/explain", "/info", "/health", "/metrics"}


def test_min_score_comes_from_the_model_or_the_request(served, trained):
    url, texts = served(Predictor.from_pretrained(trained(), min_score=0.6)), ["crisp cider orchard", "the"]

    def labels(route="", **request):
        return [[each["label"] for each in row] for row in call(url + route, request)[1]]

    assert labels(inputs=texts) == labels("/predict", inputs=[[text] for text in texts]) == [["apple"], [None]]
    assert [len(row) for row in labels(inputs=texts, parameters={"min_score": 0})] == [3, 3]
    assert labels(inputs=texts, parameters={"min_score": 1}) == [[None], [None]]
    assert call(url, {"inputs": "a", "parameters": {"min_score": 2}})[0] == 422


def test_all_scores_are_what_a_top_k_of_all_gives(served, trained, pair_predictor):
    cascade, texts = Predictor.from_pretrained(trained("cascade")), [*reviews(30, seed=1)[0], ""]
    for predictor, inputs in [(cascade, texts), (pair_predictor, [["cider " * 20, "crisp"], ["", ""]])]:
        url = served(predictor)
        status, answer = call(url, {"inputs": inputs})
        assert (status, answer) == call(url, {"inputs": inputs, "parameters": {"top_k": 3}})
        assert [each["label"] for each in answer[-1]] == predictor.classes_.tolist()  # of equal scores, the first


def test_requests_sent_in_one_piece_are_all_answered_before_the_connection_closes(url):
    def request(text, connection):
        body = json.dumps({"inputs": text, "parameters": {"top_k": 1}})
        headers = f"Host: localhost\r\nConnection: {connection}\r\nContent-Length: {len(body)}"
        return f"POST / HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode()

    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as client:
        client.sendall(request("crisp cider", "keep-alive") + request(["stripes gallop"] * 1000, "close"))
        _, first, second = client.makefile("rb").read().split(b"HTTP/1.1 200 OK")
    assert (first.count(b'"apple"'), second.count(b'"zebra"')) == (1, 1000)
