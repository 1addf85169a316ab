"""Finds the service that a webhook's URL belongs to, among those that Apprise knows."""

import logging
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apprise import NotifyBase

PLAIN_SCHEMES = ("http://", "https://")


def service_at(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset

    # Apprise's log messages quote the URL, which is a secret.
    logging.getLogger("apprise").disabled = True
    # Without the two empty image URLs, each message would fetch Apprise's logo from the web.
    asset = AppriseAsset(
        app_id="fraud-assets",
        app_desc="fraud-assets",
        async_mode=False,
        http_redirects=False,
        interpret_emojis=False,
        image_url_mask="",
        image_url_logo="",
    )
    return Apprise.instantiate(url, asset=asset)
