"""The head of models/head.py: the network's, the n-grams' and the mean path's scores, and their blend."""

from typing import Any, NamedTuple

import numpy as np

from hf_textclf.kernels.compiling import jit_alloc, jit_inline, read_only
from hf_textclf.kernels.families.products import WIDTH
from hf_textclf.kernels.families.weights import Weights, padded
from hf_textclf.kernels.lanes import converted, filled, load, prefetch, store, total

# As in models/, which needs torch. Saved models depend on them, so they never change.
_HASH_PREVIOUS, _HASH_CURRENT, _HASH_OFFSET = 2_654_435_761, 40_503, 97
_GAIN, _SHORTEST_NORM, _ABSENT_LABEL_LOGIT = 8.0, 1e-4, -10.0
_SHORT_TEXT_ALLOWANCE, LEAST_FACTOR, _HIGHEST_LIFT = 2.0, 0.01, 1.5

_LABEL_LANES = 4
_WORD, _MARKS_A_TOKEN = 64, 2048  # in bits


class Head(NamedTuple):
    linear: np.ndarray  # [labels, features]
    biases: np.ndarray  # [paths, labels]
    # A row for each n-gram bucket and then, for the mean path, each token: a number to normalise by, and the scores.
    bags: np.ndarray
    buckets: int
    distinct_ngrams: bool
    blend: tuple[float, float, float]  # each path's weight
    scale: float  # of a regression's values
    undecided: float  # the logit of a text that is unreadable
    unknown: int
    sides: int  # 2 for pairs
    max_tokens: int
    evidence: np.ndarray  # by token; empty for a model without
    usual_tokens: float
    length_offsets: np.ndarray  # by label; empty for none
    weak_lead: float  # 0 for none
    single_label: bool
    multi_label: bool

    @staticmethod
    def of(weights: Weights, config: Any, problem_type: str, is_feature: np.ndarray) -> "Head":
        if config.max_tokens is not None and config.max_tokens < 1:
            raise ValueError(f"max_tokens is {config.max_tokens}")
        labels, is_feature = config.num_labels, np.tile(is_feature, 4 if config.text_pairs else 1)
        linear = np.zeros((labels, len(is_feature)), np.float32)
        linear[:, is_feature] = weights.take("head.linear.weight", labels, int(is_feature.sum()))
        paths = 1 + bool(config.ngram_buckets) + config.mean_path
        biases = np.zeros((paths, labels), np.float32)
        biases[: 2 if config.ngram_buckets and problem_type == "multi" else 1] = weights.take(
            "head.linear.bias", labels
        )
        scale, shift = (config.target_std, config.target_mean) if problem_type == "regression" else (1, 0)
        blend = config.path_weights if len(config.path_weights or ()) == paths else [1 / paths] * paths
        has_evidence = getattr(config, "token_evidence", False)  # formats 1 and 2 lack the fields that are read so
        offsets = getattr(config, "length_offsets", None) or []
        return Head(
            read_only(linear, np.float32),
            read_only(biases * scale + shift, np.float32),
            read_only(_bags(weights, config), np.float32),
            config.ngram_buckets,
            getattr(config, "distinct_ngrams", False),
            (*map(float, blend), 0.0, 0.0)[:3],  # type: ignore[arg-type]
            float(scale),
            _ABSENT_LABEL_LOGIT if problem_type == "multi" else float(shift),
            -1 if config.unk_token_id is None else config.unk_token_id,
            2 if config.text_pairs else 1,
            min(config.max_tokens or 2**62, 2**62),
            read_only(weights.take("head.evidence.weight", config.vocab_size) if has_evidence else [], np.float32),
            float((config.usual_tokens if has_evidence else None) or np.inf),
            read_only(
                offsets if has_evidence and problem_type == "multi" and len(offsets) == labels else [], np.float32
            ),
            float(getattr(config, "weak_lead", None) or 0),
            problem_type == "single",
            problem_type == "multi",
        )


