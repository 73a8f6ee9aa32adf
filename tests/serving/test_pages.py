"""The server's two pages, in a real browser."""

import json
import os
import subprocess
import threading

import anyio
import pytest
from calling import running
from engines import need
from samples import QUICK, distinct_texts
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait
from starlette.responses import HTMLResponse

from hf_textclf import Predictor, TextClassifier
from hf_textclf.serving.hosts import HostGuard

MARKUP = "<img src=x onerror=document.title='ran'>"
LINES_OF_EACH_WORD = """
    const words = [...document.querySelectorAll("#scores td")].flatMap(cell => [...cell.childNodes]);
    return [...new Set(words.filter(node => node.nodeType === Node.TEXT_NODE).map(node => {
        const range = new Range();
        range.selectNode(node);
        return range.getClientRects().length;
    }))];
"""


@pytest.fixture(autouse=True)
def _leave_the_page(browser):
    yield
    browser.get("about:blank")  # or it would go on asking the server, which other tests share


@pytest.fixture(scope="module")
def many_labels():
    """A model of 20 long names, each with its own texts, and one of those texts."""
    texts = distinct_texts(20)
    labels = [f"balance_not_updated_after_cheque_or_cash_deposit_{number}" for number in range(20)]
    return TextClassifier(**QUICK | {"epochs": 15}).fit(texts * 10, labels * 10).predictor_, texts[0]


def paste(browser, text):
    script = "arguments[0].value = arguments[1]; dispatchEvent(new Event('input'))"
    browser.execute_script(script, shown(browser, "text"), text)


def shown(browser, name):
    return browser.find_element("id", name)


def wait_for(browser, name, text):
    WebDriverWait(browser, 30, 0.05).until(lambda _: text in shown(browser, name).text)


def test_typing_shows_scores_and_words_as_text(browser, served, renamed):
    predictor = renamed(f"apple {MARKUP}")
    browser.get(served(predictor))
    text = f"😀 we saw crisp cider {MARKUP}"
    shown(browser, "text").send_keys(text)
    wait_for(browser, "words", text)
    best = browser.find_element("css selector", "#scores tr").text
    assert f"apple {MARKUP}" in best and f"{predictor.predict_proba([text]).max():.1%}" in best
    marks = browser.find_elements("css selector", "#words mark.for")
    assert max(marks, key=lambda mark: float(mark.get_attribute("title"))).text in ("crisp", "cider")
    assert not browser.find_elements("tag name", "img") and browser.title == "hf-textclf"


def test_the_page_asks_for_the_key_and_for_a_second_text(browser, served, pair_predictor):
    browser.get(served(pair_predictor, api_key="sesame"))
    wait_for(browser, "notes", "needs its API key")
    assert browser.switch_to.active_element == shown(browser, "key")
    shown(browser, "key").send_keys("sesam芒")
    wait_for(browser, "notes", "refused this key")
    shown(browser, "key").send_keys(Keys.BACKSPACE, "e")
    wait_for(browser, "pair-field", "Second text")
    shown(browser, "text").send_keys("cider")
    shown(browser, "pair").send_keys("stripes")
    wait_for(browser, "words", "stripes")


def test_a_paused_server_gives_a_waiting_state_and_then_a_message(browser, served, _server):
    browser.get(served())
    paste(browser, "crisp cider")
    wait_for(browser, "scores", "apple")
    current, resumed = _server[1], threading.Event()
    app = current["app"]

    async def paused(*request):
        while not resumed.is_set():
            await anyio.sleep(0.02)
        await app(*request)

    current["app"] = paused
    try:
        paste(browser, "stripes gallop")
        wait_for(browser, "notes", "Waiting for the server")
        assert not shown(browser, "result").is_displayed()
        wait_for(browser, "notes", "The server does not answer")
    finally:
        resumed.set()
    wait_for(browser, "words", "stripes gallop")


def test_a_stopped_server_gives_a_plain_message(browser, served, _server):
    served()
    with running(_server[1]) as url:
        browser.get(url)
        paste(browser, "crisp cider")
        wait_for(browser, "scores", "apple")
    paste(browser, "stripes gallop")
    wait_for(browser, "notes", "The server does not answer")
    assert not shown(browser, "result").is_displayed()


