"""Requests that wait together are served as one batch, and each gets its own answer."""

import polars as pl
import pytest
from fastapi.testclient import TestClient

from fraud_assets.decisions.live.parts import PART_ROWS
from fraud_assets.decisions.live.scorer import Scorer, Unavailable
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.service.app import create_app
from fraud_assets.service.waiting import MOST_WAITING, WaitingRequests
from tests.support import WARY, copy_home, payment, theft, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def scorer(trained):
    trained.configure(WARY)
    return Scorer(trained)


def joined(scorer, requests):
    """Holds the scorer until all the requests wait, behind one that is being served."""
    waiting = WaitingRequests(scorer)
    with scorer.locked():
        wait_for(waiting.join([payment(900, card="first")]).running)
        return [waiting.join(request) for request in requests]


def test_joined_requests_get_the_answers_of_single_ones_with_one_flush(scorer, tmp_path):
    rows = theft("new card", 0, merchant="new shop")
    requests = [rows[:2], *([row] for row in rows[2:]), rows[:1]]
    alone = Scorer(copy_home(scorer.home, tmp_path / "alone"))
    statements = []
    scorer.log.database.set_trace_callback(statements.append)
    together = [reply.result() for reply in joined(scorer, requests)]
    assert together == [alone.score(request) for request in requests]
    assert together[-1].outcomes == ["retry"]
    assert sum(one.counts["alerts"] for one in together) > 0
    first = next(at for at, text in enumerate(statements) if "'L0'" in text and "insert" in text)
    assert statements[first:].count("COMMIT") == 1


def test_a_bad_request_fails_alone_and_with_its_own_index(scorer):
    bad = [payment(1), payment(2) | {"amount": "much"}]
    before, refused, after = joined(scorer, [[payment(0)], bad, [payment(3)]])
    assert isinstance(refused.exception(), BadMessage)
    assert refused.exception().index == 1
    assert (before.result().outcomes, after.result().outcomes) == (["scored"], ["scored"])
    assert scorer.log.ids_until(10) == {"L900", "L0", "L3"}


def test_a_full_line_is_refused_at_once_and_health_does_not_wait(scorer):
    client = TestClient(create_app(scorer, None), "http://127.0.0.1:8000")
    waiting = WaitingRequests(scorer)
    with scorer.locked():
        wait_for(waiting.join([payment(0)]).running)
        replies = [waiting.join([payment(0)]) for _ in range(MOST_WAITING)]
        with pytest.raises(Unavailable, match="waiting"):
            waiting.join([payment(1)])
        assert client.get("/health").status_code == 200
    assert replies[-1].result().outcomes == ["retry"]


def test_a_large_request_lets_others_pass_between_its_parts(scorer, tmp_path):
    rows = [payment(n, card=f"C{n % 7:06}") for n in range(2 * PART_ROWS + 1)][::-1]
    expected = Scorer(copy_home(scorer.home, tmp_path / "whole")).score(rows)
    waiting, score_part, singles = WaitingRequests(scorer), scorer.score_part, []

    def and_a_single(part):
        singles.append(waiting.join([payment(900 + len(singles), card="other", merchant="other")]))
        return score_part(part)

    scorer.score_part = and_a_single
    assert waiting.join(rows).result() == expected
    singles[-1].result()
    logged = pl.concat(one.rows for one in scorer.log.batches(after=0))["transaction_id"]
    assert [logged.index_of(one) for one in ("L900", "L901")] == [PART_ROWS, 2 * PART_ROWS + 1]


def test_a_large_request_with_one_bad_row_records_none(scorer):
    filed = pl.read_csv(scorer.home.inbox / "transactions.csv", infer_schema=False)
    early = [payment(n, authorised_at="2023-12-31 00:00:00") for n in range(PART_ROWS)]
    taken = payment(0, **filed["auth_id", "authorised_at", "card", "merchant"].row(1, named=True))
    refusal = WaitingRequests(scorer).join([taken, *early]).exception()
    assert ("another, delivered" in str(refusal), refusal.index) == (True, 0)
    assert scorer.log.ids_until(1_000) == set()
