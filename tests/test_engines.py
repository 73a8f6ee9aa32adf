"""Spark, Ray Data and datasets.map give what `predict` gives, on the real engines."""

import json
import operator
import os
import shutil
import socket
import subprocess
import sys
import tempfile

import datasets
import pytest
from engines import documented, local_ray, local_spark, need
from samples import QUICK, pairs, reviews

from hf_textclf import Predictor, TextClassifier, UserError

TEXTS = [*reviews(20, seed=1)[0], None, "", "😀 cider"]


def expected_rows(predictor, texts=TEXTS, top_k=None):
    return [
        {
            name: pytest.approx(value, abs=1e-5) if "score" in name or name == "value" else value
            for name, value in row.items()
        }
        for row in predictor.score(texts).table(top_k).to_pylist()
    ]


@pytest.fixture(scope="module")
def connect_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class LeavesAMark:
    """Each time that this is unpickled, a new folder appears in `marks`."""

    def __init__(self, marks):
        self.marks = marks

    def __reduce__(self):
        return tempfile.mkdtemp, ("", "", str(self.marks))


class Counted:
    """A predictor that leaves a mark wherever it is unpacked."""

    def __init__(self, predictor, marks):
        self.config, self.score, self.parts = predictor.config, predictor.score, (LeavesAMark(marks), predictor)

    def __reduce__(self):
        return operator.getitem, (self.parts, 1)


@pytest.mark.xdist_group("spark")
class TestSpark:
    @pytest.fixture(scope="class")
    def spark(self, connect_port):
        need(["pyspark"], ["java"])
        with local_spark(1, connect_port) as session:
            yield session

    @pytest.fixture
    def classify(self, spark):
        from hf_textclf.spark import classify

        return classify

    def results(self, spark, function, texts=TEXTS, schema="text string", partitions=2):
        rows = [(place, *(text if isinstance(text, tuple) else [text])) for place, text in enumerate(texts)]
        frame = spark.createDataFrame(spark.sparkContext.parallelize(rows, partitions), f"place int, {schema}")
        found = frame.withColumn("prediction", function(*frame.columns[1:])).collect()
        return [row.prediction.asDict() for row in sorted(found, key=lambda row: row.place)]

    @pytest.mark.parametrize("family", ["cnn", "lstm", "cascade"])
    def test_the_executors_need_no_folder(self, family, spark, classify, trained, tmp_path):
        function = classify(shutil.copytree(trained(family), tmp_path / "model"), top_k=2)
        shutil.rmtree(tmp_path / "model")
        assert self.results(spark, function) == expected_rows(Predictor.from_pretrained(trained(family)), top_k=2)

    def test_empty_partitions_and_one_load_a_process(self, spark, classify, trained, tmp_path):
        predictor = Predictor.from_pretrained(trained())
        function = classify(Counted(predictor, tmp_path))
        assert self.results(spark, function, TEXTS[-4:], partitions=7) == expected_rows(predictor, TEXTS[-4:])
        assert len(list(tmp_path.iterdir())) == 1
        assert self.results(spark, function, []) == []

    def test_other_problems_and_pairs(self, spark, classify, tmp_path):
        texts, labels = reviews()
        both = list(zip(texts, texts[::-1], strict=True))
        for data, given, schema in [
            (pairs(90, 0), TEXTS, "text string"),
            (reviews(names=[1.5, 2.5, 4.5]), TEXTS, "text string"),
            ((both, labels), [*both[:5], ("cider", None)], "first string, second string"),
        ]:
            TextClassifier(**QUICK).fit(*data).save_pretrained(tmp_path)
            found = self.results(spark, classify(tmp_path), given, schema)
            assert found == expected_rows(Predictor.from_pretrained(tmp_path), given)
        with pytest.raises(UserError, match="reads text and text_pair"):
            classify(tmp_path)("first")

    def test_the_documented_example(self, spark, users_folder, tmp_path):
        names = {}
        exec(documented("tests/test_engines.py")[0].replace("reviews.csv", str(tmp_path / "reviews.csv")), names)
        assert [row.prediction.label for row in names["labelled"].collect()] == reviews(30)[1]

    def test_the_documented_example_and_a_second_model_over_spark_connect(
        self, spark, connect_port, users_folder, trained, tmp_path
    ):
        need(["grpc_status", "zstandard"])
        client = documented("tests/test_engines.py")[0].replace("reviews.csv", str(tmp_path / "reviews.csv"))
        client += f"""
import json, shutil
assert "connect" in type(spark).__module__
columns = classify("my-model")("text"), classify({str(trained("cascade"))!r}, top_k=2)("text")
shutil.rmtree("my-model")
rows = spark.createDataFrame([[text] for text in {TEXTS!r}], "text string").coalesce(1).select(*columns).collect()
print(json.dumps([[row[column].asDict() for row in rows] for column in (0, 1)]))
"""
        environment = os.environ | {"SPARK_REMOTE": f"sc://127.0.0.1:{connect_port}", "no_proxy": "127.0.0.1"}
        printed = subprocess.check_output([sys.executable, "-c", client], env=environment, text=True)
        assert "zebra" in printed.splitlines()[3]  # the first row that the example shows
        assert json.loads(printed.splitlines()[-1]) == [
            expected_rows(Predictor.from_pretrained(trained())),
            expected_rows(Predictor.from_pretrained(trained("cascade")), top_k=2),
        ]


@pytest.mark.xdist_group("ray")
def test_ray(users_folder, trained):
    need(["ray"])
    with local_ray(2) as ray:
        names = {}
        exec(documented("tests/test_engines.py")[1], names)
        assert sorted(row["predicted_label"] for row in names["labelled"].take_all()) == sorted(reviews(30)[1])

        shutil.rmtree("my-model")
        rows = ray.data.from_items([{"place": place, "text": text} for place, text in enumerate(TEXTS)])
        rows = rows.repartition(len(TEXTS) + 5)  # so that some blocks are empty, and one holds only a null
        for batch_format in ("numpy", "pandas", "pyarrow"):
            labelled = rows.map_batches(names["predictor"], batch_format=batch_format, batch_size=None)
            found = sorted(labelled.take_all(), key=lambda row: row["place"])
            assert [row["predicted_label"] for row in found] == Predictor.from_pretrained(trained()).predict(
                TEXTS
            ).tolist()


@pytest.mark.parametrize("family", ["cnn", "lstm"])
def test_datasets_map_in_two_processes(family, trained):
    predictor = Predictor.from_pretrained(trained(family), threads=2)
    expected = predictor.predict(TEXTS).tolist()  # so that its threads have started before the fork
    rows = datasets.Dataset.from_dict({"text": TEXTS})
    labelled = rows.map(predictor, batched=True, batch_size=5, num_proc=2)
    assert list(labelled["predicted_label"]) == expected
