"""Puts the service together, and runs it."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Callable
from threading import Thread

import uvicorn
from fastapi import FastAPI
from filelock import FileLock, Timeout

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.records.access_tokens import AccessTokens
from fraud_assets.records.home import Home
from fraud_assets.review.desk import Desk
from fraud_assets.service.access import Doorkeeper, Guard, is_loopback
from fraud_assets.service.api import api_routes
from fraud_assets.service.pages import investigations, lookups, policy, queue, reports, verdicts
from fraud_assets.service.pages.visit import NameNeeded, ask_for_name
from fraud_assets.service.problems import EXPECTED, problem
from fraud_assets.service.specification import specification
from fraud_assets.service.watching import (
    follow_warehouse,
    report_attacks,
    report_policy,
    who_decides,
)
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
    app.state.desk, app.state.doorkeeper = Desk(scorer), Doorkeeper(scorer.home, token)
    app.include_router(api_routes(scorer))
    for pages in (queue, verdicts, lookups, investigations, policy, reports):
        app.include_router(pages.router, include_in_schema=False)
    app.add_middleware(Guard, doorkeeper=app.state.doorkeeper)
    for kind in EXPECTED:
        app.add_exception_handler(kind, problem)
    app.add_exception_handler(NameNeeded, ask_for_name)
    # It is built on each call, since the home's columns can change.
    app.openapi = lambda: specification(app, scorer.snapshot.reader)  # type: ignore[method-assign]
    return app


def serve(home: Home, host: str, port: int, token: str | None, tell: Callable[[str], None]) -> None:
    if not (token or AccessTokens(home).holders() or is_loopback(host)):
        raise FraudError(
            f"Other machines could reach {host}, so it needs a token. Run `fraud tokens add NAME`, "
            "set FRAUD_SERVICE_TOKEN, or leave out --host."
        )
    if token and len(token) < MIN_TOKEN_LENGTH:
        raise FraudError(f"The token is too short. Give it {MIN_TOKEN_LENGTH} characters or more.")
    if not newest_name(home):
        raise FraudError(NOTHING_LOADED)
    try:
        # Two services would each miss what the other has just been sent.
        with FileLock(home.root / ".serve.lock", timeout=0):
            scorer = Scorer(upgraded(home, tell))
            app, listener = create_app(scorer, token), _listen(host, port)
            address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            tell(f"{who_decides(scorer)} scores at {address}/score. Review alerts at {address}/")
            for watch in (follow_warehouse, report_policy):
                Thread(target=watch, args=(scorer, tell), daemon=True).start()
            Thread(target=report_attacks, args=(app.state.desk, tell), daemon=True).start()
            _run(app, listener)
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
