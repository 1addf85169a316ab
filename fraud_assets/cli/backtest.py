"""Defines `fraud backtest`, which prints how the model would have done on past days."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from fraud_assets.cli.common import HomeOption, command_for, console, figure, table_of_figures
from fraud_assets.cli.progress import run_job
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    import polars as pl


TestFrom = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="The first fold's start. Default: the folds end the data."),
]
TestDays = Annotated[
    float | None,
    typer.Option(
        min=0.001, max=36_500, help="Each fold's length. Default: 7, or all after --test-from."
    ),
]
Folds = Annotated[
    int | None, typer.Option(min=1, max=1_000, help="Default: 4; with --test-from, up to 4.")
]
TrainDays = Annotated[
    float | None, typer.Option(min=0.001, max=36_500, help="Default: `train_days` in fraud.toml.")
]
RefitDays = Annotated[
    float | None,
    typer.Option(min=0.01, max=36_500, help="Fit anew this often. Default: once for each fold."),
]
TopK = Annotated[int, typer.Option(min=1, help="Cards reviewed a day, for card precision.")]


def backtest(
    test_from: TestFrom = None,
    test_days: TestDays = None,
    folds: Folds = None,
    train_days: TrainDays = None,
    top_k: TopK = 100,
    refit_days: RefitDays = None,
    home: HomeOption = None,
) -> None:
    """Test on consecutive windows, each with a model fitted on what was known at its start."""
    from fraud_assets.warehouse.tables import Warehouse

    place = Home.at(home)
    config = {
        "test_from": test_from,
        "test_days": test_days,
        "folds": folds,
        "train_days": train_days,
        "top_k": top_k,
        "refit_days": refit_days,
    }
    run_job("run_backtest", place, steps={"backtest": config})
    with closing(Warehouse.published(place)) as warehouse:
        results, of_policy = warehouse.read("backtest"), warehouse.read("backtest_policy")
    for population in results.partition_by("population"):
        console.print()
        console.print(_table(population), soft_wrap=False)
    console.print()
    console.print(_policy_table(of_policy), soft_wrap=False)
    query = command_for(place, 'sql "from backtest"')
    console.print(
        "Overall is the mean of the folds, but for the last two rows, which pool them."
        "\nIntervals are 95%, over cards. The baseline flags the largest amounts first."
        f"\nMore: {place.pages / 'backtest.html'}, or {query}"
    )


def _table(results: "pl.DataFrame") -> Table:
    from fraud_assets.evaluation.bootstrap import MONEY_LOST

    model, rule = results.partition_by("scorer")
    *folds, overall = model.partition_by("fold")
    # More than four folds would not fit a terminal.
    folds = folds if 1 < len(folds) <= 4 else []
    first = overall.row(0, named=True)
    title = "{population}: {transactions:,} rows, {frauds:,} frauds".format(**first).capitalize()
    fold_headings = (f"fold {fold['fold'][0]}" for fold in folds)
    table = table_of_figures(title, "", *fold_headings, "overall", "interval", "baseline")
    by_rule = rule.partition_by("fold")[-1]["value"]
    for place, row in enumerate(overall.rows(named=True)):
        spelt = _money if row["metric"] == MONEY_LOST else figure
        table.add_row(
            row["metric"].replace("_", " "),
            *(spelt(fold["value"][place]) for fold in folds),
            spelt(row["value"]),
            f"{spelt(row['low'])}–{spelt(row['high'])}",
            spelt(by_rule[place]),
        )
    return table


def _policy_table(figures: "pl.DataFrame") -> Table:
    table = table_of_figures("The policy, without its lists", "", "all folds", "interval")
    for metric, *values in figures.rows():
        value, low, high = (f"{one:,.{1 if metric.endswith('_day') else 0}f}" for one in values)
        table.add_row(metric.replace("_", " "), value, f"{low}–{high}")
    return table


def _money(amount: float | None) -> str:
    return f"{amount or 0:,.0f}"