def test_the_page_follows_another_model_and_comes_back_with_a_result(browser, served, renamed):
    browser.get(served())
    shown(browser, "text").send_keys("crisp cider")
    wait_for(browser, "scores", "apple")
    served(renamed("pear"), name="second")
    wait_for(browser, "scores", "pear")
    assert shown(browser, "name").text == "second"

    browser.find_element("link text", "API").click()
    served(renamed("quince"), name="third")
    browser.back()
    wait_for(browser, "scores", "quince")
    assert shown(browser, "name").text == "third" and shown(browser, "words").text == "crisp cider"


def test_a_text_too_long_to_explain_gets_its_scores(browser, served, trained):
    predictor, text = Predictor.from_pretrained(trained(), min_score=1), "crisp cider " * 1000
    browser.get(served(predictor))
    paste(browser, text)
    wait_for(browser, "notes", "too long to show which words count")
    assert shown(browser, "scores").text.split()[:2] == ["apple", f"{predictor.predict_proba([text]).max():.1%}"]
    assert not shown(browser, "explained").is_displayed()


def test_a_low_best_score_says_that_no_label_fits(browser, served, many_labels):
    predictor, known = many_labels

    def strongest_shade(text):
        paste(browser, text)
        wait_for(browser, "words", text)
        script = "return [...words.children].map(mark => Number(mark.style.getPropertyValue('--shade')))"
        return max(browser.execute_script(script))

    unsure = " ".join(text.split()[0] for text in distinct_texts(20))
    assert predictor.predict_proba([unsure]).max() < 0.5 < predictor.predict_proba([known]).max()
    browser.get(served(predictor))
    sure_shade = strongest_shade(known)
    assert shown(browser, "notes").text == ""
    assert strongest_shade(unsure) < sure_shade / 2
    assert shown(browser, "notes").text == "No label fits well."


@pytest.mark.parametrize("width", [390, 1200])
def test_a_small_window_shows_whole_words_and_the_text(width, browser, served, many_labels):
    predictor, known = many_labels
    size = {"width": width, "height": 650, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        browser.get(served(predictor))
        for text in (known, " ".join(text.split()[0] for text in distinct_texts(8))):
            paste(browser, text)
            wait_for(browser, "words", text)
            assert browser.execute_script("return words.getBoundingClientRect().bottom") <= 650
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            assert " 0.0%" not in shown(browser, "scores").text.replace("\n", " ")
            assert browser.execute_script(LINES_OF_EACH_WORD) == [1]
        browser.find_element("id", "more-count").click()
        assert shown(browser, "result").text.count("%") == 20
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.parametrize("pairs", [False, True])
def test_the_api_page_has_a_request_that_works_for_each_route(pairs, browser, served, pair_predictor):
    need(programs=["curl"])
    browser.get(f"{served(pair_predictor if pairs else None, api_key='sesame')}/docs")
    WebDriverWait(browser, 30, 0.05).until(lambda _: "top_k (optional): integer | null" in browser.page_source)
    requests, answers = (
        [each.text for each in browser.find_elements("class name", name)] for name in ("request", "answer")
    )
    assert len(requests) == len(answers) == 6
    environment = os.environ | {"HF_TEXTCLF_API_KEY": "sesame"}
    for request, example in zip(requests, answers, strict=True):
        answer = subprocess.check_output(f"{request} --silent --fail", shell=True, env=environment, text=True)
        if example[0] in "[{":
            assert has_shape_of(json.loads(answer), json.loads(example)), request
        else:
            assert example.split()[0] in (answer or "(empty)")
    browser.find_element("tag name", "button").click()
    assert browser.execute_script("return getSelection().toString()") == requests[0]


def has_shape_of(found, example):
    if isinstance(example, dict):
        return all(has_shape_of(found[name], value) for name, value in example.items())
    if isinstance(example, list):
        return not example or has_shape_of(found[0], example[0])
    return isinstance(found, type(example)) or found is None  # a model in memory has no checksum


def test_only_a_named_site_can_call_the_server(browser, served):
    script = """
        const headers = {"Content-Type": "application/json", Authorization: `Bearer ${arguments[1]}`};
        return fetch(arguments[0], {method: "POST", headers, body: '{"inputs": "crisp cider"}'})
            .then(response => response.text(), () => "blocked");
    """
    with running({"app": HTMLResponse("A site")}) as site:
        url = served(api_key="sesame", hosts=HostGuard(cors_origins=[site]))
        browser.get(site)
        assert '"apple"' in browser.execute_script(script, url, "sesame")
        assert "API key" in browser.execute_script(script, url, "wrong")
        browser.get(site.replace("127.0.0.1", "localhost"))
        assert browser.execute_script(script, url, "sesame") == "blocked"
