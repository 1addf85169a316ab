"""Turns an error into an answer: JSON for a program, and a page for a person."""

import logging
import sqlite3
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException

from fraud_assets.base.errors import FraudError, advice_on
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.reports.render import render
from fraud_assets.review.verdicts import Refused

EXPECTED = (HTTPException, RequestValidationError, FraudError)
HEADINGS = {401: "Sign in", 403: "Not allowed", 404: "Not found"}
IN_PLAIN_WORDS = {
    HTTPStatus.NOT_FOUND.phrase: "There is no page at this address.",
    HTTPStatus.METHOD_NOT_ALLOWED.phrase: "This address is not one to open in a browser.",
}


def problem(request: Request, error: Exception) -> Response:
    status, cause, headers = _explained(error)
    if "text/html" in request.headers.get("accept", ""):
        heading, cause = HEADINGS.get(status, "That did not work"), IN_PLAIN_WORDS.get(cause, cause)
        page = render("review/problem.html", heading=heading, cause=cause)
        return HTMLResponse(page, status, headers)
    place = {"field": error.field, "index": error.index} if isinstance(error, BadMessage) else {}
    return JSONResponse({"detail": cause, **place}, status, headers)


def _explained(error: Exception) -> tuple[int, str, Any]:
    """A library's own message or traceback may quote the request, and so is never passed on."""
    match error:
        case HTTPException():
            return error.status_code, error.detail, error.headers
        case RequestValidationError():
            return 422, f"`{error.errors()[0]['loc'][-1]}` is missing, or cannot be read.", None
        case BadMessage() | Refused():
            return 422, str(error), None
        case FraudError():
            return 503, str(error), {"Retry-After": "5"}
        case sqlite3.OperationalError():
            return 503, f"Nothing was recorded. {advice_on(error)}", None
    cause = f"The request failed with {type(error).__name__}. It can be sent again."
    logging.getLogger(__name__).error(cause)
    return 500, cause, None
