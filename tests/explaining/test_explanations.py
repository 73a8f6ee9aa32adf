import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from variants import SMALL, VOCAB, every_family, tiny_model

from hf_textclf import TextCascadeConfig, TextCascadeForSequenceClassification, TextClassifier, UserError
from hf_textclf.explaining.explanation import explain
from hf_textclf.explaining.phrases import winning_phrases
from hf_textclf.explaining.words import Words
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.vocabulary import WordSplitter, wrap

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "un", "##believ", "##able", "don", "'", "t", "cafe", "go", "!", "好", "吃"]
TEXT = "Unbelievable!  Don't go, Cafe\u0301 😀 好吃"


def tiny_predictor(family="cnn", marked=False, **options):
    backend = Tokenizer(models.WordPiece({token: index for index, token in enumerate(TOKENS)}, unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    if marked:
        backend.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 2)])
    model = tiny_model(family, **{"unk_token_id": 1, "ngram_buckets": 64} | options)
    return Predictor.from_model(model, wrap(backend, "[PAD]", "[UNK]"))


@every_family
@pytest.mark.parametrize("marked", [False, True])
def test_a_contribution_is_the_log_odds_lost_without_the_word(family, marked):
    predictor = tiny_predictor(family, marked)
    words = explain(predictor, TEXT, "LABEL_1").words
    assert [word.text for word in words] == ["Unbelievable", "!", "Don't", "go", ",", "Cafe\u0301", "😀", "好", "吃"]
    assert all(TEXT[word.start : word.end] == word.text for word in words)
    texts = [TEXT, *(f"{TEXT[: word.start]} {TEXT[word.end :]}" for word in words)]
    log_odds = torch.from_numpy(predictor.score(texts).logits).double().softmax(1)[:, 1].logit().numpy()
    assert np.allclose([word.contribution for word in words], log_odds[0] - log_odds[1:], atol=1e-3)


@pytest.mark.parametrize(("kind", "labels"), [("multi_label_classification", 3), ("regression", 1)])
def test_other_problem_types_explain_the_logit(kind, labels):
    predictor = tiny_predictor(problem_type=kind, num_labels=labels)
    explanation = explain(predictor, "go cafe")
    whole, shortened = predictor.score(["go cafe", "cafe"]).logits
    assert explanation.words[0].contribution == pytest.approx((whole - shortened)[whole.argmax()], abs=1e-4)
    assert ("value" in explanation.to_dict()) == (kind == "regression")


def test_characters_of_one_chinese_token_share_its_contribution():
    predictor = Predictor.from_model(
        tiny_model("cnn"), WordSplitter(chinese_words=True).tokenizer(["好吃", "很", "好", "吃"])
    )
    words = explain(predictor, "很好吃").words
    assert [word.text for word in words] == ["很", "好", "吃"]
    assert words[0].contribution != words[1].contribution == words[2].contribution != 0


