"""A table, by code point, of what a tokenizer's normalizer and pre-tokenizer do to each character.

The steps that it covers treat each character alone, so the table is made by asking the tokenizer about each one. The
exception is a combining mark, which can merge or swap with the character before it. Each entry therefore has a *reach*
and a *guard*, and a text in which a character's reach exceeds the next one's guard is left to the tokenizer.
"""

import json
import re
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
import tokenizers
import xxhash
from tokenizers import Tokenizer

from hf_textclf.kernels.compiling import read_only
from hf_textclf.kernels.table_cache import cached

CODE_POINTS = 0x20000  # the first two planes: all living scripts and emoji

# An entry holds these parts, and then the reach and the guard in a byte each. The first two make up a symbol.
STARTS = 1  # a word starts here
CHARACTER = 2**22 - 2  # twice the code point of the character that comes out
ENDS = 2**22  # a word ends here
SILENT = 2**23  # nothing comes out
SEVERAL = 2**24  # several characters come out; CHARACTER is twice the place of their entries
MORE = 2**25  # another of those entries follows
UNCOVERED = 2**26
REACH_SHIFT, GUARD_SHIFT = 32, 40
_FURTHEST = 255

_COMPOSING = {"NFC", "NFKC", "Precompiled"}
_NORMALIZERS = {*_COMPOSING, "NFD", "NFKD", "BertNormalizer", "Lowercase", "StripAccents"}
_PRE_TOKENIZERS = {"BertPreTokenizer", "WhitespaceSplit"}
_ONE_CHARACTER = re.compile(r"\\[pP]\{[^}]+\}|\[(\\.|[^\[\]\\]|\[(\\.|[^\[\]\\])+\])+\]", re.DOTALL)
_EMOJI = range(0x1F000, 0x1FB00)  # none combines, even those that are newer than this Python
_HANGUL_LETTERS, _HANGUL_FOLLOWERS = range(0x1100, 0x1200), range(0x1160, 0x1200)

Step = dict[str, Any]


def symbol_of(character: str) -> int:
    return 2 * ord(character)


def steps_of(component: Step | None) -> list[Step]:
    """A normalizer or pre-tokenizer, as tokenizer.json describes it, with its sequences flattened."""
    if component is None or component["type"] != "Sequence":
        return [component] if component else []
    parts = component.get("normalizers") or component.get("pretokenizers") or []
    return [step for part in parts for step in steps_of(part)]


def character_table(normalizers: list[Step], pre_tokenizers: list[Step], word_prefix: str) -> np.ndarray | None:
    """None if a step may look beyond one character, or if spaces do not part words."""
    if not all(map(_is_local, normalizers + pre_tokenizers)):
        return None
    if not any(step["type"] in _PRE_TOKENIZERS for step in pre_tokenizers):
        return None
    return _cached_table(json.dumps(normalizers), json.dumps(pre_tokenizers), word_prefix)


def _is_local(step: Step) -> bool:
    kind, pattern = step["type"], step.get("pattern", {})
    one_character = len(pattern.get("String", "")) == 1 or bool(_ONE_CHARACTER.fullmatch(pattern.get("Regex", "")))
    each_alone = step.get("behavior") in ("Isolated", "Removed") and not step.get("invert")
    by_options = {
        "Replace": one_character,
        "Split": one_character and each_alone,
        "Punctuation": each_alone,
        "Digits": step.get("individual_digits", False),
    }
    return by_options.get(kind, kind in _NORMALIZERS | _PRE_TOKENIZERS)


@lru_cache(8)
def _cached_table(*steps: str) -> np.ndarray | None:
    facts = steps, tokenizers.__version__, unicodedata.unidata_version
    return cached(f"{xxhash.xxh3_64_hexdigest(repr(facts).encode())}-characters", lambda: _table(*steps), ())


def _table(normalizers: str, pre_tokenizers: str, word_prefix: str) -> np.ndarray | None:
    description = {
        "normalizer": {"type": "Sequence", "normalizers": json.loads(normalizers)},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": json.loads(pre_tokenizers)},
        "model": {"type": "WordLevel", "vocab": {}, "unk_token": ""},
    }
    tokenizer = Tokenizer.from_str(json.dumps(description))
    if tokenizer.pre_tokenizer.pre_tokenize_str("aa") != [("aa", (0, 2))]:
        return None
    known = [
        chr(code)
        for code in range(CODE_POINTS)
        if code in _EMOJI or unicodedata.category(chr(code)) not in ("Cn", "Cs")
    ]
    outputs = list(map(tokenizer.normalizer.normalize_str, known))
    entries = _split_entries(tokenizer, sorted(set("".join(outputs))))
    limits = _MarkLimits({step["type"] for step in json.loads(normalizers)}, known)

    table = [UNCOVERED] * CODE_POINTS
    for character, output in zip(known, outputs, strict=True):
        if word_prefix and word_prefix in output:
            continue
        if len(output) > 1:
            entry = SEVERAL | 2 * len(table)
            table += [*(entries[each] | MORE for each in output[:-1]), entries[output[-1]]]
        else:
            entry = entries[output] if output else SILENT
        table[ord(character)] = entry | limits.of(character, output)
    # The kernel takes ASCII as it comes.
    return None if any(entry & (UNCOVERED | SEVERAL) for entry in table[:128]) else read_only(table, np.int64)


def _split_entries(tokenizer: Tokenizer, characters: list[str]) -> dict[str, int]:
    """Each normalised character's entry, from how the pre-tokenizer splits it between two letters."""
    text = f"a{'a'.join(characters)}a"
    flags = np.full(len(text), SILENT | ENDS)
    for _, (start, end) in tokenizer.pre_tokenizer.pre_tokenize_str(text):
        flags[start:end] = 0
        flags[start] |= STARTS
        flags[end - 1] |= ENDS
    return {
        character: symbol_of(character) | flag for character, flag in zip(characters, flags[1::2].tolist(), strict=True)
    }


class _MarkLimits:
    """Reaches and guards, after the quick check of Unicode's annex 15. They err towards leaving a text uncovered."""

    def __init__(self, kinds: set[str], known: list[str]) -> None:
        self.composes = bool(kinds & _COMPOSING)
        self.by_grapheme = "Precompiled" in kinds  # it may drop a mark that follows a character which it replaces
        canonical = (parts for parts in map(unicodedata.decomposition, known) if " " in parts and parts[0] != "<")
        pairs = [[chr(int(part, 16)) for part in parts.split()] for parts in canonical if self.composes]
        self.firsts = {first for first, _ in pairs} | set(map(chr, _HANGUL_LETTERS))
        self.seconds = {second for _, second in pairs} | set(map(chr, _HANGUL_FOLLOWERS))

    def of(self, character: str, output: str) -> int:
        reach, guard = 0, _FURTHEST
        for spelling in filter(None, {character, output}):
            parts = unicodedata.normalize("NFKD", spelling)
            reach = max(reach, unicodedata.combining(parts[-1]), parts[-1] in self.firsts, spelling in self.firsts)
            if self.composes and parts[0] in self.seconds:
                guard = 0
            elif output and (order := unicodedata.combining(parts[0])):
                guard = min(guard, order)
        if not output or (self.by_grapheme and output != character):
            reach = _FURTHEST
        if self.by_grapheme and _may_extend_a_grapheme(character):
            guard = min(guard, _FURTHEST - 1)
        return reach << REACH_SHIFT | guard << GUARD_SHIFT


def _may_extend_a_grapheme(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf", "Sk", "Lm") or character in "\u0e33\u0eb3"