def _bags(weights: Weights, config: Any) -> np.ndarray:
    labels, buckets = config.num_labels, config.ngram_buckets
    rows = buckets + config.vocab_size * config.mean_path
    bags = np.zeros((rows, len(padded(np.zeros(1 + labels), _LABEL_LANES))), np.float32)
    if buckets:
        importance = weights.take("head.ngrams.importance", buckets)
        bags[:buckets, 0] = importance**2
        bags[:buckets, 1 : 1 + labels] = weights.take("head.ngrams.weight", buckets, labels) * importance[:, None]
    if config.mean_path:
        bags[buckets:, 0] = 1
        bags[buckets:, 1 : 1 + labels] = weights.take("head.token_scores.weight", config.vocab_size, labels)
    return bags


@jit_alloc
def room_for_evidence(head: Head) -> Any:
    """Arrays for a row's totals, as in models/evidence.py, and to mark the tokens that a text has had."""
    return np.empty(3), np.zeros(len(head.evidence) if len(head.length_offsets) else 0, np.bool_)


@jit_inline
def add_evidence(head: Head, ids: np.ndarray, totals: np.ndarray, seen: np.ndarray) -> None:
    """Adds one text's share of its row's totals. Without a table, each known token's evidence is 1."""
    evidence, count = np.float32(0), 0
    for token in ids:
        each = head.evidence[np.uint64(token)] if len(head.evidence) else np.float32(token != head.unknown)
        evidence += max(each, np.float32(0))
        count += int(each >= 0)
    totals[0] += evidence / head.sides
    totals[1] += count / head.sides
    if len(seen) and (count > head.usual_tokens or head.sides > 1):
        for token in ids:
            totals[2] += (not seen[token] and head.evidence[token] >= 0) / head.sides
            seen[token] = True
        for token in ids:
            seen[token] = False


@jit_inline
def _trust(head: Head, totals: np.ndarray) -> float:
    if not len(head.evidence):
        return 1.0
    count = max(totals[1], 1)
    return min(max((totals[0] / count * (1 + _SHORT_TEXT_ALLOWANCE / count)) ** 2, LEAST_FACTOR), 1)


@jit_alloc
def room_for_ngrams(head: Head, tokens: int, texts: int) -> Any:
    """Arrays for `list_ngrams`, for texts of up to this many tokens: the list, and bits that mark what is in it.

    Clearing a bit for every bucket would slow a call with little text. There, several buckets share each mark.
    """
    most = min(2 * tokens, head.buckets + 1) if head.distinct_ngrams or not head.buckets else 2 * tokens
    words = 1  # a power of two
    while head.distinct_ngrams and _WORD * words < min(_MARKS_A_TOKEN * tokens * texts, head.buckets):
        words *= 2
    return np.empty(most, np.int32), np.zeros(words, np.int64)


