"""Tells the user's webhook, if there is one, what needs to be known before morning."""

import json
from http.client import HTTPException
from typing import Literal, NamedTuple
from urllib.request import Request, urlopen

from fraud_assets.errors import FraudError
from fraud_assets.settings import read_toml
from fraud_assets.storage.home import Home

TIMEOUT_SECONDS = 10


class News(NamedTuple):
    event: Literal["run_failed", "file_refused", "drift", "performance", "promotion"]
    text: str


def tell(home: Home, news: News) -> str | None:
    """Returns what went wrong, if anything did: a webhook never fails a run."""
    try:
        # Not validated, since a wrong setting is one of the failures to tell of.
        url = str(read_toml(home.settings_file).get("webhook_url", ""))
        if url.startswith(("http://", "https://")):
            body = json.dumps({**news._asdict(), "home": home.root.name}).encode()
            request = Request(url, body, {"Content-Type": "application/json"})
            urlopen(request, timeout=TIMEOUT_SECONDS).close()
    except (OSError, HTTPException, ValueError, FraudError) as error:
        # The error's own text may quote the URL, which is a secret.
        return f"The webhook was not told ({getattr(error, 'code', type(error).__name__)})."
    return None
