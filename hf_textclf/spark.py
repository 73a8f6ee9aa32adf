"""A model as a Spark column function."""

import os
import pickle
import tempfile
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path

import pyarrow as pa
import xxhash
from pyspark.sql import Column, SparkSession
from pyspark.sql.functions import arrow_udf, col
from pyspark.sql.pandas.types import from_arrow_schema

from hf_textclf.errors import UserError
from hf_textclf.prediction.predictor import Predictor


def classify(
    model: str | os.PathLike[str] | Predictor,
    top_k: int | None = None,
    min_score: float | None = None,
    defer: float | None = None,
) -> Callable[..., Column]:
    """Make a Spark column function of a model, which is read here and sent to the executors once for each session.

    Args:
        model: A model's folder or Hub id, or a Predictor.
        top_k: Also list this many best labels.
        min_score: Withhold labels that score below this, in place of the value that the model stores.
        defer: For a cascade's folder or Hub id, the share of texts to ask its encoder about.

    Returns:
        A function from a column of texts, or two for pairs, to a struct of the fields that `predict` prints.

    Example:
        >>> frame.withColumn("prediction", classify("my-model")("text"))
    """
    predictor = (
        Predictor.from_pretrained(model, threads=1, defer=defer) if isinstance(model, str | os.PathLike) else model
    )
    names = ["text", "text_pair"] if predictor.config.text_pairs else ["text"]

    def results(scorer: Predictor, columns: list[pa.Array]) -> pa.Table:
        texts = pa.table(columns, names=names) if len(names) > 1 else columns[0]
        return scorer.score(texts).table(top_k, min_score)

    schema = from_arrow_schema(results(predictor, [pa.array([""])] * len(names)).schema)
    sent = cache(partial(_send, predictor))

    def column_function(*texts: Column | str) -> Column:
        if len(texts) != len(names):
            raise UserError(f"This model reads {' and '.join(names)}, but was given {len(texts)} columns.")
        received = sent(SparkSession.active())

        @arrow_udf(schema)  # type: ignore[call-overload]
        def prediction(*columns: pa.Array) -> pa.Array:
            return results(received(), list(columns)).to_struct_array().combine_chunks()

        return prediction(*((col(each) if isinstance(each, str) else each).cast("string") for each in texts))

    return column_function


def _send(predictor: Predictor, session: SparkSession) -> Callable[[], Predictor]:
    """Send the model to the executors, and return the function with which they get it."""
    if hasattr(session, "sparkContext"):
        broadcast = session.sparkContext.broadcast(predictor)
        return lambda: broadcast.value
    # Spark Connect has no broadcasts. Inside the function, the model would be sent again with every query.
    content = pickle.dumps(predictor)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"hf-textclf-{xxhash.xxh3_128_hexdigest(content)}.pickle")
        path.write_bytes(content)
        session.addArtifact(str(path), file=True)
    return partial(_from_artifact, path.name)


@lru_cache(maxsize=8)
def _from_artifact(name: str) -> Predictor:
    from pyspark import SparkFiles  # a client of Spark Connect may lack it

    return pickle.loads(Path(SparkFiles.get(name)).read_bytes())
