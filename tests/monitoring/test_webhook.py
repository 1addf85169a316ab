"""The webhook hears of each event once and in order, however it or the home fails."""

import errno
import json
import socket
import time
from concurrent.futures import ProcessPoolExecutor
from functools import reduce
from multiprocessing import get_context
from operator import getitem

import pytest
from werkzeug.serving import generate_adhoc_ssl_context

from fraud_assets.base.errors import FraudError
from fraud_assets.monitoring import webhook_request
from fraud_assets.monitoring.webhook import Event, notify, resend
from fraud_assets.records import outbox
from fraud_assets.records.home import Home
from fraud_assets.settings import validate
from fraud_assets.settings.chat_services import service_at
from tests.support import free_port


@pytest.fixture
def hooked(home, webhook):
    home.configure(f'webhook_url = "{webhook.url}"')
    return home


def texts(webhook):
    return [event["text"] for event in webhook.heard]


def test_a_plain_url_gets_the_event_as_json(hooked, webhook):
    assert notify(hooked, Event("drift", "*a* @b")) is None
    assert resend(hooked) is None
    assert webhook.heard == [{"event": "drift", "text": "*a* @b", "home": "home"}]


def test_a_home_without_a_webhook_keeps_nothing(home):
    assert notify(home, Event("drift", "text")) is None
    assert list(home.root.iterdir()) == [home.inbox]


def test_a_webhook_that_is_down_is_only_a_note_without_its_address(home):
    home.configure(f'webhook_url = "http://127.0.0.1:{free_port()}/secret"')
    assert notify(home, Event("drift", "text")) == (
        "The webhook was not told (URLError). Events kept to be sent again: 1."
    )


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308, 400, 404, 429, 500])
def test_events_that_were_not_taken_are_sent_again_in_order(hooked, webhook, status):
    webhook.status = status
    assert f"HTTP {status}" in notify(hooked, Event("drift", "first"))
    assert notify(hooked, Event("drift", "second")).endswith("again: 2.")
    webhook.status = 200
    assert notify(hooked, Event("drift", "third")) is None
    assert resend(hooked) is None
    assert texts(webhook) == ["first", "second", "third"]


def test_an_event_that_can_never_be_sent_holds_up_no_other(hooked, webhook):
    webhook.status = 413
    assert "rejected" in notify(hooked, Event("drift", "too long"))
    webhook.status = 200
    outbox.Outbox(hooked).add(b'{"event": "dri')
    assert "damaged" in notify(hooked, Event("drift", "short"))
    assert texts(webhook) == ["short"]


