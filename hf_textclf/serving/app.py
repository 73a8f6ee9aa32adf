"""The web application: its routes, the API key, the limit on a body, and which requests leave the event loop."""

import base64
import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable
from importlib.resources import files
from time import perf_counter
from typing import Any, get_type_hints

import msgspec
from anyio import CapacityLimiter, to_thread
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from hf_textclf.errors import UserError
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.serving.answers import MAX_WAITING, Answers
from hf_textclf.serving.metrics import Metrics
from hf_textclf.serving.openapi import description
from hf_textclf.serving.protocol import MAX_BODY_BYTES, Refusal, parse

Endpoint = Callable[[Request], Awaitable[Response]]

# A small request is answered in less time than handing it to a thread would take. The others must not hold up the
# event loop, and the largest have a queue of their own.
SMALL_BYTES, SMALL_TEXTS = 2048, 4
LARGE_BYTES = 65_536


def create_app(predictor: Predictor, name: str, api_key: str | None = None) -> Starlette:
    answers, door = Answers(predictor, name), _Door(api_key)
    posts: dict[str, Any] = {"/": answers.inference, "/predict": answers.predict, "/explain": answers.explain}

    async def info(request: Request) -> Response:
        """The model's labels and the server's limits."""
        door.check_key(request)
        return _json(answers.info())

    async def health(request: Request) -> Response:
        """An empty answer, once the model is ready. It needs no key."""
        return Response()

    async def metrics(request: Request) -> Response:
        """Counts and timings, for Prometheus."""
        door.check_key(request)
        return Response(door.metrics.page(), media_type=CONTENT_TYPE_LATEST)

    gets = {"/info": info, "/health": health, "/metrics": metrics}
    openapi = _constant(_json(description(posts, gets)))
    pages = {"/": _page("try.html"), "/docs": _page("docs.html"), "/openapi.json": openapi}
    routes = [Route(path, door.endpoint(path, answer), methods=["POST"]) for path, answer in posts.items()]
    routes += [Route(path, endpoint) for path, endpoint in (gets | pages).items()]
    return Starlette(routes=routes, exception_handlers={Refusal: _refuse, 404: _no_route, 405: _no_route})


class _Door:
    """What happens to a request before and after it is answered."""

    def __init__(self, api_key: str | None) -> None:
        self.authorization = api_key and f"Bearer {api_key}".encode()
        self.metrics = Metrics()
        self.threads = {"medium": CapacityLimiter(4), "large": CapacityLimiter(1)}

    def endpoint(self, path: str, answer: Callable[[Any, Any], Any]) -> Endpoint:
        kind = get_type_hints(answer)["request"]

        async def respond(request: Request) -> Response:
            started, status = perf_counter(), 500
            try:
                self.check_key(request)
                body = await _body(request)
                parsed = parse(body, kind)
                texts = parsed.texts()
                if len(body) <= SMALL_BYTES and len(texts) <= SMALL_TEXTS and path != "/explain":
                    response = _json(answer(parsed, texts))
                else:
                    response = await self._in_a_thread(lambda: _json(answer(parsed, texts)), len(body))
                self.metrics.texts.inc(len(texts))
                status = 200
            except (Refusal, UserError) as error:
                response = await _refuse(request, error)
                status = response.status_code
            finally:
                self.metrics.seconds(path, status).observe(perf_counter() - started)
            return response

        return respond

    def check_key(self, request: Request) -> None:
        if self.authorization:
            given = request.headers.get("authorization", "").encode("latin-1")
            if not hmac.compare_digest(given, self.authorization):
                raise Refusal(401, "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.")

    async def _in_a_thread(self, work: Callable[[], Response], size: int) -> Response:
        threads = self.threads["large" if size > LARGE_BYTES else "medium"]
        if threads.statistics().tasks_waiting >= MAX_WAITING:
            raise Refusal(429, "Too many large requests are waiting. Send this one again later.")
        return await to_thread.run_sync(work, limiter=threads)


async def _body(request: Request) -> bytes:
    body, promised = bytearray(), int(request.headers.get("content-length", 0))
    try:
        if promised <= MAX_BODY_BYTES:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    break
            else:
                return bytes(body)
    except ClientDisconnect:
        raise Refusal(400, "The client hung up.") from None
    raise Refusal(413, f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")


async def _refuse(request: Request, error: Exception) -> Response:
    refusal = error if isinstance(error, Refusal) else Refusal(422, str(error))
    return _json(refusal.answer, refusal.status, {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None)


async def _no_route(request: Request, error: Any) -> Response:
    return _json(Refusal(error.status_code, f"{error.detail}. See /docs.").answer, error.status_code, error.headers)


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def _page(name: str) -> Endpoint:
    """The browser may run the page's own script and no other, and may talk to this server only."""
    folder = files(__package__)
    page = folder.joinpath(name).read_text("utf-8").replace("/* style.css */", folder.joinpath("style.css").read_text())
    (script,) = re.findall(r"<script>(.*)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; connect-src 'self'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return _constant(HTMLResponse(page, headers={"Content-Security-Policy": policy}))


def _constant(response: Response) -> Endpoint:
    async def respond(request: Request) -> Response:
        return response

    return respond
