"""The models, texts and clock that the speed comparisons share."""

import gc
import random
import statistics
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from corpus import read, sentences

from hf_textclf import Predictor

Timed = Callable[[], float]
TEXTS = 50_000


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    time.sleep(0.1)  # lets the last contender's worker threads stop spinning
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Workbench:
    def __init__(self, data: Path, scratch: Path, rounds: int) -> None:
        self.data = data
        self.scratch = scratch
        self.rounds = rounds

    def texts(self, *names: str) -> list[str]:
        splits = ("train", "validation", "test")
        return [text for name in names for split in splits for text in read(self.data / name, split)[0]]

    @cached_property
    def messy(self) -> list[str]:
        """Tweets in four languages and Reddit comments, as people typed them. The English models train on sst2."""
        texts = self.texts("tweets_de", "tweets_fr", "tweets_es", "tweets_ar", "go_emotions")[:TEXTS]
        return random.Random(0).sample(texts, len(texts))

    @cached_property
    def long(self) -> list[str]:
        return read(self.data / "imdb", "test")[0]

    @cached_property
    def english(self) -> list[str]:
        return sentences(self.long[:10_000])

    def model(self, family: str = "cnn", data: str = "sst2", **settings: Any) -> Path:
        """A default model's folder. Speed does not depend on training, so all but the first train briefly."""
        folder = self.scratch / "-".join([family, data, *map(str, settings.values())])
        if not folder.exists():
            from hf_textclf import TextClassifier

            briefly = {} if folder.name == "cnn-sst2" else {"max_steps": 30}
            TextClassifier(family, **briefly, **settings).fit(self.data / data).save_pretrained(folder)
        return folder

    def fasttext(self, data: str = "sst2") -> Path:
        path = self.scratch / f"fasttext-{data}.bin"
        if not path.exists():
            from peers import train_fasttext

            train_fasttext(*read(self.data / data, "train")).save_model(str(path))
        return path

    def ours(self, folder: Path, texts: Any, threads: int | None = None) -> Timed:
        """Each round loads the model afresh, so that no round gains from the one before."""

        def timed() -> float:
            predictor = Predictor.from_pretrained(folder, threads=threads)
            return seconds(lambda: predictor.predict(texts))

        return timed

    def compare(self, work: str, count: int, ours: Timed, peers: dict[str, Timed], rounds: int | None = None) -> None:
        """Prints a table row: our speed over that of the fastest peer, as the median of alternating rounds."""
        times = [
            {name: timed() for name, timed in ({"ours": ours} | peers).items()} for _ in range(rounds or self.rounds)
        ]
        medians = {name: statistics.median(each[name] for each in times) for name in times[0]}
        peer = min(peers, key=lambda name: medians[name])
        ratio = statistics.median(each[peer] / each["ours"] for each in times)

        def shown(time: float) -> str:
            return f"{count / time:,.0f}/s" if count > 1 else f"{time:.2f} s" if time > 0.1 else f"{time * 1e6:,.1f} µs"

        print(f"| {work} | {shown(medians['ours'])} | {peer} | {shown(medians[peer])} | {ratio:.2f}× |", flush=True)

    def report(self, work: str, figure: str) -> None:
        print(f"| {work} | {figure} | | | |", flush=True)
