import polars as pl
import pytest

from fraud_assets.simulation.files import simulate


def test_the_seed_decides_everything():
    first, again, other = (simulate(cards=50, days=30, seed=seed) for seed in (1, 1, 2))
    assert first.transactions.equals(again.transactions)
    assert first.reports.equals(again.reports)
    assert not first.transactions.equals(other.transactions)


def test_frauds_are_rare_reported_late_and_change_part_way(small_simulation):
    rows, reports = small_simulation.transactions, small_simulation.reports
    frauds = rows.join(reports, left_on="auth_id", right_on="reported_auth_id")
    assert 0.002 < frauds.height / rows.height < 0.02
    lag = (frauds["reported_at"] - frauds["authorised_at"]).dt.total_days()
    assert lag.median() < 7 < lag.max()
    halves = frauds.group_by(pl.col("authorised_at") > rows["authorised_at"].median()).agg(
        pl.mean("amount")
    )
    before, after = halves.sort("authorised_at")["amount"]
    assert before > 2 * after


def test_the_log_has_every_step_and_attacks_that_span_cards():
    simulation = simulate(cards=600, days=90, seed=1)
    rows, reported = simulation.transactions, simulation.reports["reported_auth_id"].implode()
    assert set(rows["type"]) == {"authorisation", "clearing", "reversal", "refund"}
    frauds = rows.filter(pl.col("auth_id").is_in(reported))
    assert set(frauds["type"]) == {"clearing"}
    cards, customers = pl.col("card").n_unique(), pl.col("customer").n_unique()
    declines = rows.filter(pl.col("response") != "00")
    assert 0.03 < declines.height / (rows["type"] == "authorisation").sum() < 0.12
    hourly = declines.group_by("merchant", pl.col("authorised_at").dt.truncate("1h")).agg(cards)
    assert hourly["card"].max() > 15
    assert frauds.drop_nulls("device").group_by("device").agg(customers)["customer"].max() >= 3
    reissued = rows.group_by("customer").agg(cards).filter(card=2)
    assert frauds.join(reissued, on="customer", how="semi").height > frauds.height / 2


@pytest.mark.parametrize(
    ("options", "layout"), [((), "simulated_log"), (["--purchases-only"], "simulated")]
)
def test_the_command_writes_files_that_load_and_overwrites_nothing(home, fraud, options, layout):
    assert fraud("simulate", home.inbox, "--cards", 100, "--days", 30, *options).code == 0
    assert fraud("simulate", home.inbox).code == 1
    rows = home.table("cleaned_transactions")
    assert home.table("deliveries").filter(kind="transactions")["layout"].item() == layout
    assert rows["card_id"].n_unique() <= 150
    assert rows["is_multi_swipe"].sum() > 0
    assert rows["is_reversal"].sum() == rows.filter("is_reversal")["reverses_id"].count() > 0
