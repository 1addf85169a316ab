"""Checks a new file against the Great Expectations suites in expectations/."""

import gc
import json
import math
from collections.abc import Mapping
from functools import cache
from threading import RLock
from typing import Any

import polars as pl

from fraud_assets.base import worker
from fraud_assets.base.errors import FraudError
from fraud_assets.quality.findings import Finding

SUITES = "expectations/*.json"
NO_SUITE = "Fix expectations/{name}.json, which is no suite: {error}"
# A home's first labelled file is assumed to have about the lowest rate of the public data sets.
ASSUMED_FRAUD_RATE = 0.002
FREED_BYTES = 10_000_000
"""Smaller rows are left until the next file's take their place."""


def get_ready() -> None:
    """Starts to import Great Expectations in the worker while the caller does other work."""
    worker.begin(_warm_up)


def run_suites(
    rows: pl.DataFrame, suites: Mapping[str, str], fraud_rate: float | None
) -> list[Finding]:
    """Runs the suites. `fraud_rate` comes from the home's earlier files, if they had frauds."""
    labelled = rows["is_fraud"].count() if "is_fraud" in rows.columns else 0
    expected_frauds = labelled * (fraud_rate or ASSUMED_FRAUD_RATE)
    needed = _named_columns(rows, "".join(suites.values()))
    get_ready()
    findings = worker.call(_run, needed, suites, expected_frauds)
    if needed.estimated_size() > FREED_BYTES:
        worker.begin(_free_rows)
    return findings


def _named_columns(rows: pl.DataFrame, suite: str) -> pl.DataFrame:
    """Selects only the columns that the suite names, since a pandas frame is heavy."""
    return rows.select(name for name in rows.columns if name in suite or name == "line")


@cache
def _warm_up() -> None:
    from tqdm import tqdm

    # Its default lock is a system semaphore, which would be left behind when the worker is ended.
    tqdm.set_lock(RLock())
    _batches()
    # This context is frozen below, and so would never let go of a file's rows.
    _batches.cache_clear()
    # Otherwise each `_free_rows` would search the library's million objects, for half a second.
    gc.freeze()


def _free_rows() -> None:
    """Frees the rows, which the library holds in reference cycles and in its last context."""
    import pyarrow

    _batches.cache_clear()
    _batches()
    gc.collect()
    pyarrow.default_memory_pool().release_unused()


@cache
def _batches() -> Any:
    import great_expectations as gx

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}  # type: ignore[assignment]
    asset = context.data_sources.add_pandas("files").add_dataframe_asset("file")
    return asset.add_batch_definition_whole_dataframe("whole")


def _run(rows: pl.DataFrame, suites: Mapping[str, str], expected_frauds: float) -> list[Finding]:
    batches = _batches()
    import great_expectations as gx
    from great_expectations.exceptions.exceptions import GreatExpectationsError

    findings = []
    for name, text in suites.items():
        try:
            suite = gx.ExpectationSuite(**json.loads(text))
        except (ValueError, TypeError, KeyError, GreatExpectationsError) as error:
            raise FraudError(NO_SUITE.format(name=name, error=error)) from None
        suite.expectations = [
            one for one in suite.expectations if _applies(one, rows, expected_frauds)
        ]
        if not suite.expectations:
            continue
        needed = _named_columns(rows, text)
        frame = needed.with_columns(pl.col(pl.Decimal, pl.Boolean).cast(pl.Float64)).to_pandas()
        batch = batches.get_batch({"dataframe": frame})
        results = batch.validate(suite, result_format="BASIC").results
        findings += [_finding(name, result) for result in results]
    return findings


def hard_bounds(suites: Mapping[str, str]) -> dict[str, tuple[float, float]]:
    """Returns each column's bounds that every row must keep, and that a request must keep too."""
    bounds = {}
    for name, text in suites.items():
        try:
            for one in json.loads(text)["expectations"]:
                rule = one["kwargs"]
                is_hard = (
                    rule.get("mostly", 1) == 1 and one.get("severity", "critical") == "critical"
                )
                ends = rule.get("min_value", -math.inf), rule.get("max_value", math.inf)
                is_range = one["type"] == "expect_column_values_to_be_between"
                if is_range and is_hard and all(isinstance(end, int | float) for end in ends):
                    bounds[rule["column"]] = ends
        except (ValueError, TypeError, KeyError) as error:
            raise FraudError(NO_SUITE.format(name=name, error=error)) from None
    return bounds


def _applies(expectation: Any, rows: pl.DataFrame, expected_frauds: float) -> bool:
    """Returns False if the layout lacks the expectation's columns, or the file is too small."""
    named = (getattr(expectation, key, None) for key in ("column", "column_A", "column_B"))
    columns = [column for column in named if column]
    if not set(columns) <= set(rows.columns):
        return False
    meta = expectation.meta or {}
    values = min((rows[column].count() for column in columns), default=rows.height)
    return bool(
        rows.height >= meta.get("min_rows", 0)
        and values >= meta.get("min_values", 0)
        and expected_frauds >= meta.get("min_expected_frauds", 0)
    )


def _finding(suite: str, validation: Any) -> Finding:
    """Keeps counts and aggregates only: the library's own results quote values from the rows."""
    config, result = validation.expectation_config, validation.result
    arguments = {k: v for k, v in config.kwargs.items() if k not in ("batch_id", "result_format")}
    rule = f"{config.type}({', '.join(f'{k}={v}' for k, v in arguments.items())})"
    if not result:
        raise FraudError(f"Fix expectations/{suite}.json: {rule} cannot be applied to its column.")
    if "unexpected_count" in result:
        observed = f"{result['unexpected_count']:,} of {result['element_count']:,} rows fail"
    else:
        value = result.get("observed_value")
        observed = f"{value:.4g}" if isinstance(value, int | float) else "see the file"
    limits = ", ".join(
        f"{k} {v:,.10g}"
        for k, v in arguments.items()
        if isinstance(v, int | float) and not isinstance(v, bool)
    )
    described = f"{config.description} [{limits}]" if limits else config.description
    return Finding(
        suite=suite,
        expectation=described if config.description else rule,
        observed=observed,
        passed=bool(validation.success),
        is_warning=config.severity.value != "critical",
    )
