"""Puts the service together, and runs it."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Callable
from importlib.metadata import version
from threading import Thread
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse, JSONResponse
from filelock import FileLock, Timeout

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.scorer import Scorer, Unavailable
from fraud_assets.ingest.messages import ANSWER, BadMessage, MessageReader
from fraud_assets.records.home import Home
from fraud_assets.reports.render import render
from fraud_assets.service.access import Guard, is_loopback
from fraud_assets.service.api import api_routes, problem
from fraud_assets.service.bodies import MAX_BYTES, MAX_TRANSACTIONS
from fraud_assets.service.pages import page_routes
from fraud_assets.service.policy_pages import policy_routes
from fraud_assets.service.watching import follow_warehouse, report_policy, who_decides
from fraud_assets.upgrades import upgraded
from fraud_assets.warehouse.generations import newest_name
from fraud_assets.warehouse.tables import NOTHING_LOADED

MIN_TOKEN_LENGTH = 16
SHUTDOWN_SECONDS = 5
"""After SIGTERM, requests get this long to end. A stalled client would otherwise get for ever."""
SWITCH_SECONDS = 0.0002


def create_app(scorer: Scorer, token: str | None) -> FastAPI:
    # FastAPI's own pages of docs load their scripts from a CDN.
    app = FastAPI(title="fraud-assets", docs_url=None, redoc_url=None)
    app.include_router(api_routes(scorer))
    app.include_router(page_routes(scorer), include_in_schema=False)
    app.include_router(policy_routes(scorer), include_in_schema=False)
    app.add_middleware(Guard, token=token)
    for kind in (BadMessage, Unavailable):
        app.add_exception_handler(kind, problem)

    @app.exception_handler(RequestValidationError)
    def unreadable(_: Request, error: RequestValidationError) -> JSONResponse:
        """Names the unreadable field. FastAPI's own answer would quote its value."""
        return JSONResponse({"detail": f"{error.errors()[0]['loc'][-1]} cannot be read."}, 422)

    def openapi() -> dict[str, Any]:
        """Builds the specification on each call, since the home's columns can change."""
        spec = get_openapi(title=app.title, version=version("fraud-assets"), routes=app.routes)
        content = {"application/json": {"schema": _request_schema(scorer.snapshot.reader)}}
        spec["paths"]["/score"]["post"]["requestBody"] = {"required": True, "content": content}
        content = {"application/json": {"schema": _outcome_schema(scorer.snapshot.reader)}}
        spec["paths"]["/outcomes"]["post"]["requestBody"] = {"required": True, "content": content}
        return spec

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return HTMLResponse(render("review/api.html", spec=openapi(), max_bytes=MAX_BYTES))

    app.openapi = openapi  # type: ignore[method-assign]
    return app


def _request_schema(reader: MessageReader) -> dict[str, Any]:
    mapping = reader.layout.settings.transactions
    about = {name: ours for ours, names in mapping.columns.items() for name in names}
    fields = {name: f"Read as `{about.get(name, 'extra')}`." for name in reader.fields}
    if not reader.has_ids:
        fields["transaction_id"] = "Optional. Without it, an identical request is a retry."
    return _array_of(fields, [one for one in reader.fields if one not in reader.optional_fields])


def _outcome_schema(reader: MessageReader) -> dict[str, Any]:
    headers = reader.layout.settings.transactions.columns.get("response", [])
    fields = {"transaction_id": "As in the answer."} | dict.fromkeys(
        headers[:1], "Read as `response`."
    )
    fields[ANSWER] = "The cardholder's answer to a challenge: `confirmed` or `denied`."
    return _array_of(fields, ["transaction_id"])


def _array_of(fields: dict[str, str], required: list[str]) -> dict[str, Any]:
    plain = ["string", "number", "boolean", "null"]
    properties = {name: {"type": plain, "description": text} for name, text in fields.items()}
    item = {"type": "object", "properties": properties, "required": required}
    return {"type": "array", "maxItems": MAX_TRANSACTIONS, "items": item}


def serve(home: Home, host: str, port: int, token: str | None, tell: Callable[[str], None]) -> None:
    if not token and not is_loopback(host):
        raise FraudError(
            f"Other machines could reach {host}, so it needs a token. Set FRAUD_SERVICE_TOKEN, "
            "or leave out --host."
        )
    if token and len(token) < MIN_TOKEN_LENGTH:
        raise FraudError(f"The token is too short. Give it {MIN_TOKEN_LENGTH} characters or more.")
    if not newest_name(home):
        raise FraudError(NOTHING_LOADED)
    try:
        # Two services would each miss what the other has just been sent.
        with FileLock(home.root / ".serve.lock", timeout=0):
            scorer = Scorer(upgraded(home, tell))
            listener = _listen(host, port)
            address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            tell(f"{who_decides(scorer)} scores at {address}/score. Review alerts at {address}/")
            for watch in (follow_warehouse, report_policy):
                Thread(target=watch, args=(scorer, tell), daemon=True).start()
            _run(create_app(scorer, token), listener)
    except Timeout:
        raise FraudError("This home is already being served. Stop that service first.") from None


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        raise FraudError(f"{error.strerror}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(app: FastAPI, listener: socket.socket) -> None:
    # A search of all the libraries for garbage would stall a request for a tenth of a second.
    gc.freeze()
    # A request lets go of Python's lock often, and must get it back soon from a page or a reload.
    sys.setswitchinterval(SWITCH_SECONDS)
    # An access log would hold whatever is typed into an address.
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level=logging.ERROR,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
    uvicorn.Server(config).run([listener])


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Uvicorn says how many stalled requests it ends at a shutdown. Their traces add nothing."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)
