"""Cleans the transactions, labels them, and describes them."""

import dagster as dg

from fraud_assets.assets.resources import WarehouseResource
from fraud_assets.assets.results import Results, page_path, results
from fraud_assets.assets.specs import Check, asset_specs
from fraud_assets.reports.gather import read_data_status
from fraud_assets.warehouse.cleaning import write_cleaned
from fraud_assets.warehouse.labels import write_labels
from fraud_assets.warehouse.raw import extra_comments
from fraud_assets.warehouse.tables import Warehouse

ROWS_RECONCILED = Check(
    "cleaned_transactions",
    "rows_reconciled",
    "Holds one row for each raw id, but for the clearings of other rows.",
    is_blocking=True,
)
JOINED_CLEARINGS = (
    "select count(*) from clearings where matched_by is not null or transaction_id is null"
)
NEW_IDS = """
    select count(*) from (
        select transaction_id from raw_transactions
        where transaction_id in (select transaction_id from raw_transactions where delivery > $last)
        group by transaction_id having min(delivery) > $last
    )
"""


def _count_ids(tables: Warehouse, loaded_before: int | None) -> int:
    """Counts the raw ids. Those of the last load were reconciled with the tables as they stand."""
    if loaded_before is None:
        return int(tables.value("select count(distinct transaction_id) from raw_transactions"))
    before = tables.count("cleaned_transactions") + tables.value(JOINED_CLEARINGS)
    return int(before + tables.value(NEW_IDS, last=loaded_before))


@dg.multi_asset(
    specs=asset_specs(
        "cleaned_transactions",
        *("clearings", "links", "raw_payments", "built_until"),
        deps=["raw_transactions", "raw_responses"],
        group="cleaning",
    ),
    check_specs=[ROWS_RECONCILED.spec()],
    can_subset=True,
)
def cleaned_transactions(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Results:
    with warehouse.draft(context) as draft:
        tables, comments = draft.warehouse, extra_comments(draft.records.deliveries)
        ids = _count_ids(tables, draft.loaded_before)
        draft.rebuild_from = write_cleaned(tables, draft.settings, comments, draft.rebuild_from)
        rows = tables.count("cleaned_transactions")
        replaced = tables.count("raw_transactions") - ids
        note = f"; {replaced:,} more rows repeated or corrected these" if replaced else ""
        joined = tables.value(JOINED_CLEARINGS)
        note += f"; {joined:,} clearings joined them" if joined else ""
        checks = [ROWS_RECONCILED.counts_agree(rows, ids - joined)]
        yield from results(context, draft, f"{rows:,} transactions{note}", checks)


@dg.multi_asset(
    specs=asset_specs(
        "labels",
        *("coverage", "matched_reports", "report_gaps", "daily_labels", "label_counts"),
        *("labels_now", "final_labels", "label_states", "interventions", "payments"),
        deps=["raw_labels", "raw_actions", "cleaned_transactions"],
        group="cleaning",
    ),
    can_subset=True,
)
def labels(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    with warehouse.draft(context) as draft:
        draft.rebuild_from = write_labels(draft.warehouse, draft.settings, draft.rebuild_from)
        yield from results(context, draft, f"{draft.warehouse.count('labels'):,} changes of belief")


@dg.multi_asset(
    specs=asset_specs(
        "profile", deps=["cleaned_transactions", "labels"], group="cleaning", page="data.html"
    )
)
def profile(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    """Also draws the data page."""
    from fraud_assets.reports.data_page import render_data_page

    with warehouse.draft(context) as draft:
        data = read_data_status(draft.warehouse, draft.records, draft.settings)
        draft.warehouse.write("profile", data.columns)
        draft.pages["data.html"] = render_data_page(data)
        counts = {name: getattr(data.counts, name) for name in ("frauds", "genuine", "not_known")}
        summary, path = f"{data.columns.height} columns", page_path(draft, "data.html")
        yield from results(context, draft, summary, path=path, **counts)