def test_a_sentencepiece_space_goes_with_its_word():
    backend = Tokenizer(models.Unigram([(token, -1) for token in ["[UNK]", "[PAD]", "▁", "▁go", "od", "好", "吃"]], 0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    words = Words.of(Predictor.from_model(tiny_model("cnn"), wrap(backend, "[PAD]", "[UNK]")), "good 好吃 go")
    assert words.token_units.tolist() == [0, 0, 1, 1, 2, 3]
    assert words.spans.tolist() == [[0, 4], [5, 6], [6, 7], [8, 10]]


@pytest.mark.parametrize("text", ["", " \n", "\x00", "qqq"])
def test_a_text_without_known_words_is_flagged(text):
    explanation = explain(tiny_predictor(), text)
    assert explanation.unreadable
    assert not explanation.strongest()
    assert "knows no word" in explanation.to_html()


def test_the_page_says_what_its_columns_mean():
    page = explain(tiny_predictor(), "go go cafe").to_html()
    assert "<b>Filters</b> counts" in page and "log-odds fall when the word is deleted" in page


def test_words_past_the_length_limit_are_left_out():
    explanation = explain(tiny_predictor(max_tokens=2), "go go go cafe")
    assert (len(explanation.words), explanation.truncated) == (2, True)
    assert "".join(piece for piece, *_ in explanation.pieces()) == "go go go cafe"


def test_work_is_linear_in_the_length(monkeypatch):
    predictor, read = tiny_predictor(), []
    score_ids = predictor.score_ids
    monkeypatch.setattr(predictor, "score_ids", lambda ids: read.append(ids.lengths.sum()) or score_ids(ids))
    explain(predictor, "go " * 500)
    short = sum(read)
    explain(predictor, "go " * 2000)
    assert sum(read) - short < 4.5 * short


@pytest.mark.parametrize("options", [{}, {"convolution": "narrow"}, {"num_hidden_layers": 2}, {"batch_norm": True}])
def test_phrases_add_up_to_the_output_and_win_alone_too(options):
    predictor = tiny_predictor(num_labels=1, ngram_buckets=0, **options)

    def phrases_of(text):
        return winning_phrases(predictor, Words.of(predictor, text), 0)

    phrases = phrases_of(TEXT)
    output = predictor.score([TEXT]).logits.item() - predictor.model.head.linear.bias.item()
    assert sum(phrase.contribution for phrase in phrases) == pytest.approx(output, abs=1e-4)
    # With one filter, the winning phrase alone gives a feature at least as high as the whole text does.
    predictor = tiny_predictor(num_labels=1, ngram_buckets=0, num_filters=1, kernel_sizes=[2], **options)
    for module in predictor.model.model.stacks[0]:
        module.convolution.bias.data.fill_(3)
    for phrase in phrases_of(text := "go cafe ! 好 吃 don t un go"):
        assert phrase.text == text[phrase.start : phrase.end]
        assert len(phrase.text.split()) <= 3
        assert abs(phrases_of(phrase.text)[0].contribution) >= abs(phrase.contribution) - 1e-5


@pytest.mark.parametrize(
    "options",
    [
        {"convolution": "narrow", "hidden_act": "tanh", "num_filters": 130},
        {"ngram_buckets": 64, "path_weights": [0.7, 0.2], "token_evidence": True, "usual_tokens": 2},
        {"weak_lead": 4.0, "hidden_act": "sigmoid"},
        {"weak_lead": 1000.0},
        {"problem_type": "multi_label_classification", "token_evidence": True},
        {"num_labels": 1, "target_std": 3.0},
        {"text_pairs": True},
    ],
    ids=str,
)
def test_the_kernels_phrases_are_those_of_the_torch_model(options):
    on_torch = tiny_predictor(**options)
    compiled = Predictor.from_model(on_torch.model, on_torch.tokenizer, follow=False)
    for text in (TEXT, "go"):
        words = Words.of(compiled, text)
        words = words.paired_with(Words.of(compiled, "cafe un")) if compiled.config.text_pairs else words
        expected, found = (
            {(each.start, each.end, each.filters): each.contribution for each in winning_phrases(predictor, words, 0)}
            for predictor in (on_torch, compiled)
        )
        assert expected and found == pytest.approx(expected, rel=5e-3, abs=2e-3 * max(map(abs, expected.values())))


@every_family
def test_a_pair_is_explained_word_by_word(family):
    predictor = tiny_predictor(family, text_pairs=True, num_labels=1)
    explanation = explain(predictor, {"text": "go cafe", "text_pair": "unbelievable !"})
    assert explanation == explain(predictor, ("go cafe", "unbelievable !"))
    assert [explanation.text[word.start : word.end] for word in explanation.words] == [
        "go",
        "cafe",
        "unbelievable",
        "!",
    ]
    pairs = [("go cafe", "unbelievable !"), ("cafe", "unbelievable !"), ("go cafe", "unbelievable")]
    whole, without_first, without_last = predictor.predict(pairs)
    assert explanation.words[0].contribution == pytest.approx(whole - without_first, abs=1e-4)
    assert explanation.words[-1].contribution == pytest.approx(whole - without_last, abs=1e-4)
    assert all("\n" not in phrase.text for phrase in explanation.phrases)
    assert len(explain(predictor, ("go " * 300, "")).words) == len(explain(predictor, ("", "go " * 300)).words) == 300
    with pytest.raises(UserError, match="compares two texts"):
        explain(predictor, "go")


def test_a_textcnn_is_explained_without_torch(trained):
    script = f"""
import sys
sys.modules.update(torch=None, transformers=None, jinja2=None, pyarrow=None)
from hf_textclf.cli import main
main(["explain", {str(trained())!r}, "--text", "stripes and cider", "--json"])"""
    found = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    expected = explain(Predictor.from_pretrained(trained()), "stripes and cider")
    assert [word["contribution"] for word in found["words"]] == [word.contribution for word in expected.words]
    assert expected.phrases and found["phrases"] == expected.to_dict()["phrases"]


@pytest.mark.parametrize("defer", [0, 1])
def test_a_cascade_gives_phrases_only_for_a_text_that_it_does_not_defer(defer):
    second = SMALL["attention"] | {"vocab_size": VOCAB, "embedding_dim": 8}
    config = TextCascadeConfig(vocab_size=VOCAB, embedding_dim=6, encoder_config=second, defer=defer)
    model = TextCascadeForSequenceClassification(config).eval()
    explanation = explain(Predictor.from_model(model, tiny_predictor().tokenizer, follow=False), TEXT)
    assert explanation.words and bool(explanation.phrases) == (not defer)


def test_attention_runs_from_word_to_word():
    predictor = tiny_predictor("attention")
    explanation = explain(predictor, "go unbelievable")
    layers = predictor.model(torch.tensor([[10, 3, 4, 5]]), output_attentions=True).attentions
    assert explanation.attention.words == ["go", "unbelievable"]
    assert explanation.attention.weights[0][1] == pytest.approx(
        torch.cat(layers)[..., 0, 1:].sum(2).mean().item(), 1e-3
    )
    assert np.allclose(np.sum(explanation.attention.weights, 1), 1, atol=1e-4)
    assert 'class="grid"' in explanation.to_html()
    assert not explanation.phrases


def test_the_cue_is_found_in_a_short_and_a_long_text(trained):
    classifier = TextClassifier.from_pretrained(trained())
    for filler in ("we saw ", "we saw it today " * 100):
        explanation = classifier.explain(f"{filler}Stripes {filler}", "zebra")
        assert max(explanation.words, key=lambda word: word.contribution).text == "Stripes"
    assert explanation.score == pytest.approx(classifier.predict_proba([explanation.text])[0, 2], abs=1e-2)
    with pytest.raises(UserError, match="no label 'pear'"):
        classifier.explain("we saw", "pear")
    with pytest.raises(UserError, match="one text"):
        classifier.explain(["we saw"])


def test_the_command_shows_text_and_never_obeys_it(trained, command, tmp_path, monkeypatch):
    text, page = "cider <script>x</script> [bold]a \x1b[2J", tmp_path / "why.html"
    result = json.loads(command("explain", trained(), "--text", text, "--json", "--output", page).out)
    assert (result["label"], result["words"][0]["end"]) == ("apple", 5)
    assert "<script" not in page.read_text("utf-8")
    assert "<script" not in TextClassifier.from_pretrained(trained()).explain(text)._repr_html_()
    printed = command("explain", trained(), "--text", text).out
    assert "[bold]a \\x1b[2J" in printed
    assert "won the max pooling" in printed
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("COLORTERM", raising=False)
    assert "48;5;75mcider" in command("explain", trained(), "--text", text).out


def test_the_command_draws_attention(command, monkeypatch):
    monkeypatch.setattr("hf_textclf.cli.explain.Predictor.from_pretrained", lambda _: tiny_predictor("attention"))
    assert "███" in command("explain", "any", "--text", TEXT).out
