"""The way of a POST request: its key, its body, the model, the answer.

This is plain ASGI, because Starlette's layers around a request take several times as long as the model does.
"""

import hmac
from collections.abc import Callable
from time import perf_counter
from typing import Any, get_type_hints

from anyio import CapacityLimiter, to_thread
from msgspec.json import encode
from starlette.types import Receive, Scope, Send

from hf_textclf.errors import UserError
from hf_textclf.serving.answers import Answers
from hf_textclf.serving.batching import Batcher
from hf_textclf.serving.metrics import Metrics
from hf_textclf.serving.protocol import MAX_BODY_BYTES, MAX_WAITING, Refusal, parse

Headers = dict[bytes, bytes]

# A small request is answered in less time than handing it to a thread would take. The others must not hold up the
# event loop, and the largest have a queue of their own.
SMALL_BYTES, SMALL_TEXTS = 2048, 4
LARGE_BYTES = 65_536


class Posts:
    def __init__(self, answers: Answers, api_key: str | None) -> None:
        self.answers = answers
        self.routes: dict[str, Callable[[Any, Any], Any]] = {
            "/": answers.inference,
            "/predict": answers.predict,
            "/explain": answers.explain,
        }
        self.metrics = Metrics()
        self._request_types = {path: get_type_hints(answer)["request"] for path, answer in self.routes.items()}
        self._authorization = api_key and f"Bearer {api_key}".encode()
        self._score_together = Batcher(self._score)
        self._threads = {"medium": CapacityLimiter(4), "large": CapacityLimiter(1)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, headers = perf_counter(), 500, dict(scope["headers"])
        try:
            self.check_key(headers)
            answer = await self._answer(scope["path"], await _body(headers, receive))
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

    async def _answer(self, path: str, body: bytes) -> bytes:
        answer, request = self.routes[path], parse(body, self._request_types[path])
        texts = request.texts()
        self.answers.check(texts)
        if len(body) <= SMALL_BYTES and len(texts) <= SMALL_TEXTS and path != "/explain":
            return encode(answer(request, await self._score_together(texts)))
        large = len(body) > (SMALL_BYTES if path == "/explain" else LARGE_BYTES)  # explaining reads a text many times
        threads = self._threads["large" if large else "medium"]
        if threads.statistics().tasks_waiting >= MAX_WAITING:
            raise Refusal(429, "Too many large requests are waiting. Send this one again later.")
        return await to_thread.run_sync(lambda: encode(answer(request, self._score(texts))), limiter=threads)

    def _score(self, texts: list[Any]) -> list[Any]:
        self.metrics.texts.inc(len(texts))
        return self.answers.score(texts)


async def _body(headers: Headers, receive: Receive) -> bytes:
    chunks, received, promised = [], 0, int(headers.get(b"content-length", 0))
    while promised <= MAX_BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "The client hung up.")
        chunks.append(message["body"])
        received += len(chunks[-1])
        if received > MAX_BODY_BYTES:
            break
        if not message["more_body"]:
            return b"".join(chunks)
    raise Refusal(413, f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")
