"""Handles a POST request: checks its key, reads its body, runs the model and sends the answer.

This is plain ASGI, because Starlette's layers around a request take several times as long as the model does.
"""

import asyncio
import hmac
from collections.abc import Callable
from time import perf_counter
from typing import Any, get_type_hints

from anyio import CancelScope, CapacityLimiter, from_thread, to_thread
from msgspec.json import encode
from starlette.types import Receive, Scope, Send

from hf_textclf.errors import UserError
from hf_textclf.serving.answers import Answers
from hf_textclf.serving.metrics import Metrics
from hf_textclf.serving.protocol import MAX_BODY_BYTES, MAX_WAITING, Refusal, parse
from hf_textclf.serving.scoring import Row
from hf_textclf.serving.slot import Slot

Headers = dict[bytes, bytes]

# A small request is answered in less time than handing it to a thread would take. The others must not hold up the
# event loop, and the largest have a queue of their own.
SMALL_BYTES, SMALL_TEXTS = 2048, 4
LARGE_BYTES = 65_536
_TEXTS_PER_STEP = 128  # between two checks that the client is still there

ROUTES: dict[str, Callable[[Answers, Any, list[Row]], Any]] = {
    "/": Answers.inference,
    "/predict": Answers.predict,
    "/explain": Answers.explain,
}
_REQUEST_TYPES = {path: get_type_hints(answer)["request"] for path, answer in ROUTES.items()}


class Posts:
    def __init__(self, slot: Slot, api_key: str | None) -> None:
        self.metrics, self._slot = Metrics(), slot
        self._authorization = api_key and f"Bearer {api_key}".encode()
        self._threads = {"medium": CapacityLimiter(4), "large": CapacityLimiter(1)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, headers = perf_counter(), 500, dict(scope["headers"])
        try:
            self.check_key(headers)
            answer = await self._answer(scope["path"], await _body(headers, receive), receive)
            status = 200
        except Refusal as refusal:
            answer, status = encode(refusal.answer), refusal.status
        except UserError as error:
            answer, status = encode(Refusal(422, str(error)).answer), 422
        finally:
            self.metrics.seconds(scope["path"], status).observe(perf_counter() - started)
        sent = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": status, "headers": sent})
        await send({"type": "http.response.body", "body": answer})

    def check_key(self, headers: Headers) -> None:
        if self._authorization and not hmac.compare_digest(headers.get(b"authorization", b""), self._authorization):
            raise Refusal(401, "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.")

    async def _answer(self, path: str, body: bytes, receive: Receive) -> bytes:
        answers, request = self._slot.current(), parse(body, _REQUEST_TYPES[path])
        texts = request.texts()
        answers.check(texts)
        if len(body) <= SMALL_BYTES and len(texts) <= SMALL_TEXTS and path != "/explain":
            return self._written(path, answers, request, await answers.score_together(texts))
        large = len(body) > (SMALL_BYTES if path == "/explain" else LARGE_BYTES)  # explaining reads a text many times
        threads = self._threads["large" if large else "medium"]
        if threads.statistics().tasks_waiting >= MAX_WAITING:
            raise Refusal(429, "Too many large requests are waiting. Send this one again later.")

        def work() -> bytes:
            rows = []
            for start in range(0, len(texts), _TEXTS_PER_STEP):
                rows += answers.score(texts[start : start + _TEXTS_PER_STEP])
                from_thread.check_cancelled()
            return self._written(path, answers, request, rows)

        return await _run_while_connected(work, threads, receive)

    def _written(self, path: str, answers: Answers, request: Any, rows: list[Row]) -> bytes:
        answer = encode(ROUTES[path](answers, request, rows))
        if path != "/explain":  # the page sends it every half-typed text, which would look like drift
            self.metrics.count(rows, request.min_score)
        return answer


async def _run_while_connected(work: Callable[[], bytes], threads: CapacityLimiter, receive: Receive) -> bytes:
    """Run `work` on a thread. If the client disconnects, it leaves the queue, or is cancelled at its next check."""

    async def cancel_on_disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with CancelScope() as scope:
        watcher = asyncio.create_task(cancel_on_disconnect())
        try:
            return await to_thread.run_sync(work, limiter=threads)
        finally:
            watcher.cancel()
    raise _disconnected()


def _disconnected() -> Refusal:
    return Refusal(499, "The client disconnected.")  # nginx's status for this. Only /metrics shows it


async def _body(headers: Headers, receive: Receive) -> bytes:
    chunks, received, promised = [], 0, int(headers.get(b"content-length", 0))
    while promised <= MAX_BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _disconnected()
        chunks.append(message["body"])
        received += len(chunks[-1])
        if received > MAX_BODY_BYTES:
            break
        if not message["more_body"]:
            return b"".join(chunks)
    raise Refusal(413, f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")