@jit_inline
def list_ngrams(head: Head, ids: np.ndarray, room: Any) -> int:
    """Writes a text's buckets into `room[0]`, and counts them. Their rows can then arrive while the network runs."""
    buckets, marks = room
    count, previous, width, last = 0, -1, head.bags.shape[1], len(marks) - 1
    shared_marks = _WORD * len(marks) < head.buckets
    for token in ids[: len(ids) if head.buckets else 0]:
        for ngram in (np.int64(token), previous * _HASH_PREVIOUS + token * _HASH_CURRENT + _HASH_OFFSET):
            buckets[np.uint64(count)] = bucket = ngram & head.buckets - 1
            prefetch(head.bags, bucket * width)
            prefetch(head.bags, bucket * width + width - 1)
            word, bit = np.uint64(bucket // _WORD & last), bucket % _WORD
            listed = marks[word] >> bit & head.distinct_ngrams
            marks[word] |= 1 << bit
            if listed & shared_marks:
                listed = _is_among(bucket, buckets[:count])
            count += 1 - listed
        previous = token
    for bucket in buckets[:count]:
        marks[np.uint64(bucket // _WORD & last)] = 0
    return count


@jit_inline
def _is_among(bucket: int, buckets: np.ndarray) -> int:
    found = 0
    for each in buckets:
        found |= each == bucket
    return found


@jit_inline
def add_bag_paths(head: Head, ids: np.ndarray, ngrams: np.ndarray, sums: np.ndarray, paths: np.ndarray) -> None:
    """Adds one text's share of the n-gram and mean paths. `sums` is room for a row of `head.bags`."""
    if head.buckets:
        _sum_rows(head, 0, ngrams, sums)
        _add_scores(sums, _GAIN / max(np.sqrt(sums[0]), _SHORTEST_NORM) / head.sides, paths, 1)
    if len(head.bags) > head.buckets:
        _sum_rows(head, head.buckets, ids, sums)
        _add_scores(sums, 1 / max(sums[0], 1) / head.sides, paths, len(paths) - 1)


@jit_inline
def _sum_rows(head: Head, first: int, rows: np.ndarray, sums: np.ndarray) -> None:
    for column in range(0, len(sums), _LABEL_LANES):
        lanes = filled(np.float64(0), _LABEL_LANES)
        for at in range(1, len(rows), 2):  # two at a time, since each addition in float64 waits for the last
            one, other = first + rows[np.uint64(at - 1)], first + rows[np.uint64(at)]
            lanes = lanes + converted(_scores(head, one, column) + _scores(head, other, column), np.float64)
        if len(rows) % 2:
            lanes = lanes + converted(_scores(head, first + rows[len(rows) - 1], column), np.float64)
        store(sums, column, lanes)


@jit_inline
def _scores(head: Head, row: int, column: int) -> Any:
    return load(head.bags, row * head.bags.shape[1] + column, _LABEL_LANES)


@jit_inline
def _add_scores(sums: np.ndarray, factor: float, paths: np.ndarray, path: int) -> None:
    for label in range(paths.shape[1]):
        paths[path, label] += factor * sums[1 + label]


@jit_inline
def compare_pair(features: np.ndarray) -> None:
    """From [u ; v ; … ] to [u ; v ; |u − v| ; u ⊙ v]."""
    width = len(features) // 4
    for at in range(width):
        u, v = features[at], features[width + at]
        features[2 * width + at], features[3 * width + at] = abs(u - v), u * v


@jit_inline
def finish(head: Head, features: np.ndarray, totals: np.ndarray, paths: np.ndarray, logits: np.ndarray) -> None:
    """Adds the network's path and the biases to `paths`, corrects them by the evidence, and blends them."""
    trust = _trust(head, totals)
    factor = trust / np.sqrt(max(totals[1] / head.usual_tokens, 1)) if head.single_label else 1.0
    excess = np.log(totals[2] / head.usual_tokens) if totals[2] > head.usual_tokens else 0.0
    shift = np.log(trust) if head.multi_label and trust < 1 else 0.0
    best, mean = -np.inf, 0.0
    for label in range(len(logits)):
        sums = filled(np.float32(0), WIDTH)
        for at in range(0, len(features), WIDTH):
            weights = load(head.linear, label * len(features) + at, WIDTH)
            sums = sums + weights * load(features, at, WIDTH)
        paths[0, label] = total(sums)
        blended, lift = 0.0, head.length_offsets[label] * excess if excess else 0.0
        for path in range(len(paths)):
            logit = paths[path, label] * head.scale + head.biases[path, label]
            if lift:
                logit = max(logit, min(logit + lift, _HIGHEST_LIFT))
            paths[path, label] = logit * factor + shift
            blended += head.blend[path] * paths[path, label]
        logits[label] = blended if totals[0] > 0 else head.undecided
        best, mean = max(best, blended), mean + blended / len(logits)
    if head.single_label and head.weak_lead and best - mean < head.weak_lead:
        for label in range(len(logits)):
            logits[label] *= max(((best - mean) / head.weak_lead) ** 3, LEAST_FACTOR)
