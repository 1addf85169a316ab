"""Writes CSV that is safe to open in a spreadsheet."""

import polars as pl

RISKY = r"^([=+\-@\t\r\n]|0\d+$|\d{12,}$|\d+[eE]\d+$)"


def as_csv(rows: pl.DataFrame) -> str:
    """Puts ' before each cell that a spreadsheet would run as a formula, or round."""
    plain = rows.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
    guarded = plain.with_columns(pl.col(pl.String).str.replace(RISKY, "'${1}"))
    return guarded.write_csv(
        include_bom=True, quote_style="non_numeric", datetime_format="%Y-%m-%d %H:%M:%S"
    )
