"""Requests a second from `hf-textclf serve`, beside an empty handler and DistilBERT behind the same server library.

    python benchmarks/serving.py MODEL DATA/sst2 [--seconds 5] [--million]

It needs the wrk program. Each request holds one text, and there are 32 connections, on loopback.
"""

import argparse
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil
import uvicorn
from corpus import read
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hf_textclf.serving.starting import UVICORN_OPTIONS

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# wrk sends the lines of a file in turn, each as one request's body.
SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("POST", "/", nil, body) end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"""


def run_peer(name: str, port: int) -> None:
    async def empty(request: Request) -> Response:
        return Response()

    async def bert(request: Request) -> Response:
        return JSONResponse([classify((await request.json())["inputs"], top_k=None)])

    if name == "DistilBERT":
        from transformers import pipeline

        classify = pipeline("text-classification", DISTILBERT)
    routes = [Route("/", bert if name == "DistilBERT" else empty, methods=["POST"]), Route("/health", empty)]
    uvicorn.run(Starlette(routes=routes), port=port, **UVICORN_OPTIONS)


@contextmanager
def started(arguments: list[str]) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, *arguments, "--port", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"{url}/health"):
                    break
                time.sleep(0.1)
            yield url, psutil.Process(server.pid)
        finally:
            server.terminate()


def load(url: str, scratch: Path, seconds: int) -> tuple[int, float, str]:
    """The number of requests, their rate, and the time within which 99% were answered. Any error ends the run."""
    options = ["-t1", "-c32", f"-d{seconds}s", "--timeout", "60s", "--latency", "-s", scratch / "script.lua"]
    report = subprocess.check_output(["wrk", *options, url, "--", scratch / "bodies"], text=True)
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    slowest, count, rate = re.findall(r"99% +(\S+).*?(\d+) requests in.*Requests/sec: +(\S+)", report, re.DOTALL)[0]
    urlopen(f"{url}/health").close()  # waits for what is left in its queue
    return int(count), float(rate), slowest


def compare(ours: list[str], scratch: Path, seconds: int) -> None:
    commands = {"hf-textclf serve": ours} | {name: [__file__, "--peer", name] for name in ("empty", "DistilBERT")}
    with ExitStack() as stack:
        urls = {name: stack.enter_context(started(command))[0] for name, command in commands.items()}
        rounds = [{name: load(url, scratch, seconds) for name, url in urls.items()} for _ in range(3)]
    for name in commands:
        _, rate, slowest = sorted(each[name] for each in rounds)[1]
        ratio = statistics.median(each["hf-textclf serve"][1] / each[name][1] for each in rounds)
        print(f"| {name} | {rate:,.0f} a second | 99% within {slowest} | ours is {ratio:.2f}× |")


def endure(ours: list[str], scratch: Path, seconds: int) -> None:
    total = 0
    with started(ours) as (url, server):
        while total < 1_000_000:
            total += load(url, scratch, seconds)[0]
            print(f"{total:,} requests, no error, {server.memory_info().rss / 1e6:.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--seconds", type=int, default=5, help="of each round")
    parser.add_argument("--million", action="store_true", help="watch the memory over a million requests")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.peer:
        return run_peer(given.peer, given.port)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "script.lua").write_text(SCRIPT)
        Path(scratch, "bodies").write_text(
            "".join(json.dumps({"inputs": each}) + "\n" for each in read(given.data, "test")[0])
        )
        measure = endure if given.million else compare
        return measure(["-m", "hf_textclf", "serve", given.model], Path(scratch), given.seconds)


if __name__ == "__main__":
    main()
