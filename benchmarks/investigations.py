"""Reproduces the tables of attacks and breaches in docs/benchmarks.md."""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import duckdb
import planted
import polars as pl
from harness import FRAUD, PUBLIC_DATA, output_of, print_header, print_row
from sklearn.metrics import average_precision_score

from fraud_assets.records.home import Home
from fraud_assets.review.attacks.finding import write_attacks
from fraud_assets.review.breaches.tables import BreachSearch, write_breaches
from fraud_assets.simulation import attacks
from fraud_assets.simulation.files import START, Simulation, simulate
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.draft import Draft
from fraud_assets.warehouse.tables import Warehouse

KINDS = {"enumeration": "card testing", "ato": "account takeover"}
WEEK = timedelta(days=7)
PRECISION = """
    select value, low, high from backtest
    where fold is null and population = 'all rows' and scorer = 'model'
        and metric = 'average_precision'
"""


@contextmanager
def investigated(*files: Path, settings: Path | None = None) -> Iterator[Warehouse]:
    """Loads the files, and runs the night's two searches without training a model."""
    with tempfile.TemporaryDirectory() as folder:
        if settings:
            shutil.copy(settings, folder)
        output_of(FRAUD, "load", "--home", folder, *files)
        draft = Draft(Home.at(folder))
        write_attacks(draft.warehouse)
        write_breaches(draft.warehouse)
        yield draft.warehouse
        draft.discard()


def log_of(folder: Path):
    files = (folder / f"{name}.csv.gz" for name in planted.FILES)
    return investigated(*files, settings=folder / "fraud.toml")


def report_log(folder: Path) -> bool:
    truth = pl.read_csv(folder / "truth.csv.gz", infer_schema=False)
    breach = json.loads((folder / "breach.json").read_text())
    with log_of(folder) as warehouse:
        attempts = warehouse.read("attack_attempts")
        blamed, cards = warehouse.read("breached_merchants"), warehouse.read("exposed_cards")
        rows = warehouse.query("select transaction_id, device_id from cleaned_transactions")
    truth = truth.select(transaction_id="token", planted=pl.col("kind").replace(KINDS))
    is_right = pl.col("kind").eq_missing(pl.col("planted"))
    found = attempts.join(truth, "transaction_id").with_columns(is_right=is_right)
    counts = []
    for kind in KINDS.values():
        devices = rows.join(truth.filter(planted=kind), "transaction_id")["device_id"].n_unique()
        shares = found.filter(kind=kind).group_by("attack_id").agg(pl.mean("is_right"))["is_right"]
        counts.append(((shares > 0.5).sum(), devices, (shares <= 0.5).sum()))
    is_first = blamed["merchant_id"].head(1).to_list() == [breach["breach_mid"]]
    listed = len(set(cards["card_id"]) & set(breach["exposed"]))
    print_row(
        [
            "A processor's log",
            *(f"{right} of {count}; {false} false" for right, count, false in counts),
            f"{is_first:d} of 1; {blamed.height - is_first} false",
            f"{listed} of {len(breach['exposed'])}, in a list of {cards.height}",
        ]
    )
    has_cards = listed >= 0.8 * len(breach["exposed"]) and cards.height <= 220
    return counts[0][0] == counts[0][1] and counts[0][2] <= 1 and is_first and has_cards


def report_public(name: str, file: Path) -> bool:
    with investigated(file) as warehouse:
        kinds = warehouse.read("attacks")["kind"]
        breaches = warehouse.count("breached_merchants")
    false = [*((kinds == kind).sum() for kind in KINDS.values()), breaches]
    print_row([name, *(f"{count} false" for count in false), ""])
    return not breaches


def simulated(seed: int, **size: int) -> tuple[Simulation, dict[str, pl.DataFrame]]:
    """Returns a log, and what each of the simulator's attacks has put in it."""
    made = {}

    def noting(name: str):
        function = getattr(attacks, name)

        def noted(*arguments):
            rows = function(*arguments)
            made[name] = pl.concat([rows, made.get(name, rows.clear())])
            return rows

        return patch.object(attacks, name, noted)

    with noting("card_testing"), noting("takeovers"), noting("breached"):
        return simulate(seed=seed, **size), made


