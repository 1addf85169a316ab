"""Reproduces the detection table of docs/benchmarks.md, with default settings throughout."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import duckdb
import planted
from harness import FRAUD, PUBLIC_DATA, output_of, print_header, print_row
from sklearn.metrics import average_precision_score

BOOK_FOLDS = ("--test-from", "2018-08-08", "--test-days", "7", "--folds", "4")


class Case(NamedTuple):
    title: str
    data_set: str
    options: tuple[str, ...]
    population: str
    targets: dict[str, float]


CASES = (
    Case(
        "IEEE-CIS, from day 151",
        "ieee",
        ("--test-from", "2018-04-30", "--test-days", "32", "--folds", "1"),
        "all rows",
        {"average_precision": 0.62, "roc_auc": 0.93, "first_fraud_recall": 0},
    ),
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


def verdict(value: float, target: float) -> str:
    return f"{target:.3g} {'met' if value >= target else 'MISSED'}" if target else ""


def report_log(folder: Path, home: Path) -> bool:
    """Judges the decisions of a champion that was trained on the log's earlier days."""
    scored = planted.scored_authorisations(folder, home)
    frauds = scored["kind"].count()
    value = average_precision_score(scored["kind"].is_not_null(), scored["score"])
    rule = average_precision_score(scored["kind"].is_not_null(), scored["amount"].cast(float))
    title = f"A processor's log ({scored.height:,} rows, {frauds:,} frauds)"
    print_row([title, "average precision", f"{value:.3f}", "", f"{rule:.3f}", verdict(value, 0.9)])
    shares = planted.shares_at_the_top(scored)
    for kind, found, count in shares:
        metric = f"{kind} among the top {frauds}"
        print_row(["", metric, f"{found} of {count}", "", "", verdict(found / count, 2 / 3)])
    return value >= 0.9 and all(found / count >= 2 / 3 for _, found, count in shares)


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
                    verdict(value, target),
                ]
            )
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("handbook", "sparkov"):
        parser.add_argument(f"--{name}", default=PUBLIC_DATA / name / "transactions.parquet")
    parser.add_argument("--processor", type=Path, default=PUBLIC_DATA / "processor")
    parser.add_argument("--ulb", help="creditcard.csv")
    parser.add_argument("--ieee", help="train_transaction.csv, joined with train_identity.csv")
    parser.add_argument("--only", nargs="+", help="Default: each data set whose file is given.")
    files = vars(parser.parse_args())
    chosen = files.pop("only") or [name for name, file in files.items() if file]

    print_header("Backtest", "Metric", "Result", "95% interval", "Largest first", "Target")
    met = []
    with tempfile.TemporaryDirectory() as folder:
        for name in dict.fromkeys(case.data_set for case in CASES if case.data_set in chosen):
            output_of(FRAUD, "load", "--home", home := Path(folder, name), files[name])
            met += [report(case, home) for case in CASES if case.data_set == name]
        if "processor" in chosen:
            met.append(report_log(files["processor"], Path(folder, "processor")))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
