"""An issuer lets the service decline: for weeks on end, and under a card-testing attack."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fraud_assets.assets.launch import launch
from fraud_assets.records.records import Records
from fraud_assets.reports.gather import read_status
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.simulation.files import START, simulate
from fraud_assets.warehouse.tables import Warehouse
from tests.policy.test_actions import rule
from tests.policy.test_in_force import answer, served
from tests.support import copy_home

pytestmark = pytest.mark.slow
TIME, WEEK, WEEKS = pl.col("authorised_at"), timedelta(days=7), 5
LIVE_FROM = START + 4 * WEEK
DECLINING = """
label_delay = "4d"
train_days = 14
[labels]
reports_from = 2024-01-01
columns = { transaction_id = "reported_auth_id", known_at = "reported_at" }
[transactions.columns]
transaction_id = "auth_id"
occurred_at = "authorised_at"
card_id = "card"
amount = "amount"
[actions]
decline = 0.3
control_share = 0.25
control_max_amount = 100_000
"""


def night(home):
    assert launch("nightly", home).failure is None


def payments_with_truth(count=20_000):
    """A plain export without responses. Thieves spend more, and by night, as some others do."""
    random, days = np.random.default_rng(0), (LIVE_FROM + WEEKS * WEEK - START).days
    is_fraud = random.random(count) < 0.05
    hours = np.where(is_fraud, random.normal(3, 2, count), random.normal(14, 5, count)) % 24
    seconds = 86_400 * random.integers(days, size=count) + (3_600 * hours).astype(int)
    return pl.select(
        auth_id=pl.format("t{}", pl.int_range(count)),
        authorised_at=START + pl.duration(seconds=pl.Series(seconds)),
        card=pl.Series(random.integers(3_000, size=count)),
        amount=pl.Series(random.lognormal(3 + 1.5 * is_fraud, 0.7).round(2)),
        is_fraud=pl.Series(is_fraud),
    ).sort(TIME)


def test_over_weeks_of_declining_the_figures_cover_the_truth_and_the_model_keeps_its_catch(
    home, page
):
    def report(paid, start, end):
        """A fraud is reported three days later, and only if it went through."""
        reports = paid.filter("is_fraud").select(
            reported_auth_id="auth_id", reported_at=TIME + timedelta(3)
        )
        due = reports.filter(pl.col("reported_at").is_between(start, end, "left"))
        due.write_csv(home.inbox / f"reports-{end:%m%d}.csv")

    home.configure(DECLINING)
    payments = payments_with_truth()
    paid, decided = payments.filter(TIME < LIVE_FROM), []
    paid.drop("is_fraud").write_csv(home.inbox / "history.csv")
    report(paid, START, LIVE_FROM)
    night(home)
    client = served(home)
    for start in (LIVE_FROM + n * WEEK for n in range(WEEKS)):
        rows = payments.filter(TIME.is_between(start, start + WEEK, "left"))
        bodies = (json.loads(one.drop("is_fraud").write_json()) for one in rows.iter_slices(4_000))
        answers = [one for body in bodies for one in client.post("/score", json=body).json()]
        decided.append(rows.hstack(pl.DataFrame(answers)["score", "is_alert", "action"]))
        paid = paid.vstack(rows.filter(decided[-1]["action"] != "decline"))
        report(paid, start, start + WEEK)
        night(home)
        client.scorer.reload()

    truth, is_declined = pl.concat(decided), pl.col("action") == "decline"
    labelled = home.query("from labels")["transaction_id"].implode()
    assert truth.filter(is_declined).height > 300
    assert truth.filter(is_declined, pl.col("auth_id").is_in(labelled)).is_empty()

    results = read_status(Warehouse.published(home), Records(home), ThresholdPolicy()).decisions
    days = TIME.dt.date().is_between(results.judged["first_day"], results.judged["last_day"])
    flagged = truth.filter(days, pl.col("is_alert") | (pl.col("score") >= 0.3))
    (low, high), precision = results.flags.precision, flagged["is_fraud"].mean()
    if_silence_counted = flagged.select(pl.col("is_fraud") & ~is_declined).mean().item()
    assert if_silence_counted + 0.2 < low <= precision <= high < low + 0.25
    for reported in (results.metrics.precision, results.judged["precision"]):
        assert low <= reported <= high

    losses = home.query("from prevented_losses").row(0, named=True)
    days = TIME.dt.date().is_between(losses["first_day"], losses["last_day"])
    frauds = truth.filter(days, "is_fraud")
    prevented = frauds.filter(is_declined)["amount"].sum()
    assert prevented / 2 < losses["prevented_low"] <= prevented <= losses["prevented_high"]
    cost = frauds.filter(pl.col("score") >= 0.3, ~is_declined)["amount"].sum()
    assert losses["control_cost"] == pytest.approx(cost)
    page.goto((home.pages / "losses.html").as_uri())
    assert f"{losses['prevented_low']:,.0f} to" in page.inner_text("#prevented")
    assert "cannot be known" not in page.inner_text("main")

    # The last two weeks' models have seen no day on which every fraud went through.
    is_stopped = (pl.col("score") >= 0.3).mean()
    first, last = (pl.concat(one).filter("is_fraud") for one in (decided[:2], decided[-2:]))
    assert last.select(is_stopped).item() > 0.8 * first.select(is_stopped).item() > 0.4
    late = pl.concat(decided[-2:])
    assert late["score"].sum() == pytest.approx(late["is_fraud"].sum(), rel=0.35)


def test_one_rule_declines_card_testing_from_its_eleventh_attempt_live_and_by_night(home, tmp_path):
    simulation, begins = simulate(cards=250, days=70, seed=3), datetime(2024, 3, 10, 3)
    settings = 'label_delay = "3d"\n[labels]\nreports_from = 2024-01-05\n'
    settings += "[actions]\nchallenge = 0.9\ndecline = 0.99\ncontrol_share = 0.5\n"
    home.configure(
        settings + rule("card_testing", "merchant_declines_10m >= 10 and amount < 5", "decline")
    )
    simulation.transactions.filter(begins > TIME).write_csv(home.inbox / "log.csv")
    simulation.reports.filter(pl.col("reported_at") < begins).write_csv(home.inbox / "reports.csv")
    night(home)
    by_night, client = copy_home(home, tmp_path / "by-night"), served(home)

    ordinary = simulation.transactions.filter(begins <= TIME).head(150)
    attack = simulation.transactions.filter(type="authorisation").unique(
        "card", maintain_order=True
    )
    attack = attack.head(60).with_columns(
        auth_id=pl.format("attack{}", pl.int_range(pl.len())),
        authorised_at=begins + pl.duration(seconds=5 * pl.int_range(pl.len())),
        merchant=pl.lit("M-tested"),
        amount=pl.lit(1, pl.Decimal(12, 2)),
        response=pl.lit("14"),
    )
    stream, live = json.loads(pl.concat([attack, ordinary]).sort(TIME, "auth_id").write_json()), {}
    for row in stream:
        live[row["auth_id"]] = one = answer(client, row | {"response": None})
        row["response"] = "59" if one["action"] == "decline" else row["response"]
        client.post(
            "/outcomes", json=[{name: row[name] for name in ("auth_id", "response")}]
        ).raise_for_status()
    by_rule = [live[own]["rules"] == ["card_testing"] for own in attack["auth_id"]]
    assert by_rule == [False] * 10 + [True] * 50
    assert {live[own]["action"] for own in attack["auth_id"][10:]} == {"decline"}
    assert not any(live[own]["rules"] for own in ordinary["auth_id"])

    pl.DataFrame(stream).write_csv(by_night.inbox / "day.csv")
    night(by_night)
    decided = by_night.query("from scores").filter(pl.col("transaction_id").is_in(live))
    assert decided.height > 100
    for own, *decision in decided["transaction_id", "action", "rules", "score"].rows():
        assert decision == [live[own][name] for name in ("action", "rules", "score")]
