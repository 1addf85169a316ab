"""Renders data.html, the page that describes the transactions."""

from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import polars.selectors as cs
from markupsafe import Markup

from fraud_assets.base.schema import TRANSACTION_FIELDS
from fraud_assets.reports.data_charts import correlations, distribution, volume_and_rate
from fraud_assets.reports.render import render
from fraud_assets.reports.status import DataStatus
from fraud_assets.settings.section import parse_duration, spell_duration

MOST_VALUES, MOST_NUMBERS = 14, 40
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
AMOUNT_EDGES = (1, 5, 10, 25, 50, 100, 250, 500, 1_000)
GAPS = ("10s", "30s", "1m", "2m", "3m", "5m", "10m", "30m", "1h", "6h", "1d")
IDS = [name for name, field in TRANSACTION_FIELDS.items() if field.kind in ("id", "token")]
NOT_SHOWN = (*IDS, "merchant_name", "reverses_id", "repeats_purchase", "is_fraud")
FLAGS = {
    "is_declined": "Declines",
    "is_reversal": "Reversals",
    "is_refund": "Refunds",
    "is_multi_swipe": "Multi-swipes",
}
IS_APPROVED_PAYMENT = ~pl.any_horizontal("is_declined", "is_reversal", "is_refund").fill_null(False)
HOUR = pl.col("local_time").dt.hour()


def render_data_page(data: DataStatus) -> str:
    is_refund = pl.col("type").eq_missing("refund") if "type" in data.rows else pl.lit(False)
    rows = data.rows.drop("is_covered").with_columns(is_refund=is_refund)
    numbers = rows.select(cs.numeric())[:, :MOST_NUMBERS]
    coded = rows.select(
        (cs.string() | cs.boolean()) - cs.by_name(*NOT_SHOWN, *FLAGS, require_all=False)
    )
    flags = {flag: label for flag, label in FLAGS.items() if rows[flag].any()}
    return render(
        "data.html",
        data=data,
        empty=data.columns.filter(null_share=1)["source_column"].to_list(),
        rates=_rates(data) if rows.height else {},
        distributions={column.name: distribution(column) for column in numbers},
        correlations=correlations(
            numbers.hstack(rows.select(cs.boolean().exclude("repeats_purchase")))
        ),
        values={column.name: _commonest(column) for column in coded if column.count()},
        totals={"Approved payments": _totals(rows.filter(IS_APPROVED_PAYMENT))}
        | {label: _totals(rows.filter(flag)) for flag, label in FLAGS.items()},
        by_hour={
            f"{label} by hour": volume_and_rate(_grouped(rows, HOUR, flag), label)
            for flag, label in flags.items()
        },
        by_merchant={label: _by_merchant(rows, flag) for flag, label in flags.items()},
        gaps=_gaps(data.repeat_gaps, data.settings.multi_swipe_window),
    )


def _grouped(rows: pl.DataFrame, group: pl.Expr, flag: str = "label") -> pl.DataFrame:
    groups = rows.lazy().group_by(group.alias("group")).agg(rows=pl.len(), rate=pl.mean(flag))
    return groups.sort("group").collect()


def _rates(data: DataStatus) -> dict[str, Markup]:
    # Rates count only the rows whose labels are in. Among the others, mostly frauds are known.
    time, now = pl.col("occurred_at"), pl.lit(data.counts.now_at)
    is_in = pl.col("is_covered") & (time <= now - data.settings.label_delay)
    rows = data.rows.filter(time.is_between(pl.lit(data.counts.first_at), now))
    rows = rows.with_columns(label=pl.when(is_in).then("is_fraud"))
    band = pl.lit(pl.Series(np.searchsorted(AMOUNT_EDGES, rows["amount"].to_numpy(), "right")))
    bands = ["under 1", *(f"{low}–{high}" for low, high in pairwise(AMOUNT_EDGES)), "1000 up"]

    def named(groups: pl.DataFrame, names: list[str] | tuple[str, ...]) -> pl.DataFrame:
        return groups.with_columns(pl.col("group").replace_strict(dict(enumerate(names))))

    groups = {
        "date": _grouped(rows, pl.col("local_time").dt.date()),
        "hour": _grouped(rows, HOUR),
        "weekday": named(_grouped(rows, pl.col("local_time").dt.weekday() - 1), WEEKDAYS),
        "amount": named(_grouped(rows, band), bands),
    }
    for column, title in (("category", "category"), ("merchant_country", "country")):
        if column in rows.columns:
            ranked = _grouped(rows, pl.col(column)).sort("rows", "group", descending=[True, False])
            groups[title] = ranked.head(MOST_VALUES)
    return {f"By {title}": volume_and_rate(one) for title, one in groups.items()}


def _commonest(column: pl.Series) -> list[tuple[object, int]]:
    counts = column.alias("value").value_counts().sort("count", "value", descending=[True, False])
    others = counts.slice(MOST_VALUES)
    rest = [(f"({others.height:,} others)", int(others["count"].sum()))] if others.height else []
    return [*counts.head(MOST_VALUES).rows(), *rest]


def _totals(rows: pl.DataFrame) -> tuple[object, ...]:
    amount = pl.col("amount")
    return rows.select(
        pl.len(), total=amount.sum(), mean=amount.mean(), median=amount.median()
    ).row(0)


def _by_merchant(rows: pl.DataFrame, flag: str) -> list[dict[str, object]]:
    merchants = rows.group_by("merchant_id").agg(
        cs.matches("^merchant_name$").max(),
        count=pl.sum(flag),
        share=pl.mean(flag),
        total=pl.col("amount").filter(flag).sum(),
    )
    flagged = merchants.filter(pl.col("count") > 0)
    return flagged.sort("count", "merchant_id", descending=[True, False]).head(8).rows(named=True)


def _gaps(seconds: pl.Series, window: timedelta) -> list[tuple[str, int, int, bool]]:
    """Returns for each possible window the repeats it adds, all it flags, and whether it is set."""
    windows = sorted({*map(parse_duration, GAPS), window})
    flagged = [int((seconds <= one.total_seconds()).sum()) for one in windows]
    return [
        (spell_duration(one), count - before, count, one == window)
        for one, (before, count) in zip(windows, pairwise([0, *flagged]), strict=True)
    ]
