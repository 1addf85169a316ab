"""The backtest and the leaderboard, which take minutes and are built on demand.

A study reads the published warehouse, and takes the home's lock only to add its results. Its low
priority puts it after the step that publishes, so it can neither delay nor doom a night's tables.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import dagster as dg
import polars as pl
from pydantic import Field

from fraud_assets.assets.resources import WarehouseResource, progress
from fraud_assets.assets.results import Results, page_path, results
from fraud_assets.assets.specs import asset_specs
from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.policy.backtest import decided, policy_figures
from fraud_assets.decisions.policy.stored import policy_of, with_columns
from fraud_assets.evaluation import backtest as backtesting
from fraud_assets.features.table import feature_groups
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.modeling.training_rows import label_times, study_rows
from fraud_assets.modeling.windows import TooLittleData, Window
from fraud_assets.records.records import Records
from fraud_assets.settings import Settings
from fraud_assets.warehouse.draft import Draft
from fraud_assets.warehouse.fingerprints import Fingerprints
from fraud_assets.warehouse.tables import Warehouse

LAST = {"dagster/priority": -2}


class FoldsConfig(dg.Config):
    test_from: str | None = Field(default=None, description="The first fold's start, in ISO form.")
    test_days: float | None = Field(None, gt=0, description="The length of each fold.")
    folds: int | None = Field(None, gt=0, description="How many folds.")
    train_days: float | None = Field(None, gt=0, description="Default: as in fraud.toml.")
    top_k: int = Field(default=backtesting.TOP_K, description="Cards reviewed a day.")


class BacktestConfig(FoldsConfig):
    refit_days: float | None = Field(None, gt=0, description="Default: one fit for each fold.")


class LeaderboardConfig(FoldsConfig):
    choices: dict[str, list[str]] = Field(
        default={},
        description='Such as {"estimator": ["lightgbm"], "imbalance": ["all"]}.',
    )
    everything: bool = Field(default=False, description="Every model and every treatment.")
    trials: int | None = Field(default=None, description="The most that a search tries.")
    time_budget: str | None = Field(default=None, description='Of a search, such as "5m".')
    split: str = Field(default="time", description='"time", or "card" for cards never seen.')


class Study(NamedTuple):
    tables: Warehouse
    fingerprints: Fingerprints
    settings: Settings
    folds: list[Window]

    @classmethod
    def of(cls, tables: Warehouse, warehouse: WarehouseResource, config: FoldsConfig) -> "Study":
        settings = settings_of(home := warehouse.home, records := Records(home))
        fingerprints = Fingerprints.at(home.root, settings, records.deliveries.in_force(), tables)
        fingerprints.require({"training_set"}, tables)
        start = settings.in_utc(config.test_from) if config.test_from else None
        folds = backtesting.lay_out_folds(
            label_times(tables), settings, start, config.test_days, config.folds
        )
        own = {"train_days": config.train_days or settings.train_days}
        return cls(tables, fingerprints, settings.model_copy(update=own), folds)

    def check_files_remain(self, draft: Draft) -> None:
        in_force = draft.records.deliveries.in_force()
        if any(delivery not in in_force for delivery in self.fingerprints.deliveries):
            raise FraudError("A file was withdrawn while the study ran. Run it again.")


@contextmanager
def skipped_on_little_data(context: dg.AssetExecutionContext, asset: str) -> Iterator[None]:
    """Too few frauds are no fault, so the asset is left unbuilt and the run succeeds."""
    try:
        yield
    except TooLittleData as cause:
        context.log.warning(f"{asset} was not built: {cause}")
        context.log_event(dg.AssetObservation(asset, str(cause), {"not built": str(cause)}))


@dg.multi_asset(
    specs=asset_specs(
        "backtest",
        "backtest_scores",
        "backtest_policy",
        deps=["training_set"],
        group="studies",
        page="backtest.html",
    ),
    can_subset=True,
    op_tags=LAST,
)
def backtest(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, config: BacktestConfig
) -> Results:
    from fraud_assets.reports.backtest_page import render_backtest_page

    with warehouse.published() as tables, skipped_on_little_data(context, "backtest"):
        _, _, settings, folds = study = Study.of(tables, warehouse, config)
        rows = study_rows(tables, backtesting.rows_needed(folds, settings), folds[0].start)
        features, parts = feature_groups(tables), []
        policy = policy_of(warehouse.home, Records(warehouse.home), tables)
        if policy.fault:
            raise FraudError(policy.fault)
        for part in backtesting.score_folds(rows, features, folds, settings, config.refit_days):
            parts.append(part)
            progress.info(f"fold {len(parts)} of {len(folds)}: {part.height:,} rows scored")
        summary = backtesting.summarise(scored := pl.concat(parts), folds, config.top_k)
        scored = decided(scored, with_columns(tables, scored, policy.decider.reads), policy.decider)
        page = render_backtest_page(summary, scored, of_policy := policy_figures(scored, folds))
        overall = summary.filter(
            pl.col("fold").is_null(), population=backtesting.ALL_ROWS, scorer=backtesting.MODEL
        )
        figures = dict(overall.select("metric", "value").drop_nulls().rows())
        with warehouse.draft() as draft:
            study.check_files_remain(draft)
            draft.warehouse.write("backtest", summary)
            draft.warehouse.write("backtest_scores", scored)
            draft.warehouse.write("backtest_policy", of_policy)
            draft.pages["backtest.html"] = page
            text = f"{len(folds)} folds from {folds[0].start:%Y-%m-%d %H:%M} UTC"
            built = [
                *results(context, draft, text, path=page_path(draft, "backtest.html"), **figures)
            ]
            warehouse.publish()
        yield from built


@dg.multi_asset(
    specs=asset_specs(
        "leaderboard", deps=["training_set"], group="studies", page="leaderboard.html"
    ),
    can_subset=True,
    op_tags=LAST,
)
def leaderboard(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, config: LeaderboardConfig
) -> Results:
    """Keeps the recipes that were tried before on the same data and folds, and tries the rest."""
    from fraud_assets.lab.comparison import Comparison
    from fraud_assets.lab.pages import render_lab_pages
    from fraud_assets.lab.plans import plan

    with warehouse.published() as tables, skipped_on_little_data(context, "leaderboard"):
        _, fingerprints, settings, folds = study = Study.of(tables, warehouse, config)
        budget = config.model_dump(include={"trials", "time_budget"}, exclude_none=True)
        features, inputs = feature_groups(tables), fingerprints.of("leaderboard")
        recipes = plan(settings.model, features, config.choices, budget, config.everything)
        board = Comparison(
            warehouse.home, inputs, tables, settings, folds, config.split, config.top_k
        ).run(recipes, progress)
        pages = render_lab_pages(board)
        with warehouse.draft() as draft:
            study.check_files_remain(draft)
            draft.warehouse.write("leaderboard", board.table(), board.comments())
            draft.pages |= pages
            path = page_path(draft, "leaderboard.html")
            built = [*results(context, draft, board.summary(), path=path)]
            warehouse.publish()
        yield from built
