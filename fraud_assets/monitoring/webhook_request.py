"""Sends one event to the webhook's URL: in its service's own form, or else as plain JSON."""

import json
import logging
from concurrent.futures import Future
from http import HTTPStatus
from threading import Thread
from typing import TYPE_CHECKING
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from fraud_assets.settings.chat_services import service_at

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 10
# These draw Markdown in what Apprise takes for plain text, and so does not escape.
ALWAYS_MARKDOWN = {"Discord", "Fluxer", "Guilded", "Mattermost", "Zulip"}
ZERO_WIDTH_SPACE = "\u200b"
# These answers blame the event itself, which would fail again and hold up all later ones.
REJECTIONS = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


class NotSent(Exception):
    """An event was not sent. The message never copies another error's, which may quote the URL."""


class Rejected(NotSent):
    """The receiver works, but will never take this event."""


class NoAnswer(NotSent):
    """The receiver did not answer within the timeout."""


def post(url: str, event: str, text: str, home: str) -> None:
    # A socket's timeout bounds neither a name's look-up nor an answer that trickles.
    sent: Future[None] = Future()

    def send() -> None:
        try:
            if (service := service_at(url)) is None:
                _post_json(url, {"event": event, "text": text, "home": home})
            else:
                _notify(service, event, f"{home}: {text}")
        except NotSent as error:
            sent.set_exception(error)
        except Exception as error:
            sent.set_exception(NotSent(type(error).__name__))
        else:
            sent.set_result(None)

    Thread(target=send, daemon=True).start()
    try:
        sent.result(TIMEOUT_SECONDS)
    except TimeoutError:
        raise NoAnswer(f"no answer in {TIMEOUT_SECONDS} seconds") from None


def _notify(service: "NotifyBase", event: str, text: str) -> None:
    from apprise import Apprise, NotifyFormat, OverflowMode
    from apprise.conversion import text_to_markdown

    # Apprise's HTTP library logs the path of each request.
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)
    # A file may be named @everyone.
    text = text.replace("@", f"@{ZERO_WIDTH_SPACE}")
    if str(service.service_name) in ALWAYS_MARKDOWN:
        text = text_to_markdown(text)
    # The service would refuse too long a text for ever.
    service.overflow_mode = OverflowMode.TRUNCATE
    title = f"fraud-assets: {event.replace('_', ' ')}"
    if not Apprise(service).notify(text, title, body_format=NotifyFormat.TEXT):
        raise NotSent(f"{service.service_name} could not be reached, or refused it")


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST becomes a GET without the event, whose success would mean nothing."""

    def redirect_request(self, *_: object) -> None:
        return None


def _post_json(url: str, body: dict[str, str]) -> None:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        build_opener(_NoRedirects).open(request, timeout=2 * TIMEOUT_SECONDS).close()
    except HTTPError as answer:
        answer.close()
        hint = ", a redirect: set `webhook_url` to where it leads" if answer.code < 400 else ""
        kind = Rejected if answer.code in REJECTIONS else NotSent
        raise kind(f"HTTP {answer.code}{hint}") from None
