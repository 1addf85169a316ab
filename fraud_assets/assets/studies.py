"""Assets that take minutes, and so are built on demand."""

import dagster as dg
import polars as pl
from pydantic import Field

from fraud_assets.assets.loading import training_set
from fraud_assets.assets.run import Run, progress
from fraud_assets.assets.step import Outcome, step
from fraud_assets.evaluation import backtest as backtesting
from fraud_assets.modeling.windows import Window
from fraud_assets.nightly import rows
from fraud_assets.settings import Settings


class FoldsConfig(dg.Config):
    test_from: str | None = Field(default=None, description="The first fold's start, in ISO form.")
    test_days: float | None = Field(default=None, description="The length of each fold.")
    folds: int | None = Field(default=None, description="How many folds.")
    train_days: float | None = Field(default=None, description="Default: as in fraud.toml.")
    top_k: int = Field(default=backtesting.TOP_K, description="Cards reviewed a day.")


class BacktestConfig(FoldsConfig):
    refit_days: float | None = Field(default=None, description="Default: one fit for each fold.")


class LeaderboardConfig(FoldsConfig):
    choices: dict[str, list[str]] = Field(
        default={},
        description='Such as {"estimator": ["lightgbm"], "imbalance": ["all"]}.',
    )
    everything: bool = Field(default=False, description="Every model and every treatment.")
    trials: int | None = Field(default=None, description="The most that a search tries.")
    time_budget: str | None = Field(default=None, description='Of a search, such as "5m".')
    split: str = Field(default="time", description='"time", or "card" for cards never seen.')


def _laid_out(run: Run, config: FoldsConfig) -> tuple[Settings, list[Window]]:
    settings = run.settings.model_copy(
        update={"train_days": config.train_days or run.settings.train_days}
    )
    start = settings.in_utc(config.test_from) if config.test_from else None
    return settings, backtesting.lay_out_folds(
        run.label_times, settings, start, config.test_days, config.folds
    )


@step(
    reads=[training_set], config=LeaderboardConfig, kinds=["scikitlearn"], page="leaderboard.html"
)
def leaderboard(run: Run, config: LeaderboardConfig) -> Outcome:
    """Recipes that were tried before on the same data and folds are kept, and not tried again."""
    from fraud_assets.lab.comparing import Comparison
    from fraud_assets.lab.plans import plan
    from fraud_assets.reports.lab_pages import render_lab_pages

    settings, folds = _laid_out(run, config)
    budget = config.model_dump(include={"trials", "time_budget"}, exclude_none=True)
    features = rows.feature_groups(run.warehouse)
    recipes = plan(settings.model, features, config.choices, budget, config.everything)
    comparison = Comparison(
        run.home,
        run.fingerprints.of("leaderboard"),
        run.warehouse,
        run.label_times,
        settings,
        folds,
        config.split,
        config.top_k,
    )
    board = comparison.run(recipes, progress)
    run.warehouse.write("leaderboard", board.table(), board.comments())
    run.pages |= render_lab_pages(board)
    return Outcome(board.summary())


@step(
    reads=[training_set], config=BacktestConfig, kinds=["xgboost", "polars"], page="backtest.html"
)
def backtest(run: Run, config: BacktestConfig) -> Outcome:
    """Also writes `backtest_scores`."""
    from fraud_assets.reports.backtest_page import render_backtest_page

    settings, folds = _laid_out(run, config)
    table = rows.study_rows(
        run.warehouse, run.label_times, backtesting.rows_needed(folds, settings), folds[0].start
    )
    features, parts = rows.feature_groups(run.warehouse), []
    for fold in backtesting.score_folds(table, features, folds, settings, config.refit_days):
        parts.append(fold)
        progress.info(f"fold {len(parts)} of {len(folds)}: {fold.height:,} rows scored")
    scored = pl.concat(parts)
    summary = backtesting.summarise(scored, folds, config.top_k)
    run.warehouse.write("backtest", summary)
    run.warehouse.write("backtest_scores", scored)
    run.pages["backtest.html"] = render_backtest_page(summary, scored)
    overall = summary.filter(
        pl.col("fold").is_null(), population=backtesting.ALL_ROWS, scorer=backtesting.MODEL
    )
    figures = dict(overall.select("metric", "value").drop_nulls().rows())
    return Outcome(f"{len(folds)} folds from {folds[0].start:%Y-%m-%d %H:%M} UTC", metadata=figures)
