"""The server's OpenAPI description, from the types and docstrings of its answers."""

from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

import msgspec

from hf_textclf.serving import protocol
from hf_textclf.serving.answers import VERSION
from hf_textclf.serving.protocol import Explained, Piece, Score

_ERRORS = {
    "400": "The body is not JSON in UTF-8",
    "401": "The API key is missing or wrong",
    "403": "The Host or Origin header names a foreign site",
    "413": f"More than {protocol.MAX_BODY_BYTES:,} bytes or {protocol.MAX_TEXTS:,} texts, or a text that is too long",
    "422": "A field is missing, or has the wrong type",
    "429": "Too many large requests are waiting",
}
_OPEN_TO_ALL = ("/health",)

# The labels are made up, since the description is given without the API key.
_SCORES = [Score("damage", 0.97), Score("delivery", 0.02), Score("billing", 0.01)]
_ANSWERS = {
    "/": [_SCORES[:2]],
    "/predict": _SCORES,
    "/explain": Explained("damage", _SCORES, [Piece("Arrived", -0.3), Piece(" ", 0), Piece("broken", 4.1)], []),
    "/info": {"model_id": "my-model", "weights_checksum": "5d2c0a9e7b41f386", "problem_type": "single"},
    "/health": "",
    "/metrics": 'hf_textclf_texts_total 20.0\nhf_textclf_labels_total{label="damage"} 12.0',
}

Routes = Mapping[str, Callable[..., Any]]


def description(posts: Routes, gets: Routes, text_pairs: bool) -> dict[str, Any]:
    inputs = {"text": "Arrived broken", "text_pair": "It was damaged"} if text_pairs else "Arrived broken"
    schemas: dict[str, Any] = {}

    def content(kind: Any, **example: Any) -> dict[str, Any]:
        (schema,), named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        schemas.update(named)
        return {"content": {"text/plain" if kind is str else "application/json": {"schema": schema, **example}}}

    def operation(path: str, answer: Callable[..., Any], kind: Any) -> dict[str, Any]:
        found = {"description": "The answer"} | content(kind, example=_ANSWERS[path])
        security: dict[str, Any] = {"security": []} if path in _OPEN_TO_ALL else {}
        return {"summary": answer.__doc__, "responses": {"200": found}, **security}

    def post(path: str, answer: Callable[..., Any]) -> dict[str, Any]:
        types = get_type_hints(answer)
        body = {"inputs": inputs} | ({"parameters": {"top_k": 2}} if path == "/" else {})
        described = operation(path, answer, types["return"])
        for status, text in _ERRORS.items():
            described["responses"][status] = {"description": text} | content(protocol.Error)
        return described | {"requestBody": {"required": True} | content(types["request"], example=body)}

    paths = {path: {"post": post(path, answer)} for path, answer in posts.items()}
    paths |= {path: {"get": operation(path, answer, type(_ANSWERS[path]))} for path, answer in gets.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "hf-textclf", "version": VERSION},
        "paths": paths,
        "security": [{}, {"api_key": []}],
        "components": {"schemas": schemas, "securitySchemes": {"api_key": {"type": "http", "scheme": "bearer"}}},
    }
