"""Previews how a file would be loaded, in figures that the user can compare with the bank's."""

import polars as pl
from rich import box
from rich.table import Table

from fraud_assets.cli.common import console, print_section, printable
from fraud_assets.ingest.draft_settings import KnownIds
from fraud_assets.ingest.intake import ReadFile
from fraud_assets.ingest.layouts import OWN
from fraud_assets.ingest.types import with_steps

PREVIEW_ROWS = 2
TYPES_SHOWN = 8
MADE_FROM = {
    "card_id": "card_number",
    "card_last4": "card_number",
    "cvv_matches": "entered_cvv",
    "is_declined": "response",
}


def print_preview(name: str, read: ReadFile, known: KnownIds | None) -> None:
    layout, rows, rejected = read.layout, read.rows, read.file.rejected()
    mapping = "fraud.toml" if layout.name == OWN else f"the shipped {layout.name} layout"
    console.print(printable(f"{name} is mapped by {mapping}, as {read.kind}."))
    console.print(_first_rows(read), soft_wrap=False)
    print_section(
        "Rows",
        f"{rows.height:,} can be read, and {rejected.height:,} cannot",
        *([f"{n:,} more are left out by `ignored_words`"] if (n := read.file.rows_ignored) else []),
        *(
            f"line {line}: {column or 'it'} {reason}"
            for line, column, reason in rejected.head(PREVIEW_ROWS).rows()
        ),
    )
    if rows.is_empty():
        return
    times = rows["occurred_at" if read.kind == "transactions" else "known_at"].sort()
    print_section(
        "Time",
        f"{times[0]:%Y-%m-%d %H:%M} to {times[-1]:%Y-%m-%d %H:%M} UTC",
        f"a time without an offset is read in {layout.settings.timezone} (`timezone`)",
    )
    if read.kind == "transactions":
        remaining = _remaining(rows)
        print_section("Amounts", *_totals(remaining))
        print_section("Ids", *_ids(rows))
        print_section("Labels", _labels(remaining))
    else:
        print_section("Labels", _report_labels(rows))
        if known:
            print_section("Matches", _matches(rows, known))
    warnings = [str(one) for one in read.findings if not one.passed]
    print_section("Warning", *warnings)


def _first_rows(read: ReadFile) -> Table:
    shown, given = read.rows.head(PREVIEW_ROWS), read.file.given
    grid = Table(
        "ours",
        "theirs",
        *(f"line {line}" for line in shown["line"]),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        show_edge=False,
    )
    for heading in grid.columns:
        heading.overflow = "fold"
    for column in shown.drop("line", "row_hash", strict=False):
        source = given.get(column.name, given.get(MADE_FROM.get(column.name, "")))
        made_up = "(a hash of the row)" if column.name == "transaction_id" else "(every row)"
        theirs = made_up if source is None else source.name
        grid.add_row(*map(printable, [column.name, theirs, *column]))
    return grid


def _remaining(rows: pl.DataFrame) -> pl.DataFrame:
    """Keeps the last row of each id. If that row has no label, it takes the last earlier one."""
    if "is_fraud" in rows:
        rows = rows.with_columns(pl.col("is_fraud").forward_fill().over("transaction_id"))
    return rows.unique("transaction_id", keep="last")


def _totals(rows: pl.DataFrame) -> list[str]:
    is_declined = pl.col("is_declined") if "is_declined" in rows else pl.lit(False)
    kind = (
        pl.when(is_declined)
        .then(pl.lit("declined"))
        .when(pl.col("step") == "reversal")
        .then(pl.lit("money back"))
        .otherwise("type")
        .fill_null("purchase")
    )
    totals = (
        with_steps(rows.lazy())
        .collect()
        .group_by(kind.alias("kind"))
        .agg(pl.len(), pl.col("amount").abs().sum())
        .sort("len", "kind", descending=[True, False])
    )
    lines = [f"{kind}: {count:,}, for {total:,.2f}" for kind, count, total in totals.rows()]
    if (more := len(lines) - TYPES_SHOWN) > 0:
        return [*lines[:TYPES_SHOWN], f"and {more:,} more types"]
    return lines


def _ids(rows: pl.DataFrame) -> list[str]:
    lines = [
        f"{things}: {rows[ours].drop_nulls().n_unique():,}"
        if ours in rows
        else f"{things}: none is mapped, so the model will know nothing of their history"
        for ours, things in (("card_id", "cards"), ("merchant_id", "merchants"))
    ]
    if repeats := rows.height - rows["transaction_id"].n_unique():
        lines.append(f"rows that replace an earlier one with their id: {repeats:,}")
    return lines


def _labels(rows: pl.DataFrame) -> str:
    if "is_fraud" not in rows:
        return "none in this file"
    return "{:,} fraud, {:,} genuine, {:,} not known".format(*_label_counts(rows))


def _report_labels(rows: pl.DataFrame) -> str:
    return "{:,} fraud, {:,} withdrawn, {:,} open or other disputes".format(*_label_counts(rows))


def _label_counts(rows: pl.DataFrame) -> tuple[int, int, int]:
    labels = rows["is_fraud"]
    return int(labels.sum()), int((~labels).sum()), labels.null_count()


def _matches(rows: pl.DataFrame, known: KnownIds) -> str:
    if known.ids.is_empty():
        return "not known: no export with a transaction_id is loaded, in the inbox, or beside this"
    count = rows["transaction_id"].is_in(known.ids.implode()).sum()
    where = f"a transaction in {', '.join(known.files)}" if known.files else "a loaded transaction"
    advice = "" if count else ". Check `transaction_id` in both mappings"
    return f"{count:,} of {rows.height:,} reports match {where}{advice}"
