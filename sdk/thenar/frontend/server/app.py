"""The ASGI application: the token, the routes, and errors as JSON."""

import hmac
import json
import os
import time
from collections.abc import Mapping

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from thenar.frontend.server.admission import Admission
from thenar.frontend.server.dispatch import Dispatcher
from thenar.frontend.server.forms import params_of_form
from thenar.frontend.server.metrics import Metrics
from thenar.frontend.server.openapi import openapi_document
from thenar.frontend.server.statuses import STATUSES
from thenar.frontend.service import parsing
from thenar.frontend.service.failures import CallError, Code, failure_of
from thenar.frontend.service.methods import METHODS, Method, method_named
from thenar.frontend.service.params import Params

_HEALTH = "/health"
_ERROR_HEADERS = {Code.NO_TOKEN: {"WWW-Authenticate": "Bearer"}, Code.BUSY: {"Retry-After": "1"}}


class Application:
    """Serves a dispatcher's methods to those who have the token."""

    def __init__(self, dispatcher: Dispatcher, token: str) -> None:
        self._dispatcher = dispatcher
        self._token = os.fsencode(token)
        self._admission = Admission()
        self._metrics = Metrics(dispatcher, self._admission)
        routes = [
            Route("/v1/{method}", self._call, methods=["POST"]),
            Route(_HEALTH, self._health),
            Route("/metrics", self._report_metrics),
            Route("/openapi.json", self._describe),
        ]
        self._routes = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
        self._routes.router.redirect_slashes = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Checks the token before any routing, and before any of the body is read."""
        if scope["path"] == _HEALTH or self._has_token(Headers(scope=scope)):
            await self._routes(scope, receive, send)
            return
        refusal = _failed(CallError(Code.NO_TOKEN, "send the header Authorization: Bearer TOKEN"))
        self._metrics.record("unknown", refusal.status_code, 0)
        await refusal(scope, receive, send)

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        is_ours = hmac.compare_digest(token.strip().encode("latin-1"), self._token)
        return scheme.lower() == "bearer" and is_ours

    async def _call(self, request: Request) -> Response:
        name = request.path_params["method"]
        began = time.perf_counter()
        try:
            method = method_named(name)
            declared_bytes = int(request.headers.get("content-length", 0))
            with self._admission.admitted(request.receive, declared_bytes) as receive:
                params = await _params(Request(request.scope, receive), method)
                response = _json(await self._dispatcher.call(method, params))
        except ClientDisconnect:
            response = _failed(CallError(Code.NOT_A_REQUEST, "the body broke off"))
        except Exception as error:
            response = _failed(failure_of(error))
        label = name if name in METHODS else "unknown"
        self._metrics.record(label, response.status_code, time.perf_counter() - began)
        return response

    async def _health(self, request: Request) -> Response:
        return _json({"status": "ok"})

    async def _report_metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _describe(self, request: Request) -> Response:
        return _json(openapi_document())


async def _params(request: Request, method: Method) -> Params:
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return parsing.checked(await params_of_form(request, method.params), method.params)
    body = await request.body()
    return parsing.checked(parsing.parse_json(body) if body else {}, method.params)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    failure = CallError(Code.NO_METHOD, "calls are POST /v1/METHOD; /openapi.json lists them")
    return _json({"error": failure.plain()}, error.status_code, error.headers)


def _failed(error: CallError) -> Response:
    return _json({"error": error.plain()}, STATUSES[error.code], _ERROR_HEADERS.get(error.code))


def _json(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # As ASCII, since a seized disk's names need not be valid Unicode.
    text = json.dumps(body, allow_nan=False, ensure_ascii=True)
    return Response(text, status, headers, media_type="application/json")
