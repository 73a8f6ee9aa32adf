"""Embeddings with one vector a word: random, from a vector file, or from word2vec trained on the user's texts."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from hf_textclf.embeddings.vector_files import VectorFile
from hf_textclf.errors import UserError, import_extra
from hf_textclf.text.scripts import HAN, HAN_RUN, detect_language, is_segmented
from hf_textclf.text.vocabulary import SPECIAL, Embeddings, WordSplitter

logger = logging.getLogger(__name__)

DATA_VOCABULARY_SIZE = 30_000
FILE_VOCABULARY_SIZE = 100_000
_LONGEST_CHINESE_WORD = 4


def random_embeddings(texts: list[str], limit: int | None) -> Embeddings:
    splitter = WordSplitter.for_texts(texts)
    words = splitter.commonest(splitter.count(texts), limit or DATA_VOCABULARY_SIZE)
    return Embeddings(splitter.tokenizer(words), None, "random")


def word2vec_embeddings(
    sample: list[str], all_texts: Callable[[], Iterable[str]], width: int, limit: int | None, seed: int
) -> Embeddings:
    gensim = import_extra("gensim.models", "word2vec")
    splitter = WordSplitter.for_texts(sample)

    class Sentences:
        def __iter__(self) -> Iterator[list[str]]:
            return map(splitter.split, all_texts())

    counts = splitter.count(all_texts())
    words = splitter.commonest(counts, limit or DATA_VOCABULARY_SIZE)
    epochs = int(np.clip(5_000_000 // max(counts.total(), 1), 2, 30))
    logger.info("Training word2vec on %s words for %d epochs.", f"{counts.total():,}", epochs)
    # One worker, because several make the result depend on timing.
    model = gensim.Word2Vec(vector_size=width, sg=1, min_count=1, workers=1, seed=seed)
    model.build_vocab_from_freq({word: max(counts[word], 1) for word in words})
    sentences = list(Sentences()) if counts.total() < 5_000_000 else Sentences()
    model.train(sentences, total_words=counts.total(), epochs=epochs)
    vectors = torch.from_numpy(model.wv[words])
    return Embeddings(splitter.tokenizer(words), _after_special_rows(vectors - vectors.mean(0)), "word2vec")


def file_embeddings(path: Path, texts: list[str], limit: int | None) -> Embeddings:
    """The data's words first, then the file's first words. A found word keeps the file's exact numbers."""
    room = (limit or FILE_VOCABULARY_SIZE) - len(SPECIAL)
    file = VectorFile(path)
    chinese_words = detect_language(texts) == "zh" and _has_chinese_words(file)
    splitter = WordSplitter(chinese_words)
    counts = as_split = splitter.count(texts)
    if chinese_words and not is_segmented(texts):
        counts, candidates = WordSplitter(False).count(texts), _substrings(as_split)
    else:
        candidates = set()
    own = splitter.commonest(counts, room + len(SPECIAL))
    wanted = candidates.union(own)
    found = _read_words(file, splitter, wanted, room)
    if not found.keys() & counts.keys():
        raise UserError(f"{path} has a vector for none of the data's words. Give vectors in the data's language.")

    # A word seen once is better left unknown than given a random vector.
    missing = [word for word in own if word not in found and counts[word] > 1]
    kept = set([*(word for word in found if word in wanted), *missing, *(w for w in found if w not in wanted)][:room])
    known, missing = [word for word in found if word in kept], [word for word in missing if word in kept]
    vectors = torch.from_numpy(np.stack([found[word] for word in known]))
    guesses = torch.randn(len(missing), file.width) * vectors.std(correction=0) / 2
    tokenizer = splitter.tokenizer(known + missing)
    if candidates:
        counts = _segmented(as_split, tokenizer.backend_tokenizer)
    covered = [count for word, count in counts.items() if word in found]
    logger.info(
        "Coverage: %s has vectors for %s of the data's %s distinct words, and %.1f%% of its running words.",
        *(path.name, f"{len(covered):,}", f"{len(counts):,}", 100 * sum(covered) / counts.total()),
    )
    return Embeddings(tokenizer, _after_special_rows(vectors, guesses), path.name)


def _segmented(clauses: Counter[str], tokenizer: Tokenizer) -> Counter[str]:
    words: Counter[str] = Counter()
    for clause, count in clauses.items():
        for token in tokenizer.model.tokenize(clause):
            words[token.value] += count
    return words


def _read_words(file: VectorFile, splitter: WordSplitter, wanted: set[str], room: int) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    respelled: set[str] = set()
    rows = 0
    for spelling, numbers in file.rows():
        rows += 1
        if len(found) >= room and spelling.lower() not in wanted:
            continue
        words = splitter.split(spelling)
        if len(words) != 1 or spelling != spelling.strip():
            file.skipped["that the tokenizer would split, such as words with spaces or punctuation"] += 1
        # "the" outranks "The", wherever each stands in the file.
        elif (word := words[0]) not in found or (word == spelling and word in respelled):
            found[word] = file.parse(spelling, numbers)
            (respelled.discard if word == spelling else respelled.add)(word)
    for reason, count in file.skipped.items():
        logger.info("%s: skipped %s rows %s.", file.path.name, f"{count:,}", reason)
    if (file.promised_rows or 0) > rows + file.skipped.total():
        logger.warning("%s promises %s rows but has %s.", file.path.name, f"{file.promised_rows:,}", f"{rows:,}")
    return found


def _has_chinese_words(file: VectorFile) -> bool:
    lengths = [len(word) for word, _ in islice(file.rows(), 20_000) if HAN.match(word)]
    return sum(length > 1 for length in lengths) > 0.1 * len(lengths)


def _substrings(counts: Counter[str]) -> set[str]:
    """What could be a word in unsegmented Chinese."""
    return {
        run[start : start + length]
        for clause in islice(counts, 200_000)
        for run in HAN_RUN.findall(clause)
        for length in range(2, _LONGEST_CHINESE_WORD + 1)
        for start in range(len(run) - length + 1)
    }


def _after_special_rows(*parts: torch.Tensor) -> torch.Tensor:
    return torch.cat([torch.zeros(len(SPECIAL), parts[0].shape[1]), *parts])
