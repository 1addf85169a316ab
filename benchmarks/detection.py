"""Reproduces the detection table of docs/benchmarks.md, with default settings throughout."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import duckdb
from harness import FRAUD, PUBLIC_DATA, output_of, print_header, print_row

BOOK_FOLDS = ("--test-from", "2018-08-08", "--test-days", "7", "--folds", "4")


class Case(NamedTuple):
    title: str
    data_set: str
    options: tuple[str, ...]
    population: str
    targets: dict[str, float]


CASES = (
    Case(
        "Handbook, the book's protocol",
        "handbook",
        (*BOOK_FOLDS, "--train-days", "7"),
        "without compromised cards",
        {"average_precision": 0.745, "card_precision_at_100": 0.305},
    ),
    Case(
        "Handbook, default training window",
        "handbook",
        BOOK_FOLDS,
        "without compromised cards",
        {"average_precision": 0.755, "recall": 0.7, "macro_f1": 0.87},
    ),
    Case(
        "Sparkov, from 2020-06-22",
        "sparkov",
        ("--test-from", "2020-06-22"),
        "all rows",
        {"average_precision": 0.995, "recall": 0.96, "f1": 0.95},
    ),
    Case(
        "ULB, the last 20%",
        "ulb",
        ("--test-from", "2013-09-02 16:20:48"),
        "all rows",
        {"average_precision": 0.79, "roc_auc": 0.98},
    ),
)
OVERALL = """
    select value, low, high, transactions, frauds from backtest
    where fold is null and population = ? and scorer = ? and metric = ?
"""


def report(case: Case, home: Path) -> bool:
    output_of(FRAUD, "backtest", "--home", home, *case.options)
    all_met = True
    with duckdb.connect((home / "warehouse.duckdb").resolve(), read_only=True) as warehouse:
        for place, (metric, target) in enumerate(case.targets.items()):
            model, rule = (
                warehouse.execute(OVERALL, [case.population, scorer, metric]).fetchall()[0]
                for scorer in ("model", "largest amounts first")
            )
            value, low, high, rows, frauds = model
            all_met &= value >= target
            print_row(
                [
                    "" if place else f"{case.title} ({rows:,} rows, {frauds:,} frauds)",
                    metric.replace("_", " "),
                    f"{value:.3f}",
                    f"{low:.3f}–{high:.3f}",
                    f"{rule[0]:.3f}",
                    f"{target} {'met' if value >= target else 'MISSED'}",
                ]
            )
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("handbook", "sparkov"):
        parser.add_argument(f"--{name}", default=PUBLIC_DATA / name / "transactions.parquet")
    parser.add_argument("--ulb", required=True, help="creditcard.csv")
    files = vars(parser.parse_args())

    print_header("Backtest", "Metric", "Result", "95% interval", "Largest first", "Target")
    with tempfile.TemporaryDirectory() as folder:
        for name, file in files.items():
            output_of(FRAUD, "load", "--home", Path(folder, name), file)
        met = [report(case, Path(folder, case.data_set)) for case in CASES]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
