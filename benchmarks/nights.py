"""Replays nights on data whose fraud changes, and holds their decisions against the backtest."""

import argparse
import sys
import tempfile
from datetime import datetime, time, timedelta
from pathlib import Path

import duckdb
import polars as pl
from harness import FRAUD, output_of, print_header, print_row
from sklearn.metrics import average_precision_score

from fraud_assets.simulation.files import simulate

FIRST_DAYS, WEEKS, CALIBRATED_WEEKS = 63, 6, 3
WEEK = timedelta(days=7)
LEAST_PRECISION, WIDEST_GAP, WORST_CALIBRATION = 0.66, 0.03, 0.2
DECIDED = "select occurred_at, is_fraud, score from transaction_details where score is not null"
BACKTESTED = """
    select value from backtest
    where metric = 'average_precision' and scorer = 'model' and population = 'all rows'
    order by fold nulls last
"""


def deliver(home: Path, files: dict[str, pl.DataFrame], start: datetime, end: datetime) -> None:
    (inbox := home / "inbox").mkdir(exist_ok=True)
    for column, rows in files.items():
        if (new := rows.filter(pl.col(column).is_between(start, end, "left"))).height:
            new.write_parquet(inbox / f"{start:%Y-%m-%d}-{column}.parquet")


def replay(home: Path, files: dict[str, pl.DataFrame], start: datetime, step: timedelta) -> None:
    """Each night's new rows are scored by the champion that the night before has left."""
    delivered, moment = datetime.min, start
    while moment <= start + WEEKS * WEEK:
        deliver(home, files, delivered, moment)
        output_of(FRAUD, "run", "--home", home)
        delivered, moment = moment, moment + step
    # The final reports judge both.
    deliver(home, files, delivered, datetime.max)
    output_of(FRAUD, "run", "--home", home)


def report(home: Path, start: datetime) -> bool:
    with duckdb.connect((home / "warehouse.duckdb").resolve(), read_only=True) as warehouse:
        decided = warehouse.sql(DECIDED).pl()
        *backtested, overall = warehouse.sql(BACKTESTED).pl()["value"]
        outcomes = warehouse.sql("select outcome from champion").pl()["outcome"]
    starts = [start + number * WEEK for number in range(WEEKS)]
    weeks = [
        decided.filter(pl.col("occurred_at").is_between(one, one + WEEK, "left")) for one in starts
    ]
    precisions = [average_precision_score(week["is_fraud"], week["score"]) for week in weeks]
    print_header("Week from", "Frauds", "Predicted", "Decisions", "Backtest")
    for day, week, precision, tested in zip(starts, weeks, precisions, backtested, strict=True):
        counts = week["is_fraud"].sum(), round(week["score"].sum())
        print_row([day.date(), *counts, f"{precision:.3f}", f"{tested:.3f}"])
    mean, last = sum(precisions) / WEEKS, pl.concat(weeks[-CALIBRATED_WEEKS:])
    print_row(["mean", "", "", f"{mean:.3f}", f"{overall:.3f}"])
    error = last["score"].sum() / last["is_fraud"].sum() - 1
    targets = {
        f"Average precision of at least {LEAST_PRECISION}": mean >= LEAST_PRECISION,
        f"Within {WIDEST_GAP} of the backtest": abs(mean - overall) <= WIDEST_GAP,
        f"Predicted frauds of the last {CALIBRATED_WEEKS} weeks ({error:+.0%}) "
        f"within {WORST_CALIBRATION:.0%}": abs(error) <= WORST_CALIBRATION,
    }
    print(f"\nThe gate rejected {(outcomes == 'rejected').sum()} of {len(outcomes)} models.")
    for target, is_met in targets.items():
        print(f"{target}: {'met' if is_met else 'MISSED'}")
    return all(targets.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the simulator")
    parser.add_argument(
        "--data", type=Path, help="in its place: transactions.parquet and fraud_reports.parquet"
    )
    parser.add_argument("--every", type=int, choices=(1, 7), default=7, help="days between nights")
    parser.add_argument("--keep", type=Path, help="a new folder for the home")
    given = parser.parse_args()
    if given.data:
        transactions, reports = (
            pl.read_parquet(given.data / f"{name}.parquet")
            for name in ("transactions", "fraud_reports")
        )
    else:
        simulation = simulate(seed=given.seed, as_log=False)
        transactions, reports = simulation.transactions, simulation.reports
    first_day = datetime.combine(transactions["authorised_at"].min(), time())
    start = first_day + timedelta(days=FIRST_DAYS)
    with tempfile.TemporaryDirectory() as folder:
        (home := given.keep or Path(folder)).mkdir(exist_ok=not given.keep)
        files = {"authorised_at": transactions, "reported_at": reports}
        replay(home, files, start, timedelta(days=given.every))
        folds = ("--test-from", start, "--test-days", 7, "--folds", WEEKS)
        output_of(FRAUD, "backtest", "--home", home, *folds, "--refit-days", given.every)
        sys.exit(not report(home, start))


if __name__ == "__main__":
    main()
