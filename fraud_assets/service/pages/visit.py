"""Holds what every page needs of its request: who asks, what they sent, and how to answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import parse_qs, quote, unquote, urlencode

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from fraud_assets.reports.render import render
from fraud_assets.review.desk import Desk
from fraud_assets.review.team import Seat, analyst_name
from fraud_assets.review.verdicts import by_verdict
from fraud_assets.service.access import NAMED_BY_TOKEN, credentials
from fraud_assets.service.bodies import read_body

COOKIE, YEAR = "analyst", 365 * 86_400
OWN_PATH = r"/(\w[!-~]*|\?[!-~]*)?"
Fields = Mapping[str, list[str]]
PageNumber = Annotated[int, Query(ge=1, le=10**6)]


class NameNeeded(Exception):
    """The analyst is asked for their name, and these fields are then sent again with it."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields


def ask_for_name(request: Request, error: Exception) -> Response:
    assert isinstance(error, NameNeeded)
    page = render("review/name.html", action=request.url.path, fields=error.fields, name="")
    return HTMLResponse(page, 428)


def address(path: str, **query: object) -> str:
    return f"{path}?{urlencode(query)}" if query else path


@dataclass(frozen=True)
class PageVisit:
    request: Request
    form: Fields

    @property
    def desk(self) -> Desk:
        desk: Desk = self.request.app.state.desk
        return desk

    @cached_property
    def signed_in_as(self) -> str:
        """An analyst's own token names them. With the single one, the browser asks for a name."""
        by_token = self.request.scope.get(NAMED_BY_TOKEN)
        return by_token or analyst_name(credentials(self.request.headers)[0])

    @cached_property
    def analyst(self) -> str:
        """This is empty until they have given a name."""
        given = self.field("name").strip() or unquote(self.request.cookies.get(COOKIE, ""))
        return self.signed_in_as or analyst_name(given)

    @property
    def seat(self) -> Seat:
        return self.desk.team.seat(self.analyst)

    @property
    def back(self) -> str:
        """Returns the page to return to, which a form can name only on this site."""
        return self.field("back") if re.fullmatch(OWN_PATH, self.field("back")) else "/"

    def field(self, name: str) -> str:
        return self.form.get(name, [""])[0]

    def named(self, again: Fields) -> str:
        if not self.analyst:
            raise NameNeeded(again)
        return self.analyst

    def page(self, template: str, status: int = 200, **content: Any) -> Response:
        seat, verdicts, url = self.seat, self.desk.verdicts, self.request.url
        zone = self.desk.scorer.snapshot.settings.timezone
        own = verdicts.filter(verdicts["undone_at"].is_null(), analyst=self.analyst)
        last = by_verdict(own.filter(verdict=own["verdict"].max() or 0), verdicts).rows(named=True)
        here = f"{url.path}?{url.query}".removesuffix("?")
        shared = {
            "visit": self,
            "here": here,
            "zone": zone.rpartition("/")[2].replace("_", " "),
            "last": next(iter(last), None),
            "notice": seat.notice,
            "kept_note": seat.notes.pop(here, ""),
        }
        seat.notice = ""
        page = render(f"review/{template}.html", **shared | content)
        return self._keeping_name(HTMLResponse(page, status))

    def go(self, location: str) -> Response:
        """The script that sends a form goes on by itself, so that it can stay if the form fails."""
        status = 204 if "x-stays-on-failure" in self.request.headers else 303
        return self._keeping_name(Response(status_code=status, headers={"Location": location}))

    def _keeping_name(self, response: Response) -> Response:
        if self.field("name") and not self.signed_in_as:
            response.set_cookie(COOKIE, quote(self.analyst), YEAR, httponly=True, samesite="lax")
        return response


async def _visit(request: Request) -> PageVisit:
    return PageVisit(request, parse_qs((await read_body(request)).decode(errors="replace")))


Visit = Annotated[PageVisit, Depends(_visit)]
