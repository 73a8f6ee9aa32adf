"""A vocabulary for the data, made of an encoder's word pieces, with emoji and the characters that the encoder lacks."""

import string
import unicodedata
from collections import Counter
from functools import lru_cache

from tokenizers import normalizers
from transformers import PreTrainedTokenizerFast

from hf_textclf.embeddings.pretrained import Encoder
from hf_textclf.text.scripts import (
    HAN_RUN,
    detect_language,
    has_unspaced_letters,
    is_segmented,
    letters_by_script,
    script_of,
)
from hf_textclf.text.vocabulary import INSIDE, SPECIAL, WordSplitter, is_letter

_EMOJI_BLOCKS = [(0x1F300, 0x1F64F), (0x1F680, 0x1F6FF), (0x1F900, 0x1F9FF), (0x1FA70, 0x1FAFF), (0x2600, 0x27BF)]
_EMOJI = {"⭐", *(chr(code) for first, last in _EMOJI_BLOCKS for code in range(first, last + 1))}
_LEAST_SCRIPT_SHARE = 0.002


def vocabulary(encoder: Encoder, texts: list[str], limit: int) -> tuple[PreTrainedTokenizerFast, list[list[int]]]:
    """The tokenizer and, for each of its tokens, the ids of the encoder's tokens that its vector is made of."""
    splitter = _splitter(encoder, texts)
    letters = letters_by_script(texts)
    shares = {name: count / letters.total() for name, count in letters.items()} | {"": 1.0}
    # A script's pieces get room in line with its share of the text.
    ranks: dict[str, float] = {}
    parts: dict[str, list[int]] = {}
    for script, pieces in pieces_by_script(encoder).items():
        if shares.get(script, 0) > _LEAST_SCRIPT_SHARE:
            for theirs, index in pieces.items():
                piece = splitter.folded(theirs.removeprefix(INSIDE) if splitter.chinese_words else theirs)
                if piece not in parts and _is_reachable(piece, theirs, splitter):
                    parts[piece], ranks[piece] = [index], index / shares[script]

    needed = splitter.letter_pieces([*splitter.characters(texts), *splitter.characters([string.printable])])
    characters = [bare for piece in parts if len(bare := piece.removeprefix(INSIDE)) == 1]
    emoji = [each for each in sorted(_EMOJI) if splitter.split(each) == [each] and unicodedata.category(each) != "Cn"]
    spare, room, used = splitter.letter_pieces([*characters, *emoji]), limit - len(SPECIAL), []
    if splitter.chinese_words:
        used = splitter.shared_words(texts) if is_segmented(texts) else []
        ranks |= dict.fromkeys(used, 0)
    elif len({*needed, *spare, *parts}) > room:  # the data's own pieces are then the last to go
        model = splitter.spelling_tokenizer(list(dict.fromkeys([*needed, *parts]))).backend_tokenizer.model
        words = splitter.shared_words(texts)
        used = [token.value for word in words for token in model.tokenize(word) if token.value in parts]
    kept = list(dict.fromkeys([*needed, *used, *spare, *sorted(parts, key=ranks.__getitem__)]))[:room]
    kept.sort(key=lambda piece: ranks.get(piece, float("inf")))

    special = [[index] if index is not None else [] for index in map(encoder.backend.token_to_id, _special(encoder))]
    return splitter.spelling_tokenizer(kept), special + [_parts_of(piece, parts, encoder) for piece in kept]


@lru_cache(1)
def pieces_by_script(encoder: Encoder) -> dict[str, dict[str, int]]:
    """Single characters, and pieces that hold letters and digits alone. The script of digits and symbols is ""."""
    scripts = {character: script_of(character) for character in set("".join(encoder.pieces))}
    letters = set(filter(is_letter, scripts))
    found: dict[str, dict[str, int]] = {}
    for piece, index in encoder.pieces.items():
        if (bare := piece.removeprefix(INSIDE)) and (len(bare) == 1 or letters.issuperset(bare)):
            found.setdefault(scripts[bare[0]] or scripts[bare[-1]], {})[piece] = index
    return found


def main_pieces(encoder: Encoder, texts: list[str]) -> dict[str, int]:
    """The encoder's pieces of the script that most of the text is in."""
    letters = letters_by_script(texts) or Counter(["LATIN"])
    return pieces_by_script(encoder).get(letters.most_common(1)[0][0], {})


def _splitter(encoder: Encoder, texts: list[str]) -> WordSplitter:
    theirs = encoder.backend.normalizer
    if not isinstance(theirs, normalizers.BertNormalizer):
        return WordSplitter(detect_language(texts) == "zh" or has_unspaced_letters(texts), texts=texts)
    # bert-base-chinese keeps letter case but has no capitals, so it would read "NBA" as unknown.
    lowercase = theirs.lowercase or "A" not in encoder.pieces
    strip_accents = theirs.lowercase if theirs.strip_accents is None else theirs.strip_accents
    return WordSplitter(is_segmented(texts), lowercase, strip_accents, texts)


def _is_reachable(piece: str, unfolded: str, splitter: WordSplitter) -> bool:
    """Whether a text can have the piece. A lone character that is read as another leaves that one its own vector."""
    bare, own = piece.removeprefix(INSIDE), unfolded.removeprefix(INSIDE)
    if not bare or (len(own) == 1 and bare != own):
        return False
    return len(piece) == 1 or splitter.chinese_words or splitter.is_in_words(piece[-1])


def _special(encoder: Encoder) -> list[str]:
    return [encoder.tokenizer.pad_token or "", encoder.tokenizer.unk_token or ""]


def _parts_of(piece: str, parts: dict[str, list[int]], encoder: Encoder) -> list[int]:
    bare = piece.removeprefix(INSIDE)
    own = parts.get(piece) or [encoder.pieces[each] for each in (bare, INSIDE + bare) if each in encoder.pieces][:1]
    if len(bare) > 1 and (not own or HAN_RUN.fullmatch(bare)):  # a Chinese word means much what its characters do
        return 2 * own + [index for character in bare for index in _parts_of(character, parts, encoder)]
    if not own or bare in _EMOJI:  # "😍" is "smiling face with heart-shaped eyes"
        return 2 * own + encoder.backend.encode(unicodedata.name(bare, "").lower()).ids
    return own
