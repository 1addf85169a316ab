"""Checks the token, the host and the origin of every request before it reaches a route."""

import base64
import hmac
import logging
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OPEN_PATHS = ("/health",)
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return host == "localhost"


def credentials(headers: Headers) -> tuple[str, str]:
    """Returns the name and the token. A browser gives both, and a program only the token."""
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            name, _, token = base64.b64decode(given).decode().partition(":")
            return name, token
    return "", given if scheme.lower() == "bearer" else ""


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, receive, send_guarded)
        except Exception as error:
            # A library's message or traceback may quote the request.
            cause = f"The request failed with {type(error).__name__}. It can be sent again."
            logging.getLogger(__name__).error(cause)
            await JSONResponse({"detail": cause}, 500)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self.token:
            # Another site's name can be made to point at this machine.
            if not is_loopback(_address(f"//{host}")[0]):
                return JSONResponse({"detail": "Use localhost, or serve with a token."}, 403)
        elif scope["path"] not in OPEN_PATHS:
            given = credentials(headers)[1]
            if not hmac.compare_digest(given.encode(), self.token.encode()):
                challenge = {"WWW-Authenticate": 'Basic realm="Your name, and the token"'}
                return JSONResponse({"detail": "The token is missing or wrong."}, 401, challenge)
        if scope["method"] not in ("GET", "HEAD"):
            site, origin = headers.get("sec-fetch-site"), headers.get("origin")
            is_foreign = site != "same-origin" if site else origin and _address(origin)[1] != host
            if is_foreign:
                return JSONResponse({"detail": "Other websites may not post here."}, 403)
        return None


def _address(url: str) -> tuple[str | None, str | None]:
    """Returns a URL's host, and its host with the port."""
    with suppress(ValueError):
        return urlsplit(url).hostname, urlsplit(url).netloc
    return None, None