def test_only_the_newest_events_are_kept(hooked, webhook, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_KEPT", 3)
    webhook.status = 503
    for text in "abcde":
        notify(hooked, Event("drift", text))
    webhook.status = 200
    assert resend(hooked) is None
    assert texts(webhook) == ["c", "d", "e"]


def test_processes_that_tell_at_once_are_each_heard_once(hooked, webhook):
    events = [Event("drift", f"{number:02}") for number in range(24)]
    with ProcessPoolExecutor(3, get_context("spawn")) as processes:
        list(processes.map(notify, [Home(hooked.root)] * 24, events))
    assert sorted(texts(webhook)) == [event.text for event in events]


def test_a_full_disk_is_still_told_of(hooked, webhook, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    webhook.status = 503
    notify(hooked, Event("drift", "earlier"))
    monkeypatch.setattr(outbox, "write_whole", write)
    assert "could not be kept" in notify(hooked, Event("run_failed", "lost"))
    webhook.status = 200
    assert notify(hooked, Event("run_failed", "full")) is None
    assert texts(webhook) == ["earlier", "full"]


def test_a_webhook_that_hangs_costs_a_run_one_timeout(home, monkeypatch):
    monkeypatch.setattr(webhook_request, "TIMEOUT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        home.configure(f'webhook_url = "http://127.0.0.1:{silent.getsockname()[1]}/"')
        assert "no answer in 2 seconds" in notify(home, Event("drift", "a"))
        started = time.monotonic()
        assert notify(home, Event("drift", "b")).endswith("again: 2.")
        assert time.monotonic() - started < 2


@pytest.mark.parametrize(
    "typo",
    [
        'webhok_url = "{url}"',
        'webhook_url = "{url}',
        'webhook_url = "htp://127.0.0.1/a"',
        '[model]\nwebhook_url = "{url}"',
    ],
)
def test_the_last_good_url_outlasts_a_typo_in_its_own_line(hooked, webhook, typo):
    resend(hooked)
    hooked.configure(typo.format(url=webhook.url))
    assert notify(hooked, Event("run_failed", "typo")) is None
    assert texts(webhook) == ["typo"]
    copies = {path for path, _ in hooked.holds(webhook.url)} - {hooked.settings_file}
    assert [path.stat().st_mode & 0o777 for path in copies] == [0o600]


def test_a_url_that_was_removed_is_forgotten(hooked, webhook):
    resend(hooked)
    hooked.configure("")
    notify(hooked, Event("drift", "text"))
    assert (webhook.heard, hooked.holds(webhook.url)) == ([], [])


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("https://discord.com/api/webhooks/1234567890/token", "NotifyDiscord"),
        ("https://hooks.slack.com/services/T000/B000/token", "NotifySlack"),
        (
            "https://a.westus.logic.azure.com/workflows/abc/triggers/manual/paths/invoke?sig=token",
            "NotifyWorkflows",
        ),
        ("https://chat.example.com/hooks/token", "NoneType"),
        ("https://example.com/notify/token", "NoneType"),
    ],
)
def test_a_service_is_known_by_the_url_that_it_gives_its_user(url, kind):
    """The URL is only parsed."""
    assert type(service_at(url)).__name__ == kind


@pytest.fixture
def chat(home, webhook, monkeypatch):
    """Makes the receiver on this machine play the named service."""

    def play(name):
        url = {
            "Discord": "discord://1234567890/secret",
            "Slack": "slack://T000/B000/secret",
            "Teams": f"workflows://127.0.0.1:{webhook.server.server_port}/abc/secret?verify=no",
        }[name]
        service = type(service_at(url))
        if name == "Teams":
            tls = generate_adhoc_ssl_context()
            webhook.server.socket = tls.wrap_socket(webhook.server.socket, server_side=True)
        else:
            address = "notify_url" if name == "Discord" else "webhook_url"
            monkeypatch.setattr(service, address, webhook.url)
        home.configure(f'webhook_url = "{url}"')

    return play


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize(
    ("service", "path", "expected"),
    [
        ("Discord", ["content"], "fraud-assets: file refused\r\nhome: \\<@\u200ball\\> \\*a\\*"),
        ("Slack", ["attachments", 0, "text"], "home: &lt;@\u200ball&gt; *a*"),
        (
            "Teams",
            ["attachments", 0, "content", "body", -1, "text"],
            "home: \\<@\u200ball\\> \\*a\\*",
        ),
    ],
)
def test_a_chat_service_gets_its_own_form_and_no_markup_once_it_stops_redirecting(
    home, webhook, chat, service, path, expected
):
    chat(service)
    webhook.status = 302
    assert notify(home, Event("file_refused", "<@all> *a*")).endswith("again: 1.")
    webhook.status = 200
    assert resend(home) is None
    (body,) = webhook.heard
    assert reduce(getitem, path, body) == expected
    assert "github" not in json.dumps(body)


def test_a_long_text_is_cut_to_what_the_service_takes(home, webhook, chat):
    chat("Discord")
    assert notify(home, Event("file_refused", "a_b " * 1_000)) is None
    (body,) = webhook.heard
    assert 1_900 < len(body["content"]) <= 2_000


def test_an_apprise_url_follows_no_redirect_and_is_never_logged(home, webhook, caplog):
    caplog.set_level(1)
    home.configure(f'webhook_url = "{webhook.url.replace("http", "json")}"')
    webhook.status = 302
    assert "secret" not in notify(home, Event("drift", "text"))
    webhook.status = 200
    assert resend(home) is None
    assert [body["message"] for body in webhook.heard] == ["home: text"]
    assert "secret" not in caplog.text


def test_a_url_of_no_known_kind_is_refused_unquoted():
    assert validate({"webhook_url": "mailto://me:secret@example.com"}).webhook_url
    with pytest.raises(FraudError, match="at webhook_url: write an https") as refusal:
        validate({"webhook_url": "htps://example.com/secret"})
    assert "secret" not in str(refusal.value)
