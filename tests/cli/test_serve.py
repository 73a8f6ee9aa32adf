import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from itertools import takewhile

import psutil
import pytest
from calling import call
from engines import documented, need

from hf_textclf import TextClassifier, UserError


@contextmanager
def running(*arguments, **environment):
    """The command in a process of its own, and its address once it answers."""
    command = [sys.executable, "-m", "hf_textclf", "serve", *map(str, arguments), "--port", "0"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=os.environ | environment, **options) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://[\d.]+:\d+", line)))
            while server.poll() is None and not answers(url):
                time.sleep(0.05)
            yield server, url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def answers(url):
    with suppress(ConnectionError):
        return call(f"{url}/health")[0] == 200
    return False


def logged(server, words):
    return next(line for line in server.stdout if words in line)


def workers_of(server):
    return [each for each in psutil.Process(server.pid).children() if "spawn_main" in str(each.cmdline())]


@pytest.mark.parametrize("workers", [1, 2])
def test_it_serves_on_loopback_and_stops_cleanly(workers, trained, tmp_path):
    key, body = {"Authorization": "Bearer sesame"}, json.dumps({"inputs": "crisp cider"}).encode()
    flags = ["--workers", workers, "--allow-host", "models.example", "--cors-origin", "https://app.example"]
    with running(trained(), *flags, HF_TEXTCLF_API_KEY="sesame", TMPDIR=str(tmp_path)) as (server, url):
        assert url.startswith("http://127.0.0.1:")
        assert call(url, body)[0] == 401
        assert call(url, body, key | {"Host": "other.example"})[0] == 403
        assert call(url, body[:-1], key | {"Origin": "https://app.example"})[0] == 400
        assert {call(url, body, key)[1][0][0]["label"] for _ in range(20)} == {"apple"}
        assert "hf_textclf_texts_total 20.0" in call(f"{url}/metrics", None, key)[1]

        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as in_hand:
            head = "POST /?cider HTTP/1.1\r\nHost: models.example\r\nAuthorization: Bearer sesame\r\n"
            head += f"Content-Length: {len(body)}\r\n"
            in_hand.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in in_hand.recv(1000)
            server.terminate()
            log = list(takewhile(lambda line: "Waiting for connections" not in line, server.stdout))
            in_hand.sendall(body)
            assert b'"apple"' in in_hand.makefile("rb").read()
        assert server.wait(30) == 0
        assert not re.search("cider|sesame|Traceback", "".join([*log, *server.stdout]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_changes_the_model_for_all_at_once_and_loses_no_request(workers, trained, tmp_path):
    old, link, scratch = shutil.copytree(trained(), tmp_path / "old"), tmp_path / "live", tmp_path / "scratch"
    link.symlink_to(old), scratch.mkdir()
    new = shutil.copytree(old, tmp_path / "new")
    (new / "config.json").write_text((old / "config.json").read_text("utf-8").replace('"apple"', '"pear"'), "utf-8")
    body, stop = json.dumps({"inputs": "crisp cider"}).encode(), threading.Event()

    def labels_over_kept_connections():
        """Asks in turn on several connections, so one model after the other shows in the order of the answers."""
        connections, labels = [HTTPConnection(url.removeprefix("http://"), timeout=60) for _ in range(8)], []
        last = False
        while not last:
            last = stop.wait(0.01)
            for connection in connections:
                connection.request("POST", "/predict", body)
                labels.append(json.load(connection.getresponse())[0]["label"])
        return labels

    def reloaded(outcome):
        server.send_signal(signal.SIGHUP)
        assert logged(server, "eloaded").startswith(outcome)
        info = call(f"{url}/info")[1]
        return info["model_id"], info["weights_checksum"]

    def checksum(folder):
        return json.loads((folder / "config.json").read_bytes())["weights_checksum"]

    with running(link, "--workers", workers, TMPDIR=str(scratch)) as (server, url), ThreadPoolExecutor() as pool:
        client = pool.submit(labels_over_kept_connections)
        try:
            os.truncate(old / "model.safetensors", 1000)
            assert reloaded("Not reloaded") == ("old", checksum(old))
            link.unlink(), link.symlink_to(new)
            assert reloaded("Reloaded") == ("new", checksum(new))
        finally:
            stop.set()
        labels = client.result(60)
        assert labels == sorted(labels) and set(labels) == {"apple", "pear"}
        page = call(f"{url}/metrics")[1]
        assert all(f'hf_textclf_labels_total{{label="{each}"}} {labels.count(each)}.0' in page for each in set(labels))

        TextClassifier.from_pretrained(trained("lstm")).save_pretrained(new)
        assert reloaded("Reloaded") == ("new", checksum(trained("lstm")))
        assert len(list(scratch.rglob("model.safetensors"))) == (workers > 1)


def test_restarted_workers_answer_from_the_model_that_the_server_last_loaded(trained, tmp_path):
    folder, body = shutil.copytree(trained("lstm"), tmp_path / "model"), {"inputs": "crisp cider"}

    def kill_workers():
        workers = workers_of(server)
        assert len(workers) == 2
        for worker in workers:
            worker.kill()
        psutil.wait_procs(workers, 30)

    with running(folder, "--workers", 2, TMPDIR=str(tmp_path)) as (server, url):
        TextClassifier.from_pretrained(trained()).save_pretrained(folder)
        server.send_signal(signal.SIGHUP)
        logged(server, "Reloaded")
        expected = call(url, body)
        shutil.rmtree(folder)
        kill_workers()
        assert [call(url, body) for _ in range(5)] == [expected] * 5

        (copy,) = tmp_path.rglob("config.json")
        shutil.rmtree(copy.parent)
        kill_workers()
        assert "copy of the model" in logged(server, "error:") and server.wait(30) == 1


def test_a_folder_that_has_gone_is_not_looked_up_on_the_hub(command, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hf_textclf.serving.running.serve", lambda options, workers: started.append(options))
    started, folder = [], shutil.copytree(trained(), "models/live")
    command("serve", folder)
    shutil.rmtree(folder)
    with pytest.raises(UserError, match="is not a folder"):
        started[0].open()


def test_what_stops_it_from_starting_is_one_line(command, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # the command runs in this process
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --host or --port" in command("serve", trained(), "--port", taken.getsockname()[1], status=1).err
    assert "holds no model" in command("serve", tmp_path, "--port", 0, status=1).err
    assert "not one site" in command("serve", trained(), "--cors-origin", "example.com", status=1).err
    monkeypatch.setenv("HF_TEXTCLF_API_KEY", "")
    assert "HF_TEXTCLF_API_KEY is empty" in command("serve", trained(), "--port", 0, status=1).err


def test_the_documented_requests(trained, monkeypatch, capsys):
    need(programs=["curl"])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    start, client, curl = documented("tests/cli/test_serve.py")
    assert start.splitlines()[-1] == "hf-textclf serve my-model"
    with running(trained()) as (_, url):
        exec(client.replace("http://127.0.0.1:8000", url), {})
        assert "score" in capsys.readouterr().out
        lines = subprocess.check_output(curl.replace("http://127.0.0.1:8000", url), shell=True, text=True)
    assert lines.count('"label"') == 9
