"""Holds what the pages' routes share: forms, the analyst's name, and redirects."""

import getpass
from contextlib import suppress
from typing import Annotated
from urllib.parse import parse_qs, unquote, urlencode

from fastapi import Depends, Request
from fastapi.responses import RedirectResponse

from fraud_assets.service.access import credentials
from fraud_assets.service.bodies import read_body

COOKIE = "analyst"


async def _form(request: Request) -> dict[str, list[str]]:
    return parse_qs((await read_body(request)).decode(errors="replace"))


Form = Annotated[dict[str, list[str]], Depends(_form)]


def analyst_of(request: Request) -> str:
    """Returns the name that the analyst gave, or else that of the user who runs the service."""
    name = credentials(request.headers)[0] or unquote(request.cookies.get(COOKIE, ""))
    with suppress(OSError, KeyError):
        return name or getpass.getuser()
    return "unnamed"


def go(path: str, **query: object) -> RedirectResponse:
    given = {name: value for name, value in query.items() if value is not None}
    return RedirectResponse(f"{path}?{urlencode(given)}" if given else path, 303)
