"""The models, texts and clock that the speed comparisons share."""

import gc
import statistics
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from corpus import read, sentences

from hf_textclf import TextClassifier

Timed = Callable[[], float]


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
        self.load_seconds: list[float] = []

    @cached_property
    def long(self) -> list[str]:
        return read(self.data / "imdb", "test")[0]

    @cached_property
    def english(self) -> list[str]:
        """Sentences as people typed them. The models train on sst2, so none is seen."""
        return sentences(self.long)

    @cached_property
    def chinese(self) -> list[str]:
        """News titles. The model trains on waimai_10k."""
        return [text for split in ("train", "validation", "test") for text in read(self.data / "thucnews", split)[0]]

    def model(self, family: str = "cnn", data: str = "sst2", **settings: Any) -> Path:
        """A default model's folder. It trains for a few steps only, since speed does not depend on that."""
        folder = self.scratch / "-".join([family, data, *map(str, settings.values())])
        if not folder.exists():
            TextClassifier(family, max_steps=30, **settings).fit(self.data / data).save_pretrained(folder)
        return folder

    def ours(self, folder: Path, texts: list[str]) -> Timed:
        """Each round loads the model afresh, so that no round gains from the one before."""

        def timed() -> float:
            started = time.perf_counter()
            classifier = TextClassifier.from_pretrained(folder)
            self.load_seconds.append(time.perf_counter() - started)
            return seconds(lambda: classifier.predict(texts))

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
            return f"{count / time:,.0f}/s" if count > 1 else f"{time:.2f} s" if time > 0.1 else f"{time * 1e6:,.0f} µs"

        print(f"| {work} | {shown(medians['ours'])} | {peer} | {shown(medians[peer])} | {ratio:.2f}× |", flush=True)
