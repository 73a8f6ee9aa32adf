"""The web application: its routes and its pages."""

import base64
import hashlib
import re
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hf_textclf.serving.hosts import HostGuard
from hf_textclf.serving.openapi import description
from hf_textclf.serving.posts import ROUTES, Posts
from hf_textclf.serving.protocol import Refusal
from hf_textclf.serving.slot import Slot

Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(slot: Slot, api_key: str | None = None, hosts: HostGuard | None = None) -> ASGIApp:
    """The ASGI application. By default it answers only as a server on loopback should."""
    posts, guard = Posts(slot, api_key), hosts or HostGuard()

    async def info(request: Request) -> Response:
        """The model's labels and checksum, and the server's limits."""
        posts.check_key(dict(request.headers.raw))
        return _json(slot.current().info())

    async def health(request: Request) -> Response:
        """An empty answer, once the model is ready. It needs no key."""
        return Response()

    async def metrics(request: Request) -> Response:
        """Counts and timings, for Prometheus."""
        posts.check_key(dict(request.headers.raw))
        answers = slot.current()
        labels = [] if answers.problem_type == "regression" else answers.labels.tolist()
        return Response(posts.metrics.page(labels), media_type=CONTENT_TYPE_LATEST)

    async def openapi(request: Request) -> Response:
        return _json(description(ROUTES, gets, slot.current().text_pairs))

    gets = {"/info": info, "/health": health, "/metrics": metrics}
    pages = {"/": _page("try.html"), "/docs": _page("docs.html"), "/openapi.json": openapi}
    routes = [Route(path, endpoint) for path, endpoint in (gets | pages).items()]
    routes += [Route(path, posts, methods=["POST"]) for path in ROUTES]
    routed = Starlette(routes=routes, exception_handlers={Refusal: _refuse, 404: _no_route, 405: _no_route})

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := guard.refusal(dict(scope.get("headers", ()))):
            await _json(refusal.answer, refusal.status)(scope, receive, send)
        elif scope.get("method") == "POST" and scope["path"] in ROUTES:
            await posts(scope, receive, send)
        else:
            await routed(scope, receive, send)

    if not guard.cors_origins:
        return app
    return CORSMiddleware(app, guard.cors_origins, allow_methods=["GET", "POST"], allow_headers=["*"])


async def _refuse(request: Request, refusal: Any) -> Response:
    return _json(refusal.answer, refusal.status)


async def _no_route(request: Request, error: Any) -> Response:
    return _json(Refusal(error.status_code, f"{error.detail}. See /docs.").answer, error.status_code, error.headers)


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def _page(name: str) -> Endpoint:
    """An endpoint for a page. Its policy lets the browser run only the page's script, and call only this server."""
    folder = files(__package__)
    page = folder.joinpath(name).read_text("utf-8").replace("/* style.css */", folder.joinpath("style.css").read_text())
    (script,) = re.findall(r"<script>(.*)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; connect-src 'self'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    response = HTMLResponse(page, headers={"Content-Security-Policy": policy})

    async def respond(request: Request) -> Response:
        return response

    return respond
