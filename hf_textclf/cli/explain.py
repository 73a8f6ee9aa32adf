"""hf-textclf explain: how much each word adds to a label."""

import argparse
import json
import logging
from pathlib import Path

from rich.console import Console
from rich.text import Text

from hf_textclf.cli.parser import MODEL_HELP
from hf_textclf.cli.terminal import literal, print_table
from hf_textclf.errors import UserError
from hf_textclf.explaining.explanation import Explanation, explain
from hf_textclf.explaining.findings import Attention
from hf_textclf.explaining.pages import write_page
from hf_textclf.prediction.predictor import Predictor

logger = logging.getLogger(__name__)

# The pages' blue and orange, from weak to strong, among the 256 colours that nearly every terminal has.
_FOR, _AGAINST = (189, 153, 111, 75), (230, 223, 215, 208)
_FAINTEST = 0.05
_SHADES, _ASCII_SHADES = " ░▒▓█", " .:*#"
_NAME_WIDTH = 14


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("--text", required=True, help="the text to explain")
    parser.add_argument("--text-pair", metavar="TEXT", help="the second text, for a model that compares two")
    parser.add_argument("--label", help="the label to explain (default: the predicted one)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--output", metavar="FILE.html", help="also write a page")


def main(given: argparse.Namespace) -> None:
    predictor = Predictor.from_pretrained(given.model)
    if predictor.config.text_pairs and given.text_pair is None:
        raise UserError("This model compares two texts. Add --text-pair.")
    text = given.text if given.text_pair is None else (given.text, given.text_pair)
    explanation = explain(predictor, text, given.label)
    if given.output:
        write_page(Path(given.output).expanduser(), explanation.to_html())
        logger.info("Wrote %s.", given.output)
    for note in explanation.notes:
        logger.warning(note)
    if given.json:
        print(json.dumps(explanation.to_dict()))
    else:
        _print_explanation(Console(), explanation)


def _print_explanation(console: Console, explanation: Explanation) -> None:
    console.print(literal(console, f"{explanation.label or 'value'} {explanation.score:.3f}", "bold"))
    console.print(Text.assemble(*(literal(console, piece, _colour(share)) for piece, _, share in explanation.pieces())))
    if words := [(word.text, f"{word.contribution:+.3f}") for word in explanation.strongest()]:
        print_table(console, "Strongest words", ["Word", "Contribution"], words)
    if phrases := [(each.text, str(each.filters), f"{each.contribution:+.3f}") for each in explanation.phrases]:
        print_table(console, "Phrases that won the max pooling", ["Phrase", "Filters", "Contribution"], phrases)
    if explanation.attention:
        _print_attention(console, explanation.attention)


def _colour(share: float) -> str:
    if abs(share) < _FAINTEST:
        return ""
    colours = _FOR if share > 0 else _AGAINST
    return f"color(16) on color({colours[min(int(abs(share) * len(colours)), len(colours) - 1)]})"


def _print_attention(console: Console, attention: Attention) -> None:
    """As many words as fit across. A column has the number of its word's row."""
    count = min(len(attention.words), max((console.width - _NAME_WIDTH - 4) // 3, 1))
    shades = _ASCII_SHADES if console.options.ascii_only else _SHADES
    largest = max(map(max, attention.weights)) or 1
    console.print("", Text("Attention, from each row's word to each column's", "bold"), sep="\n")
    console.print(Text(" " * (_NAME_WIDTH + 3) + "".join(f"{number + 1:^3}" for number in range(count))))
    for number, (word, weights) in enumerate(zip(attention.words[:count], attention.weights, strict=False), 1):
        name = literal(console, word)
        name.truncate(_NAME_WIDTH, overflow="crop", pad=True)
        cells = "".join(shades[round(weight / largest * (len(shades) - 1))] * 3 for weight in weights[:count])
        console.print(Text.assemble(f"{number:>2} ", name, cells))
