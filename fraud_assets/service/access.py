"""Checks the token, the host and the origin of every request before it reaches a route."""

import base64
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fraud_assets.records.access_tokens import AccessTokens, Holder, Role, hash_of
from fraud_assets.records.durable import file_state
from fraud_assets.records.home import Home
from fraud_assets.service.problems import problem

OPEN_PATHS = ("/health",)
ROLES: dict[str, tuple[Role, ...]] = {
    **dict.fromkeys(("/score", "/outcomes", "/drill"), ("scoring",)),
    **dict.fromkeys(("/drill/score", "/drill/outcomes"), ("scoring", "analyst")),
    "/metrics": ("metrics",),
}
"""Any other path is a page, for analysts. The single token opens all."""
NAMED_BY_TOKEN = "analyst"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; img-src data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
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


class Doorkeeper:
    """A service that began without tokens stays so, or a first one would stop the scoring."""

    def __init__(self, home: Home, single_token: str | None) -> None:
        self._tokens, self._single = AccessTokens(home), single_token and hash_of(single_token)
        self._state, self._holders = "", self._tokens.holders()
        self.is_shut = bool(single_token) or self._tokens.path.exists()

    def _holder_of(self, token_hash: str) -> Holder | None:
        path = self._tokens.path
        if (state := file_state(path) if path.exists() else "") != self._state:
            self._holders, self._state = self._tokens.holders(), state
        return self._holders.get(token_hash)

    def admit(self, scope: Scope, token: str) -> None:
        """Raises unless the token opens this path, and notes the analyst whom it names."""
        # Only hashes are compared, so the time taken tells nothing of a token.
        if (given := hash_of(token)) == self._single:
            return
        if not (holder := self._holder_of(given)):
            challenge = {"WWW-Authenticate": 'Basic realm="Your name, and your token"'}
            raise HTTPException(
                401, "The token is missing or wrong. In a browser, it is the password.", challenge
            )
        if holder.role not in ROLES.get(scope["path"], ("analyst",)):
            raise HTTPException(403, f"A token of the role {holder.role} does not open this.")
        scope[NAMED_BY_TOKEN] = holder.name


class Guard:
    def __init__(self, app: ASGIApp, doorkeeper: Doorkeeper) -> None:
        self.app, self.doorkeeper = app, doorkeeper

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            self._check(scope)
            await self.app(scope, receive, send_guarded)
        except Exception as error:
            await problem(Request(scope), error)(scope, receive, send_guarded)

    def _check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self.doorkeeper.is_shut:
            # Another site's name can be made to point at this machine.
            if not is_loopback(_address(f"//{host}")[0]):
                raise HTTPException(403, "Use localhost, or serve with a token.")
        elif scope["path"] not in OPEN_PATHS:
            self.doorkeeper.admit(scope, credentials(headers)[1])
        if scope["method"] not in ("GET", "HEAD"):
            site, origin = headers.get("sec-fetch-site"), headers.get("origin")
            is_foreign = site != "same-origin" if site else origin and _address(origin)[1] != host
            if is_foreign:
                raise HTTPException(403, "Other websites may not post here.")


def _address(url: str) -> tuple[str | None, str | None]:
    """Returns a URL's host, and its host with the port."""
    with suppress(ValueError):
        return urlsplit(url).hostname, urlsplit(url).netloc
    return None, None
