"""Defines `fraud compare`, which prints a leaderboard of recipes."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer
from rich.table import Table
from rich.text import Text

from fraud_assets.base import extras
from fraud_assets.base.errors import FraudError
from fraud_assets.cli.backtest import Folds, TestDays, TestFrom, TopK, TrainDays
from fraud_assets.cli.common import HomeOption, console, figure, printable, table_of_figures
from fraud_assets.cli.progress import run_job
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    import polars as pl

Names = list[str] | None


def _part(examples: str) -> Any:
    return typer.Option(metavar="NAMES", help=examples, rich_help_panel="Recipes: a,b or all")


def compare(
    model: Annotated[
        Names, _part("Such as catboost, random_forest, dense, stacking, auto.")
    ] = None,
    imbalance: Annotated[Names, _part("Such as class_weights, undersample, smote, gan.")] = None,
    encoding: Annotated[Names, _part("one_hot, target.")] = None,
    scaling: Annotated[Names, _part("standard, min_max.")] = None,
    selection: Annotated[Names, _part("uncorrelated, vif, pca, l1_logistic, l1_svm.")] = None,
    without: Annotated[Names, _part("A feature, or a group: row, card, merchant, extra.")] = None,
    drop: Annotated[Names, _part("From training: reversals, multi_swipes.")] = None,
    search: Annotated[Names, _part("grid, random, bayesian.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every model, and every treatment on XGBoost.")
    ] = False,
    trials: Annotated[int | None, typer.Option(min=1, help="Of a search. Default: 20.")] = None,
    time_budget: Annotated[
        str | None, typer.Option(help="Of a search or auto, in each fold. Default: 5m.")
    ] = None,
    split: Annotated[
        Literal["time", "card"], typer.Option(help="card: test on cards that a model never saw.")
    ] = "time",
    test_from: TestFrom = None,
    test_days: TestDays = None,
    folds: Folds = None,
    train_days: TrainDays = None,
    top_k: TopK = 100,
    home: HomeOption = None,
) -> None:
    """Rank models and treatments on the backtest's folds. Without options, a short list."""
    from fraud_assets.warehouse.tables import Warehouse

    place = Home.at(home)
    parts = {
        "estimator": model,
        "imbalance": imbalance,
        "encoding": encoding,
        "scaling": scaling,
        "selection": selection,
        "without": without,
        "drop": drop,
        "search": search,
    }
    choices = {
        part: [name.strip().replace("-", "_") for name in ",".join(names).split(",")]
        for part, names in parts.items()
        if names
    }
    if everything and choices:
        raise FraudError("--all chooses the recipes itself. For all of one part: --imbalance all.")
    config = {
        "choices": choices,
        "everything": everything,
        "trials": trials,
        "time_budget": time_budget,
        "split": split,
        "test_from": test_from,
        "test_days": test_days,
        "folds": folds,
        "train_days": train_days,
        "top_k": top_k,
    }
    run_job("compare", place, steps={"leaderboard": config})
    with closing(Warehouse.published(place)) as warehouse:
        board = warehouse.read("leaderboard")
    console.print()
    console.print(_table(board.drop_nulls("rank")), soft_wrap=False)
    console.print(_advice(board))
    console.print(f"Curves, intervals and each recipe: {place.pages / 'leaderboard.html'}")
    failed = board.drop_nulls("failure")
    problems = [f"{name}: {cause}" for name, cause in failed.select("name", "failure").rows()]
    # The default recipes include an optional library, and its absence is no failure.
    is_excused = failed["failure"].str.contains(extras.ADVICE) & ~failed["is_current"]
    if problems and (choices or everything or not is_excused.all()):
        raise FraudError("\n".join(["These recipes have no result:", *problems]))


def _table(board: "pl.DataFrame") -> Table:
    title = "{transactions:,} rows, {frauds:,} frauds; rows fitted are drawn from {train_rows:,}"
    headings = ("average\nprecision", "interval", "against\nyours", "fit s", "rows\nfitted")
    table = table_of_figures(title.format(**board.row(0, named=True)), "recipe", *headings)
    for row in board.rows(named=True):
        gain = f"{row['gain']:+.3f} {row['versus_current']}" if row["versus_current"] else ""
        table.add_row(
            Text(printable(row["name"])),
            figure(row["average_precision"]),
            f"{figure(row['average_precision_low'])}–{figure(row['average_precision_high'])}",
            "yours" if row["is_current"] else gain,
            f"{row['fit_seconds']:.1f}",
            f"{row['fitted_rows']:,}",
        )
    return table


def _advice(board: "pl.DataFrame") -> str:
    import polars as pl

    from fraud_assets.settings.recipe import SequenceName

    if board.filter("is_current")["rank"].has_nulls():
        return "\nYour own recipe has no result to compare with."
    is_usable = ~pl.col("name").str.contains(f"^({'|'.join(get_args(SequenceName))})")
    for name, recipe in board.filter(is_usable, versus_current="better")["name", "recipe"].rows():
        advice = "To train it nightly, put this in fraud.toml, in place of all of [model]:"
        return f"\n{name} beats your recipe. {advice}\n\n{recipe}"
    return "\nNothing that can go to production beats your recipe by more than noise."
