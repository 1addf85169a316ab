"""The webhook hears of each event once and in order, however it or the home fails."""

import errno
import socket
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from fraud_assets.nightly import posting
from fraud_assets.nightly.webhook import News, resend, tell
from fraud_assets.storage import outbox
from fraud_assets.storage.home import Home
from tests.support import free_port


@pytest.fixture
def hooked(home, webhook):
    home.configure(f'webhook_url = "{webhook.url}"')
    return home


def texts(webhook):
    return [news["text"] for news in webhook.heard]


def test_a_plain_url_gets_the_event_as_json(hooked, webhook):
    assert tell(hooked, News("drift", "*a* @b")) is None
    assert resend(hooked) is None
    assert webhook.heard == [{"event": "drift", "text": "*a* @b", "home": "home"}]


def test_a_home_without_a_webhook_keeps_nothing(home):
    assert tell(home, News("drift", "text")) is None
    assert list(home.root.iterdir()) == [home.inbox]


def test_a_webhook_that_is_down_is_only_a_note_without_its_address(home):
    home.configure(f'webhook_url = "http://127.0.0.1:{free_port()}/secret"')
    assert tell(home, News("drift", "text")) == (
        "The webhook was not told (URLError). Events kept to be sent again: 1."
    )


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308, 400, 404, 429, 500])
def test_events_that_were_not_taken_are_sent_again_in_order(hooked, webhook, status):
    webhook.status = status
    assert f"HTTP {status}" in tell(hooked, News("drift", "first"))
    assert tell(hooked, News("drift", "second")).endswith("again: 2.")
    webhook.status = 200
    assert tell(hooked, News("drift", "third")) is None
    assert resend(hooked) is None
    assert texts(webhook) == ["first", "second", "third"]


def test_an_event_that_can_never_be_sent_holds_up_no_other(hooked, webhook):
    webhook.status = 413
    assert "rejected" in tell(hooked, News("drift", "too long"))
    webhook.status = 200
    outbox.Outbox(hooked).add(b'{"event": "dri')
    assert "damaged" in tell(hooked, News("drift", "short"))
    assert texts(webhook) == ["short"]


def test_only_the_newest_events_are_kept(hooked, webhook, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_KEPT", 3)
    webhook.status = 503
    for text in "abcde":
        tell(hooked, News("drift", text))
    webhook.status = 200
    assert resend(hooked) is None
    assert texts(webhook) == ["c", "d", "e"]


def test_processes_that_tell_at_once_are_each_heard_once(hooked, webhook):
    events = [News("drift", f"{number:02}") for number in range(24)]
    with ProcessPoolExecutor(3, get_context("spawn")) as processes:
        list(processes.map(tell, [Home(hooked.root)] * 24, events))
    assert sorted(texts(webhook)) == [news.text for news in events]


def test_a_full_disk_is_still_told_of(hooked, webhook, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    webhook.status = 503
    tell(hooked, News("drift", "earlier"))
    monkeypatch.setattr(outbox, "write_whole", write)
    assert "could not be kept" in tell(hooked, News("run_failed", "lost"))
    webhook.status = 200
    assert tell(hooked, News("run_failed", "full")) is None
    assert texts(webhook) == ["earlier", "full"]


def test_a_webhook_that_hangs_costs_a_run_one_timeout(home, monkeypatch):
    monkeypatch.setattr(posting, "TIMEOUT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        home.configure(f'webhook_url = "http://127.0.0.1:{silent.getsockname()[1]}/"')
        assert "no answer in 2 seconds" in tell(home, News("drift", "a"))
        started = time.monotonic()
        assert tell(home, News("drift", "b")).endswith("again: 2.")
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
    assert tell(hooked, News("run_failed", "typo")) is None
    assert texts(webhook) == ["typo"]
    copies = {path for path, _ in hooked.holds(webhook.url)} - {hooked.settings_file}
    assert [path.stat().st_mode & 0o777 for path in copies] == [0o600]


def test_a_url_that_was_removed_is_forgotten(hooked, webhook):
    resend(hooked)
    hooked.configure("")
    tell(hooked, News("drift", "text"))
    assert (webhook.heard, hooked.holds(webhook.url)) == ([], [])
