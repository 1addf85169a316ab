"""Reproduces the speed tables of docs/benchmarks.md, beside a pandas notebook that does less."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

import polars as pl
import service
from harness import (
    FRAUD,
    PUBLIC_DATA,
    Cost,
    costs_of,
    cpu_seconds,
    output_of,
    print_header,
    print_row,
)
from workloads import TIME, capitalone_file, days_of, deliver, one_key, tenfold

from fraud_assets.features.catalogue import Catalogue
from fraud_assets.features.history import history_features
from fraud_assets.settings import Settings

NIGHTS = 7
HISTORIES, FIRST_MODEL_DAYS, DAILY_FILES = (150, 1_500), 60, 400
CASES = (
    "service",
    "history",
    "first",
    "nights",
    "files",
    "tenfold",
    "one-key",
    "json",
    "commands",
    "spark",
)
READ_JSON = """
import duckdb, sys
duckdb.connect(sys.argv[1]).execute("create table t as from read_json(?)", [sys.argv[2]])
"""


def medians(runs: list[dict[str, Cost]]) -> dict[str, Cost]:
    return {
        step: Cost(*map(median, zip(*(run[step] for run in runs), strict=True))) for step in runs[0]
    }


def night_after(days: int, handbook: Path, home: Path, settings: str = "") -> dict[str, Cost]:
    """Each step's median cost in the three nights that follow this many daily files."""
    stream, runs = days_of(handbook), []
    home.mkdir()
    (home / "fraud.toml").write_text(settings)
    # An early champion scores all the later days, as the nights of a real home would have.
    for count in (FIRST_MODEL_DAYS, days - FIRST_MODEL_DAYS):
        deliver(stream, count, home / "inbox")
        output_of(FRAUD, "run", "--home", home)
    for _ in range(3):
        deliver(stream, 1, home / "inbox")
        runs.append(costs_of(FRAUD, "run", "--home", home))
    shutil.rmtree(home)
    return medians(runs)


def nights_by_history(
    handbook: Path, folder: Path, settings: str = ""
) -> dict[int, dict[str, Cost]]:
    """The costs of a night after 150 days and after 1,500, with `settings` as fraud.toml."""
    return {days: night_after(days, handbook, folder / "history", settings) for days in HISTORIES}


def loads_by_files(handbook: Path, folder: Path) -> dict[str, float]:
    """The CPU seconds to load 400 days as daily files, as one file, and then one more row."""
    stream, daily, whole = days_of(handbook), folder / "daily", folder / "whole"
    deliver(stream, DAILY_FILES, daily / "inbox")
    pl.scan_csv(daily / "inbox/*.csv").sink_csv(whole / "inbox/all.csv", mkdir=True)
    costs = {
        "daily files": cpu_seconds(FRAUD, "load", "--home", daily),
        "one file": cpu_seconds(FRAUD, "load", "--home", whole),
    }
    next(stream)[1].head(1).write_csv(whole / "inbox/row.csv")
    return costs | {"one more row": cpu_seconds(FRAUD, "load", "--home", whole)}


