"""HTML tags, web addresses and HTML entities: the patterns that a normalizer replaces, and a kernel that matches them.

Each pattern is a list of ASCII openings and a fixed tail. Saved tokenizers hold these patterns, so changing one would
leave those tokenizers to the library.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from hf_textclf.kernels.compiling import jit_inline, jit_noalloc
from hf_textclf.kernels.tokenizer.trie import DEAD_END, NONE, ROOT, child, token_at

# In the order in which a normalizer must replace them. The trie holds these, or else an entity's character.
TAG, ADDRESS, ENTITY = range(3)
LONGEST_TAG_BODY = 1000
_TEMPLATES = {
    TAG: ("(?:", rf")(?:[ /][\t\n\r -;=?-~]{{0,{LONGEST_TAG_BODY}}})?>"),
    ADDRESS: ("(?<![0-9A-Za-z])(?:", ")[!#-;=?-~]*"),
    ENTITY: ("(?:", ")"),
}
_OPENINGS = {TAG: r"</?[A-Za-z][A-Za-z0-9]*", ADDRESS: r"(?i:https?://|www\\\.)", ENTITY: r"&#?[A-Za-z0-9]+;"}
_SPACE, _QUOTE, _SLASH, _LESS, _GREATER, _TILDE = b' "/<>~'


def pattern(kind: int, openings: Iterable[str]) -> str:
    """The regular expression for markup of this kind."""
    head, tail = _TEMPLATES[kind]
    return head + "|".join(opening.replace(".", r"\.") for opening in openings) + tail


def split_off_markup(steps: list[dict[str, Any]]) -> tuple[dict[tuple[int, ...], int], list[dict[str, Any]]]:
    """The openings that a normalizer's first steps replace, each with its value in the trie, and the other steps.

    One pass over a text gives what the steps give in turn, as long as no step can make a match for a later one.
    """
    openings: dict[tuple[int, ...], int] = {}
    last_kind = TAG
    for index, step in enumerate(steps):
        kind, found = _parsed(step)
        output = step.get("content", "")
        fits = output == " " or (kind == ENTITY and len(output) == 1 and not re.match(r"[\0- #;0-9A-Za-z]", output))
        if kind < last_kind or not fits or ord("&") in openings.values():
            return openings, steps[index:]
        openings = {tuple(each.encode()): ord(output) if kind == ENTITY else kind for each in found} | openings
        last_kind = kind
    return openings, []


def _parsed(step: dict[str, Any]) -> tuple[int, list[str]]:
    regex = step["pattern"].get("Regex", "") if step["type"] == "Replace" else ""
    for kind, (head, tail) in _TEMPLATES.items():
        if regex.startswith(head) and regex.endswith(tail):
            openings = regex[len(head) : -len(tail)].split("|")
            if all(re.fullmatch(_OPENINGS[kind], opening, re.ASCII) for opening in openings):
                return kind, [opening.replace("\\", "") for opening in openings]
    return NONE, []


@jit_noalloc
def match_markup(trie: np.ndarray, utf8: bytes, start: int, at: int, end: int) -> tuple[int, int]:
    """The code point that stands for the markup at this place, and the place after it. Without markup, the byte's."""
    node, found, after = ROOT, NONE, at
    for place in range(at, end):
        node = child(trie, node, np.int64(utf8[place]))
        if node == DEAD_END:
            break
        if token_at(trie, node) != NONE:
            found, after = token_at(trie, node), place + 1
    if found == TAG:
        if after < end and (utf8[after] == _SPACE or utf8[after] == _SLASH):
            limit = min(after + 1 + LONGEST_TAG_BODY, end)
            while after < limit and (_is_plain(utf8[after]) or utf8[after] in (9, 10, 13)):
                after += 1
        if after < end and utf8[after] == _GREATER:
            return _SPACE, after + 1
    elif found == ADDRESS:
        if at == start or not _is_alphanumeric(utf8[at - 1]):
            while after < end and _is_plain(utf8[after]) and utf8[after] != _SPACE and utf8[after] != _QUOTE:
                after += 1
            return _SPACE, after
    elif found != NONE:
        return found, after
    return np.int64(utf8[at]), at + 1  # type: ignore[return-value]


@jit_inline
def _is_plain(byte: int) -> bool:
    """Printable ASCII other than an angle bracket."""
    return _SPACE <= byte <= _TILDE and byte != _LESS and byte != _GREATER


@jit_inline
def _is_alphanumeric(byte: int) -> bool:
    return 48 <= byte <= 57 or 97 <= byte | 32 <= 122
