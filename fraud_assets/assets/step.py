"""Makes an asset of a plain function, with what all our assets have in common."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import dagster as dg
import duckdb

from fraud_assets.assets.run import Run, RunOptions, progress
from fraud_assets.errors import FraudError, advice_on
from fraud_assets.nightly.fingerprints import INPUTS, code_digest
from fraud_assets.nightly.webhook import News
from fraud_assets.storage.warehouse import TABLES

BLOCKED = "A blocking check stopped {step}: {causes} Nothing was published."
WRITE_ERRORS = (
    OSError,
    sqlite3.OperationalError,
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.TransactionException,
)


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    is_blocking: bool = False
    is_warning: bool = False

    def result(
        self, problems: Sequence[str], otherwise: str, **observed: Any
    ) -> dg.AssetCheckResult:
        """Passes if there are no problems."""
        return dg.AssetCheckResult(
            check_name=self.name,
            passed=not problems,
            severity=dg.AssetCheckSeverity.WARN if self.is_warning else dg.AssetCheckSeverity.ERROR,
            description="\n".join(problems) or otherwise,
            metadata=observed,
        )


@dataclass(frozen=True)
class Outcome:
    summary: str
    checks: Sequence[dg.AssetCheckResult] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    changes: Sequence[str] = ()
    """For the overview."""
    news: Sequence[News] = ()
    """For the webhook."""

    def failures_of(self, names: Set[str]) -> str:
        failed = [one for one in self.checks if one.check_name in names and not one.passed]
        return " ".join(str(one.description) for one in failed)


def step(
    *,
    reads: Sequence[dg.AssetsDefinition] = (),
    checks: Sequence[Check] = (),
    kinds: Sequence[str] = ("duckdb",),
    page: str | None = None,
    config: type[dg.Config] | None = None,
    is_last: bool = False,
) -> Callable[[Callable[..., Outcome]], dg.AssetsDefinition]:
    """The function writes the table of its own name. The last step of a run publishes them all."""

    def define(build: Callable[..., Outcome]) -> dg.AssetsDefinition:
        name = build.__name__
        blocking = {check.name for check in checks if check.is_blocking}
        about = [TABLES[name]["about"]] if name in TABLES else []

        @dg.asset(
            name=name,
            description=" ".join([*about, " ".join((build.__doc__ or "").split())]).strip(),
            group_name="fraud",
            deps=reads,
            kinds=set(kinds),
            code_version=code_digest(name) if name in INPUTS else None,
            op_tags={"dagster/priority": -1} if is_last else None,
            config_schema=config.to_fields_dict() if config else None,
            check_specs=[
                dg.AssetCheckSpec(
                    one.name, asset=name, description=one.description, blocking=one.is_blocking
                )
                for one in checks
            ],
        )
        def asset(context: dg.AssetExecutionContext, options: RunOptions) -> dg.MaterializeResult:  # type: ignore[type-arg]
            run, started = options.run, perf_counter()
            run.selected = _selected(context)
            run.log_warning = context.log.warning
            progress.debug(name)
            with _plain_failures(run):
                run.require([source.key.path[-1] for source in reads])
                given = context.op_execution_context.op_config
                outcome = build(run, config(**given)) if config else build(run)
                metadata = {"summary": outcome.summary, **outcome.metadata}
                metadata |= _table_metadata(run, name) | _page_metadata(run, page)
                context.log.info(outcome.summary)
                if stops := outcome.failures_of(blocking):
                    run.abandon(BLOCKED.format(step=name, causes=stops))
                    context.log.error(str(run.failure))
                else:
                    timing = {"step": name, "seconds": perf_counter() - started}
                    progress.info(outcome.summary, extra=timing)
                    _finish(context, run, outcome)
            return dg.MaterializeResult(metadata=metadata, check_results=outcome.checks)

        return asset

    return define


def _selected(context: dg.AssetExecutionContext) -> set[str]:
    of_job = {key.path[-1] for key in context.job_def.asset_layer.executable_asset_keys}
    return of_job & set(context.run.step_keys_to_execute or of_job)


def _table_metadata(run: Run, table: str) -> dict[str, Any]:
    if table not in TABLES:
        return {}
    columns = [dg.TableColumn(*column) for column in run.warehouse.columns(table)]
    # Counting a view would run it.
    return {
        "dagster/row_count": run.warehouse.count(TABLES[table].get("rows_of", table)),
        "dagster/column_schema": dg.TableSchema(columns),
    }


def _page_metadata(run: Run, page: str | None) -> dict[str, Any]:
    """Some browsers follow no link from a web page to a file, so the path is given too."""
    if page is None:
        return {}
    path = run.home.reports / page
    return {"page": dg.MetadataValue.url(path.as_uri()), "path": dg.MetadataValue.path(path)}


def _finish(context: dg.AssetExecutionContext, run: Run, outcome: Outcome) -> None:
    """The last step publishes. As the resource closes, a failure would not fail the run."""
    run.note_built(context.asset_key.path[-1])
    run.changes += outcome.changes
    for news in outcome.news:
        run.tell(news)
    if run.finished >= run.selected:
        for path in run.publish():
            run.warn(f"You wrote to an earlier warehouse, so it is kept: {path}")


@contextmanager
def _plain_failures(run: Run) -> Iterator[None]:
    """Any failure dooms the run, so the steps that Dagster still starts fail at once."""
    if not run.failure:
        try:
            yield
            return
        except FraudError as error:
            run.abandon(f"{error} Nothing was published.")
        except WRITE_ERRORS as error:
            run.abandon(
                f"The home could not be written: {error}. Nothing was published, and no record is "
                f"lost. {advice_on(error)}"
            )
        except Exception as error:
            run.abandon(f"A step failed with {type(error).__name__}. Nothing was published.")
            raise
    raise dg.Failure(run.failure, allow_retries=False) from None
