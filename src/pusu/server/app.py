"""The routes, on Starlette."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from pusu.base.errors import PusuError
from pusu.base.json_values import json_compatible
from pusu.base.translation import LANGUAGES, language, sentences, tr
from pusu.display.html import POLICY
from pusu.server.openapi import openapi
from pusu.server.page import page
from pusu.server.reloading import CurrentModel
from pusu.server.service import MAX_BODY_BYTES, ROW_EXAMPLE, Service, TooLarge
from pusu.stats.arrays import as_count

BODY_SECONDS = 30
WORKERS = 2  # Threads for large requests. Others wait their turn, which bounds the memory in use.
INLINE_BYTES = 8192  # One row up to this size is scored in the event loop: that is quicker than a change of thread.


def application(current: CurrentModel) -> Starlette:
    workers = asyncio.Semaphore(WORKERS)

    async def in_thread(work: Callable[..., Response], *arguments: Any) -> Response:
        async with workers:
            return await asyncio.to_thread(work, current.service, *arguments)

    async def predict(request: Request) -> Response:
        body = await _body(request)
        if len(body) <= INLINE_BYTES and body.startswith(b"{"):
            return _predict(current.service, body)
        return await in_thread(_predict, body)

    async def explain(request: Request) -> Response:
        return await in_thread(_explain, await _body(request), request.query_params.get("tag"))

    async def form(request: Request) -> Response:
        body = await _body(request) if request.method == "POST" else None
        return await in_thread(_page, body, request.query_params.get("lang"))

    async def schema(request: Request) -> Response:
        return await in_thread(lambda service: _json(openapi(service)))

    async def health(request: Request) -> Response:
        service = current.service
        classifier = service.classifier
        label, rows = classifier.spec.label, as_count(classifier.counts.sizes.sum())
        model = {"label": label, "classes": service.labels, "rows": rows, "loaded": service.loaded}
        limits = {"body_bytes": MAX_BODY_BYTES, "rows": service.max_rows}
        return _json({"status": "ok", "reload_failed": current.reload_failed, "model": model, "limits": limits})

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/explain", explain, methods=["POST"]),
        Route("/health", health),
        Route("/openapi.json", schema),
        Route("/", form, methods=["GET", "POST"]),
    ]
    handlers = dict.fromkeys([HTTPException, PusuError, ClientDisconnect, Exception], _error)
    return Starlette(routes=routes, exception_handlers=handlers)


def _predict(service: Service, body: bytes) -> Response:
    rows = _parsed(body)
    return _json(service.predict(rows) if isinstance(rows, list) else service.predict([rows])[0])


def _explain(service: Service, body: bytes, tag: str | None) -> Response:
    if isinstance(row := _parsed(body), list):
        raise PusuError(tr("/explain takes one row, as an object, and not a list."))
    explanation, warnings = service.explain(row, tag)
    return _json(json_compatible(explanation) | ({"warnings": warnings} if warnings else {}))


def _page(service: Service, form: bytes | None, lang: str | None) -> Response:
    with language(lang if lang in LANGUAGES else None):
        html, status = page(service, form)
    headers = {"Content-Security-Policy": f"{POLICY}; form-action 'self'; frame-ancestors 'none'"}
    return Response(html.encode(errors="replace"), status, headers, "text/html")


async def _body(request: Request) -> bytes:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(BODY_SECONDS):
            if declared <= MAX_BODY_BYTES:
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        break
    except TimeoutError:
        raise HTTPException(408, tr("the body took more than {seconds} s to arrive.", seconds=BODY_SECONDS)) from None
    if max(declared, len(body)) > MAX_BODY_BYTES:
        raise TooLarge(
            tr("the body is over the limit of {limit:,} bytes. Send the rows in parts.", limit=MAX_BODY_BYTES)
        )
    return bytes(body)


def _parsed(body: bytes) -> Any:
    try:
        value = json.loads(body)
        if b"\\u" in body or b"\xed" in body:  # Half of a surrogate pair is JSON, but no text.
            json.dumps(value, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        message = tr("the body is not JSON in UTF-8: {error}. Send {example}.", error=error, example=ROW_EXAMPLE)
        raise HTTPException(400, message) from None
    return value


def _json(value: object, status: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(value, ensure_ascii=False, allow_nan=False), status, headers, "application/json")


async def _error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = error.detail
        if error.status_code in (404, 405):
            message = sentences(f"{message}.", tr("POST to /predict or /explain, or GET /, /health or /openapi.json."))
        return _json({"error": message}, error.status_code, error.headers)
    if isinstance(error, PusuError):
        return _json({"error": str(error)}, 413 if isinstance(error, TooLarge) else 422)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    return _json({"error": tr("the server failed. Its log has the cause.")}, 500)
