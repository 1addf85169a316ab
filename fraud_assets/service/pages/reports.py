"""Defines the routes of the pages that runs draw, and of the page about the API."""

import re

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from markupsafe import Markup

from fraud_assets.service.bodies import MAX_BYTES
from fraud_assets.service.examples import examples
from fraud_assets.service.pages.visit import Visit
from fraud_assets.warehouse.generations import PAGES

PARTS = re.compile(r"<h1>(.*?)</h1>\s*<p>(.*?)</p>.*?<main>(.*)</main>", re.DOTALL)
router = APIRouter()


@router.get("/reports")
def show_overview(visit: Visit) -> Response:
    return visit.go("/reports/index.html")


@router.get("/reports/{name}")
def show_report(visit: Visit, name: str) -> Response:
    """Puts a page that also opens offline into the site's own frame."""
    if name not in PAGES:
        raise HTTPException(404)
    if not (path := visit.desk.scorer.home.pages / name).exists():
        raise HTTPException(404, "No run has made this yet. `fraud run` does.")
    if not (parts := path.suffix == ".html" and PARTS.search(path.read_text(encoding="utf-8"))):
        return FileResponse(path, filename=name)
    heading, subtitle, body = map(Markup, parts.groups())
    return visit.page("report", heading=heading, subtitle=subtitle, body=body)


@router.get("/docs")
def show_api(visit: Visit) -> Response:
    request = visit.request
    needs_token = request.app.state.doorkeeper.is_shut
    commands = examples(visit.desk, str(request.base_url), needs_token=needs_token)
    shown = {"spec": request.app.openapi(), "max_bytes": MAX_BYTES, "needs_token": needs_token}
    return visit.page("api", examples=commands, **shown)
