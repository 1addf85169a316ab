"""Reproduces the leaderboards of docs/benchmarks.md: every recipe, on each public data set."""

import argparse
import subprocess
import sys
from pathlib import Path

import duckdb
from harness import FRAUD, PUBLIC_DATA, output_of, print_header, print_row

TEST_FROM = {"handbook": "2018-08-08", "sparkov": "2020-06-22", "ulb": "2013-09-02 16:20:48"}
MARKS = {"better": " ▲", "worse": " ▼"}
CELLS = """
    select name, format('{:.3f} ({:.3f}–{:.3f})', average_precision, average_precision_low,
        average_precision_high), versus_current, average_precision
    from leaderboard where rank is not null
"""


def leaderboard(name: str, file: str, home: Path) -> dict[str, tuple[str, float]]:
    output_of(FRAUD, "load", "--home", home, file)
    options = ("--all", "--time-budget", "30s", "--test-from", TEST_FROM[name])
    # Without cards, the sequence models fail, and the command says so with its exit code.
    subprocess.run([FRAUD, "compare", "--home", home, *options], stdout=sys.stderr, check=False)
    with duckdb.connect((home / "warehouse.duckdb").resolve(), read_only=True) as warehouse:
        return {
            recipe.removesuffix(" + time_budget=30s"): (text + MARKS.get(verdict, ""), value)
            for recipe, text, verdict, value in warehouse.sql(CELLS).fetchall()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("handbook", "sparkov"):
        parser.add_argument(f"--{name}", default=PUBLIC_DATA / name / "transactions.parquet")
    parser.add_argument("--ulb", required=True, help="creditcard.csv")
    parser.add_argument("--homes", type=Path, required=True, help="Kept, so that a run resumes.")
    given = parser.parse_args()

    boards = [leaderboard(name, vars(given)[name], given.homes / name) for name in TEST_FROM]
    print_header("Recipe", "Handbook", "Sparkov", "ULB")
    by_handbook = sorted(boards[0], key=lambda recipe: -boards[0][recipe][1])
    for recipe in dict.fromkeys([*by_handbook, *boards[1], *boards[2]]):
        print_row([recipe, *(board.get(recipe, ("",))[0] for board in boards)])


if __name__ == "__main__":
    main()
