"""Cuts an encoder's vocabulary down to what the data's scripts need."""

import json
from collections import Counter

from tokenizers import Tokenizer

from hf_textclf.text.scripts import letters_by_script, script_of


def prune(backend: Tokenizer, texts: list[str], limit: int) -> tuple[Tokenizer, list[int]]:
    """A tokenizer of at most `limit` tokens, and the old id of each. BPE is left whole: its merges need every token."""
    description = json.loads(backend.to_str())
    model = description["model"]
    size = backend.get_vocab_size()
    if size <= limit or not isinstance(model["vocab"], list | dict) or "merges" in model:
        return backend, list(range(size))

    unigram = isinstance(model["vocab"], list)
    tokens = [backend.id_to_token(index) or "" for index in range(size)]
    pieces = Counter(piece for text in texts for piece in text.split())
    used: Counter[int] = Counter()
    for encoding, count in zip(backend.encode_batch_fast(list(pieces)), pieces.values(), strict=True):
        used.update(dict.fromkeys(encoding.ids, count))
    letters = letters_by_script(texts)
    scripts = {"", *(script for script, count in letters.items() if count > 0.002 * letters.total())}
    characters = set("".join(pieces))
    special = backend.get_added_tokens_decoder()

    def priority(index: int) -> tuple[float, ...]:
        token = tokens[index].removeprefix("##")
        # Single characters let any word of the data's scripts be spelled.
        essential = index in special or (len(token) == 1 and (token in characters or token.isascii() or token == "▁"))
        frequency = model["vocab"][index][1] if unigram and index < len(model["vocab"]) else -index
        return -essential, -used[index], -frequency

    def in_scripts(index: int) -> bool:
        if index in used or index in special:
            return True
        token = tokens[index]
        return not token.startswith("[unused") and all(c.isascii() or script_of(c) in scripts for c in token)

    kept = sorted(sorted(filter(in_scripts, range(size)), key=priority)[:limit])
    new_ids = {old: new for new, old in enumerate(kept)}
    if unigram:
        model["vocab"] = [model["vocab"][old] for old in kept if old < len(model["vocab"])]
        model["unk_id"] = new_ids.get(model["unk_id"])
    else:
        model["vocab"] = {tokens[old]: new for old, new in new_ids.items()}
    description["added_tokens"] = [token | {"id": new_ids[token["id"]]} for token in description["added_tokens"]]
    return Tokenizer.from_str(json.dumps(description)), kept
