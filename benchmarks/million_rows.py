"""A million rows, from Parquet to a count of each label, through Spark, Ray Data and datasets.map in local mode.

python benchmarks/million_rows.py MODEL DATA/imdb {predictor,spark,ray,datasets} --cores 2
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from corpus import read, sentences

from hf_textclf import Predictor

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from engines import local_ray, local_spark

ROWS, FILES = 1_000_000, 8
Job = Iterator[Callable[[], Counter]]


@contextmanager
def predictor(model: str, folder: str, cores: int) -> Job:
    scorer = Predictor.from_pretrained(model, threads=cores)
    yield lambda: Counter(scorer.predict(pq.read_table(folder)["text"]))


@contextmanager
def spark(model: str, folder: str, cores: int) -> Job:
    from hf_textclf.spark import classify

    with local_spark(cores) as session:
        label = classify(model)("text").label
        yield lambda: Counter(
            dict(session.read.parquet(folder).select(label.alias("a")).groupBy("a").count().collect())
        )


@contextmanager
def ray(model: str, folder: str, cores: int) -> Job:
    def job() -> Counter:
        labelled = engine.data.read_parquet(folder).map_batches(scorer, batch_format="pyarrow", batch_size=16384)
        batches = labelled.select_columns("predicted_label").iter_batches(batch_format="pyarrow", batch_size=None)
        return Counter(label for batch in batches for label in batch["predicted_label"].to_pylist())

    scorer = Predictor.from_pretrained(model, threads=1)
    with local_ray(cores) as engine:
        yield job


@contextmanager
def datasets(model: str, folder: str, cores: int) -> Job:
    from datasets import Dataset

    scorer = Predictor.from_pretrained(model, threads=1)

    def job() -> Counter:
        rows = Dataset.from_parquet(f"{folder}/*.parquet", cache_dir=tempfile.mkdtemp(dir=Path(folder).parent))
        labelled = rows.map(scorer, batched=True, num_proc=cores)
        return Counter(labelled.data["predicted_label"].to_pylist())

    yield job


def main() -> None:
    engines = {each.__name__: each for each in (predictor, spark, ray, datasets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("engine", choices=engines)
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    texts = pa.table({"text": list(islice(cycle(sentences(read(given.data, "test")[0])), ROWS))})
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "texts")).mkdir()
        for part, batch in enumerate(texts.to_batches(ROWS // FILES)):
            pq.write_table(pa.table(batch), folder / f"{part}.parquet")
        with engines[given.engine](given.model, str(folder), given.cores) as job:
            for run in ("first", "second"):
                started = time.perf_counter()
                counts = job()
                print(
                    f"{given.engine}, {given.cores} cores, {run} job: {time.perf_counter() - started:.1f} s, {counts}"
                )


if __name__ == "__main__":
    main()