def report_simulated(seeds: range) -> None:
    counts = []
    for seed in seeds:
        simulation, made = simulated(seed)
        with (
            tempfile.TemporaryDirectory() as folder,
            investigated(*simulation.write(Path(folder))) as warehouse,
        ):
            found, blamed = warehouse.read("attacks"), warehouse.read("breached_merchants")
        own = []
        for kind, name, devices in zip(
            KINDS.values(), ("card_testing", "takeovers"), (10, 1), strict=True
        ):
            rows = made[name].drop_nulls("thief").sort("day")
            rows = rows.with_columns(at=START + pl.duration(seconds=pl.col("day") * 86_400))
            # An attack is found if it ends with one of a planted attack's attempts.
            ends = found.filter(kind=kind).sort("ended_at")
            ends = ends.join_asof(
                rows, left_on="ended_at", right_on="at", strategy="nearest", tolerance="10m"
            )
            right, every = (one["thief"].drop_nulls() // devices for one in (ends, rows))
            own += [right.n_unique(), every.n_unique(), ends["thief"].null_count()]
        merchants = {f"M{one:06d}" for one in made["breached"]["merchant"]}
        right = len(merchants & set(blamed["merchant_id"]))
        counts.append([*own, right, len(merchants), blamed.height - right])
    totals = [sum(column) for column in zip(*counts, strict=True)]
    cells = ("{} of {}; {} false".format(*totals[at : at + 3]) for at in (0, 3, 6))
    print_row([f"The simulator's seeds {seeds[0]} to {seeds[-1]}", *cells, ""])


def exposures(warehouse: Warehouse) -> pl.DataFrame:
    """Gives each transaction its card's `risk`, as a search had it at the start of that week."""
    first, end = warehouse.value("select first_at from coverage"), clock.now(warehouse)
    rows = warehouse.query("select transaction_id, card_id, occurred_at from cleaned_transactions")
    weeks = []
    for start in pl.datetime_range(first, end, WEEK, eager=True).reverse():
        warehouse.connection.execute("delete from labels where known_at >= ?", [start])
        risks = BreachSearch(warehouse, start).tables()[1].group_by("card_id").agg(pl.max("risk"))
        week = rows.filter(pl.col("occurred_at").is_between(start, start + WEEK, "left"))
        weeks.append(week.join(risks, "card_id").select("transaction_id", exposure="risk"))
    return pl.concat(weeks)


def with_exposure(rows: pl.DataFrame, id_column: str, known: pl.DataFrame) -> pl.DataFrame:
    known = known.rename({"transaction_id": id_column})
    joined = rows.join(known, id_column, "left", maintain_order="left")
    return joined.with_columns(pl.col("exposure").fill_null(0))


def try_feature_on_log(source: Path, folder: Path) -> None:
    with log_of(source) as warehouse:
        known = exposures(warehouse)
    shutil.copytree(source, copy := folder / "log", copy_function=shutil.copyfile)
    rows = pl.read_csv(file := copy / "transactions.csv.gz", infer_schema=False)
    with_exposure(rows, "token", known).write_csv(file, compression="gzip")
    settings = (copy / "fraud.toml").read_text()
    (copy / "fraud.toml").write_text(settings.replace("extra = [", 'extra = ["exposure", '))
    scored = (
        planted.scored_authorisations(one, folder / f"of-{one.name}") for one in (source, copy)
    )
    values = (average_precision_score(one["kind"].is_not_null(), one["score"]) for one in scored)
    print_row(["A processor's log", *(f"{value:.3f}" for value in values)])


def try_feature_on_simulated(seed: int, folder: Path) -> None:
    simulation, cells = simulate(cards=3_000, days=200, seed=seed), []
    with investigated(*simulation.write(folder / "plain")) as warehouse:
        rows = with_exposure(simulation.transactions, "auth_id", exposures(warehouse))
    files = Simulation(rows, simulation.reports).write(folder / "exposed")
    for extra in ([], ["exposure"]):
        (home := folder / f"{seed}-{len(extra)}").mkdir()
        (home / "fraud.toml").write_text(f"[transactions]\nextra = {extra}")
        output_of(FRAUD, "load", "--home", home, *files)
        output_of(FRAUD, "backtest", "--home", home, "--folds", 3, "--test-days", 21)
        with duckdb.connect((home / "warehouse.duckdb").resolve(), read_only=True) as warehouse:
            cells.append("{:.3f} ({:.3f}–{:.3f})".format(*warehouse.sql(PRECISION).fetchall()[0]))
    print_row([f"The simulator's seed {seed}", *cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processor", type=Path, default=PUBLIC_DATA / "processor")
    parser.add_argument("--feature", action="store_true", help="Try exposure as a feature instead.")
    given = parser.parse_args()
    if given.feature:
        print_header("Average precision", "As shipped", "With the card's exposure")
        with tempfile.TemporaryDirectory() as folder:
            try_feature_on_log(given.processor, Path(folder))
            for seed in (31, 32):
                try_feature_on_simulated(seed, Path(folder))
        return
    print_header("Data", "Card tests found", "Takeovers", "Breaches", "Exposed cards")
    met = [report_log(given.processor)]
    report_simulated(range(41, 51))
    for name in ("Handbook", "Sparkov"):
        met.append(report_public(name, PUBLIC_DATA / name.lower() / "transactions.parquet"))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
