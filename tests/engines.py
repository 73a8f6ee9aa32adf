"""For the manual's tests: Spark and Ray on this machine alone, and programs that it may lack."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest


def need(modules=(), programs=(), folders=()):
    """Skips the test if any is missing. CI has installed them all, so there it fails."""
    missing = [name for name in modules if not find_spec(name)] + [name for name in programs if not shutil.which(name)]
    missing += [str(folder) for folder in folders if not folder.is_dir()]
    if missing:
        (pytest.fail if os.environ.get("HF_TEXTCLF_SKIP_NOTHING") else pytest.skip)(f"needs {', '.join(missing)}")


def documented(test, page="deploying.md"):
    """The code blocks of a page that are marked as run by this test file."""
    page = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")
    return re.findall(rf"<!-- tested in {test} -->\n```\w+\n(.*?)```", page, re.DOTALL)


@contextmanager
def local_spark(cores, connect_port=None):
    """With a port, it is a server of Spark Connect too."""
    from pyspark.sql import SparkSession

    settings = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "PYSPARK_PYTHON": sys.executable}
    options = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    if connect_port:
        options["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
        options |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": connect_port}
    with (
        patch.dict(os.environ, settings),
        SparkSession.builder.master(f"local[{cores}]").config(map=options).getOrCreate() as session,
    ):
        yield session


@contextmanager
def local_ray(cores):
    """Even with its usage statistics off, Ray would report that, and ask the clouds' metadata services where it is."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # it asks only if this file is missing
        settings = {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps it to 127.0.0.1
        }
        with patch.dict(os.environ, settings):
            import ray

            assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before these settings were made"
            ray.init(
                "local",
                num_cpus=cores,
                num_gpus=0,
                resources={"TPU": 0},  # finding one would lead to the metadata service too
                include_dashboard=False,
                object_store_memory=2**30,
                _temp_dir=home,
            )
            try:
                yield ray
            finally:
                ray.shutdown()
