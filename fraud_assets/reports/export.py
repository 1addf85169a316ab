"""Alerts as a CSV file that is safe to open in a spreadsheet."""

import polars as pl


def alerts_csv(alerts: pl.DataFrame) -> str:
    """A cell that a spreadsheet would run as a formula, or round as a number, starts with '."""
    plain = alerts.with_columns(pl.col("reasons").list.join("; "))
    risky = r"^([=+\-@\t\r\n]|0\d+$|\d{12,}$|\d+[eE]\d+$)"
    guarded = plain.with_columns(pl.col(pl.String).str.replace(risky, "'${1}"))
    return guarded.write_csv(
        include_bom=True, quote_style="non_numeric", datetime_format="%Y-%m-%d %H:%M:%S"
    )