class Benchmark:
    """Each case adds to `steps`, the cost of each asset, and to `results`."""

    def __init__(self, given: argparse.Namespace, folder: Path) -> None:
        self.given, self.folder = given, folder
        self.steps: dict[str, dict[str, Cost]] = {}
        self.results: list[tuple[str, str, str]] = []
        self.baselines: list[dict[str, float]] = []

    def notebook(self) -> None:
        timings = output_of(sys.executable, self.given.notebook, self.given.handbook)
        self.baselines.append(json.loads(timings))

    def keep(self, name: str, runs: list[dict[str, Cost]]) -> Cost:
        self.steps[name] = medians(runs)
        return self.steps[name]["total"]

    def against_notebook(self, seconds: float, part: str = "total") -> str:
        theirs = median(one[part] for one in self.baselines)
        return f"{seconds:.1f} s, {seconds / theirs:.2f}× the notebook's {theirs:.1f} s"

    def first(self) -> None:
        runs = []
        for repeat in range(self.given.repeats):
            self.notebook()
            home = self.folder / f"first-{repeat}"
            runs.append(costs_of(FRAUD, "run", "--home", home, self.given.handbook))
        seconds, peak = self.keep("First run", runs)
        features = self.against_notebook(self.steps["First run"]["features"].seconds, "features")
        self.results += [
            ("A first run", f"{self.against_notebook(seconds)}; {gigabytes(peak)}", "3×; 3 GB"),
            ("Its features", features, "0.5×"),
        ]

    def nights(self) -> None:
        rows, home = pl.read_parquet(self.given.handbook), self.folder / "nights"
        first = rows["TX_DATETIME"].max().date() - timedelta(days=NIGHTS - 1)
        (home / "inbox").mkdir(parents=True)
        rows.filter(first > TIME.dt.date()).write_parquet(home / "inbox/history.parquet")
        output_of(FRAUD, "run", "--home", home)
        runs, sizes = [], [size_of(home)]
        for day in (first + timedelta(days=night) for night in range(NIGHTS)):
            self.notebook()
            rows.filter(TIME.dt.date() == day).write_csv(home / f"inbox/{day}.csv")
            runs.append(costs_of(FRAUD, "run", "--home", home))
            sizes.append(size_of(home))
        growth = {name: (sizes[-1][name] - sizes[0][name]) / NIGHTS for name in sizes[0]}
        parts = ", ".join(f"{name} {value:.1f}" for name, value in growth.items())
        self.results += [
            (
                "The next night",
                self.against_notebook(self.keep("Next night", runs).seconds),
                "2×",
            ),
            ("The home's growth a night, MB", f"{parts}; from {sum(sizes[0].values()):,.0f}", ""),
        ]

    def service(self) -> None:
        self.results += service.results(self.given.data, self.folder, self.given.released)

    def history(self) -> None:
        nights = nights_by_history(self.given.handbook, self.folder, self.given.settings)
        short, long = (self.keep(f"After {days:,} days", [nights[days]]) for days in HISTORIES)
        ratio = long.seconds / short.seconds
        result = f"{long.seconds:.1f} s, {ratio:.2f}× the {short.seconds:.1f} s after 150"
        self.results.append(("A night after 1,500 days", result, "2×"))

    def files(self) -> None:
        costs = loads_by_files(self.given.handbook, self.folder)
        result = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in costs.items())
        self.results.append((f"The CPU time to load {DAILY_FILES} days", result, ""))

    def tenfold(self) -> None:
        if "First run" not in self.steps:
            self.first()
        file = tenfold(self.given.handbook, self.folder)
        run = costs_of(FRAUD, "run", "--home", self.folder / "tenfold", file)
        seconds, peak = self.keep("15M rows", [run])
        ratio = seconds / self.steps["First run"]["total"].seconds
        result = f"{seconds:.0f} s, {ratio:.1f}× a first run; {gigabytes(peak)}"
        self.results.append(("Ten times the rows", result, "12×; 8 GB"))

    def one_key(self) -> None:
        timings = []
        for count in (250_000, 1_000_000):
            (rows, labels), started = one_key(count), time.perf_counter()
            history_features(Catalogue.of(Settings(), rows.schema), rows, labels)
            timings.append(time.perf_counter() - started)
        result = "{:.1f} s for 250,000 rows, {:.1f} s for 1,000,000".format(*timings)
        self.results.append(("History features of one card at one merchant", result, "near linear"))

    def json(self) -> None:
        file = capitalone_file(self.given.capitalone, self.folder)
        bare = costs_of(sys.executable, "-c", READ_JSON, self.folder / "bare.duckdb", file)["total"]
        steps = costs_of(FRAUD, "load", "--home", self.folder / "json", file)
        ours = sum(steps[one].seconds for one in ("start-up", "accept_files"))
        result = f"{ours:.1f} s, {ours / bare.seconds:.1f}× `read_json`'s {bare.seconds:.1f} s"
        size = file.stat().st_size / 1e6
        self.results.append((f"{size:.0f} MB of JSON Lines into `raw_transactions`", result, ""))

    def commands(self) -> None:
        output_of(FRAUD, "load", "--home", home := self.folder / "commands")
        for name, *rest in (("--help",), ("sql", "select count(*) from features", "--home", home)):
            seconds = median(costs_of(FRAUD, name, *rest)["total"].seconds for _ in range(5))
            self.results.append((f"`fraud {name}`", f"{seconds:.2f} s", "1 s"))

    def spark(self) -> None:
        timings = []
        for name, file in (
            ("1.5M", self.given.handbook),
            ("15M", tenfold(self.given.handbook, self.folder)),
        ):
            (home := self.folder / f"spark-{name}").mkdir()
            (home / "fraud.toml").write_text('engine = "spark"')
            seconds = costs_of(FRAUD, "load", "--home", home, file)["features"].seconds
            timings.append(f"{seconds:.0f} s for {name} rows")
        self.results.append(("`features` on Spark, `local[*]`", ", ".join(timings), ""))


def gigabytes(megabytes: float) -> str:
    return f"{megabytes * 2**20 / 1e9:.1f} GB"


def size_of(home: Path) -> dict[str, float]:
    return {
        name: sum(one.stat().st_size for one in (home / name).rglob("*") if one.is_file()) / 1e6
        for name in ("records", "generations", "mlflow", "dagster")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA)
    parser.add_argument("--handbook", default=PUBLIC_DATA / "handbook/transactions.parquet")
    parser.add_argument("--capitalone", default=PUBLIC_DATA / "capitalone/reversal_pairs.jsonl.gz")
    parser.add_argument("--notebook", default=PUBLIC_DATA.parent / "baseline/notebook.py")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--settings", default="", help="The fraud.toml of the case `history`.")
    parser.add_argument("--released", help="The last release's `fraud`, to time its batches too.")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(given, Path(folder))
        for case in given.only:
            getattr(benchmark, case.replace("-", "_"))()
    print_header("Work", "Measured", "Target")
    for result in benchmark.results:
        print_row(result)
    if steps := benchmark.steps:
        print()
        print_header("Asset", *(f"{name}: s, GB" for name in steps))
        for step in next(iter(steps.values())):
            costs = (one[step] for one in steps.values())
            print_row([step, *(f"{s:.1f}, {gigabytes(mb).removesuffix(' GB')}" for s, mb in costs)])


if __name__ == "__main__":
    main()
