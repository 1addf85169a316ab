"""Renders losses.html, which tells the head of risk what fraud has cost, and where."""

import numpy as np
import polars as pl
import polars.selectors as cs
from markupsafe import Markup

from fraud_assets.monitoring.control import PreventedLosses
from fraud_assets.reports.charts import BLUE, PALE, chart
from fraud_assets.reports.render import render
from fraud_assets.reports.status import Counts
from fraud_assets.settings import Settings
from fraud_assets.settings.section import spell_duration

SPLITS = {"category": "Category", "merchant_country": "Country", "channel": "Channel"}
MONTHS_SHOWN, MONTHS_TOTALLED, VALUES_SHOWN = 24, 12, 10
SPEND, LOSS = pl.col("spend"), pl.col("fraud_amount")
RATES = {
    "basis_points": pl.when(SPEND > 0).then(10_000 * LOSS / SPEND),
    "approval_rate": (pl.col("approvals") / pl.col("attempts")).fill_nan(None),
}
SUMS = cs.numeric().sum()


def render_losses_page(
    months: pl.DataFrame,
    details: pl.DataFrame,
    days: pl.Series,
    prevented: PreventedLosses | None,
    counts: Counts,
    settings: Settings,
) -> str:
    """The totals and splits are of the `days` whose labels are in, so no rate is flattered."""
    as_floats = cs.decimal().cast(pl.Float64)
    months, complete = (
        months.tail(MONTHS_SHOWN).with_columns(as_floats),
        details.filter("is_complete"),
    )
    newest = complete["month"].unique().sort().tail(MONTHS_TOTALLED)
    complete = complete.filter(pl.col("month").is_in(newest.implode())).with_columns(as_floats)
    return render(
        "losses.html",
        counts=counts,
        prevented=prevented,
        label_delay=spell_duration(settings.label_delay),
        months=months.reverse().rows(named=True),
        totalled=days.filter(days.dt.month_start().is_in(newest.implode())).to_list(),
        total=complete.select(SUMS).with_columns(**RATES).row(0, named=True),
        flagged=months.select(SUMS).row(0, named=True),
        charts={
            "Fraud losses, in basis points of spend": _by_month(months, "basis_points"),
            "Fraud losses": _by_month(months, "fraud_amount"),
        },
        splits={
            title: _split(complete, name)
            for name, title in SPLITS.items()
            if complete[name].count()
        },
    )


def _split(details: pl.DataFrame, column: str) -> list[dict[str, object]]:
    """Lists the values with the greatest losses, and then all the others as one."""
    value = pl.col(column).fill_null("(empty)").alias("value")
    ranked = (
        details.group_by(value).agg(SUMS).sort(LOSS, SPEND, "value", descending=[True, True, False])
    )
    shown = VALUES_SHOWN + (ranked.height == VALUES_SHOWN + 1)
    rest = ranked.slice(shown)
    others = rest.select(pl.lit(f"({rest.height:,} others)").alias("value"), SUMS).head(rest.height)
    return pl.concat([ranked.head(shown), others]).with_columns(**RATES).rows(named=True)


def _by_month(months: pl.DataFrame, column: str) -> Markup | None:
    if not months[column].sum():
        return None
    places, step = np.arange(months.height), months.height // 7 + 1
    with chart(margins=(0.18, 0.19)) as drawing:
        for is_complete, colour, label in ((True, BLUE, "Complete"), (False, PALE, "Incomplete")):
            shown = (months["is_complete"] == is_complete).to_numpy()
            if shown.any():
                heights = months[column].fill_null(0).filter(shown)
                drawing.axes.bar(places[shown], heights, color=colour, label=label)
        drawing.axes.set_xticks(places[::step], months["month"].dt.strftime("%b\n%Y")[::step])
    return drawing.svg
