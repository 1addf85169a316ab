"""Shows, as asset checks, how the new files fared at the door."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import dagster as dg

from fraud_assets.assets.specs import Check
from fraud_assets.base import bundled
from fraud_assets.ingest.arrivals import STILL_GROWING
from fraud_assets.ingest.intake import Receipt
from fraud_assets.purge.search import find_card_data
from fraud_assets.quality.suites import SUITES
from fraud_assets.records.deliveries import Delivery, Refusal
from fraud_assets.records.records import Records

RAW = "raw_transactions"
FILES_ACCEPTED = Check(
    RAW,
    "files_accepted",
    "No new file was refused, and no refused one lies in the inbox. The run goes on without them.",
)
FILES_WHOLE = Check(
    RAW,
    "files_whole",
    "No file was left for later because it is still being written.",
    is_warning=True,
)
ROWS_READABLE = Check(
    RAW, "rows_readable", "No row of a new file went to `rejected_rows`.", is_warning=True
)
MAPPING_CURRENT = Check(
    RAW, "mapping_current", "Every loaded file was read with today's mapping.", is_warning=True
)
# It only warns, since stopping the nights would take nothing out of the records.
NO_CARD_DATA = Check(RAW, "no_card_data", "The records hold no card data.", is_warning=True)
PURGE = (
    "This home holds card data. Stop the service and `fraud ui`, and run `fraud purge`. It keeps "
    "every transaction, and rebuilds the warehouse without any tables that you added."
)
SUITE_CHECKS = [
    Check(RAW, name, f"Each new file meets the Great Expectations suite expectations/{name}.json.")
    for name in bundled.texts(SUITES)
    if name.isidentifier()
]
CHECKS = [FILES_ACCEPTED, FILES_WHOLE, ROWS_READABLE, MAPPING_CURRENT, NO_CARD_DATA, *SUITE_CHECKS]
MOST_FINDINGS_SHOWN, MOST_PLACES_SHOWN = 50, 10
STILL_REFUSED = "This stays an error until each refused file is mended, or taken out of the inbox."


def results(receipt: Receipt, records: Records) -> Iterator[dg.AssetCheckResult]:
    refused = [*receipt.refused, *receipt.refused_before]
    advice = [STILL_REFUSED] if receipt.refused_before else []
    yield FILES_ACCEPTED.result(
        [*Receipt(refused=refused).refusal_messages(), *advice],
        "No file was refused.",
        accepted=len(receipt.accepted),
        refused=len(receipt.refused),
        refused_on_earlier_runs=len(receipt.refused_before),
    )
    yield FILES_WHOLE.result(
        [STILL_GROWING.format(", ".join(receipt.growing))] if receipt.growing else [],
        "No file was still being written.",
        left_for_later=len(receipt.growing),
    )
    with_rejects = [delivery for delivery in receipt.accepted if delivery.rows_rejected]
    yield ROWS_READABLE.result(
        [
            f"{one.file}: {one.rows_rejected:,} unreadable rows were rejected; see rejected_rows."
            for one in with_rejects
        ],
        "Every row was read.",
        rejected_rows=sum(delivery.rows_rejected for delivery in with_rejects),
    )
    outdated = ", ".join(delivery.file for delivery in receipt.outdated)
    yield MAPPING_CURRENT.result(
        [f"The mapping has changed. For it to take effect, supply these files again: {outdated}"]
        if outdated
        else [],
        "Every file was read with today's mapping.",
        outdated_files=len(receipt.outdated),
    )
    places = find_card_data(records)
    problems = [PURGE, *places[:MOST_PLACES_SHOWN]] if places else []
    yield NO_CARD_DATA.result(problems, "None was found.", places=len(places))
    # On a night without a new export, the newest one's results stay on show.
    exports = [delivery for delivery in receipt.accepted if delivery.kind == "transactions"]
    judged: list[Delivery | Refusal] = [
        *refused,
        *(exports or records.deliveries.in_force("transactions")[-1:]),
    ]
    for check in SUITE_CHECKS:
        yield _suite_result(check, judged)


def _suite_result(check: Check, files: Sequence[Delivery | Refusal]) -> dg.AssetCheckResult:
    findings = [
        (file.file, one) for file in files for one in file.findings if one.suite == check.name
    ]
    failed = [(file, finding) for file, finding in findings if not finding.passed]
    shown = sorted(findings, key=lambda pair: pair[1].passed)[:MOST_FINDINGS_SHOWN]
    rows = [
        dg.TableRecord(
            {"file": file, **one.model_dump(include={"expectation", "observed", "passed"})}
        )
        for file, one in shown
    ]
    table = dg.MetadataValue.table(rows) if rows else "nothing in this suite applies to these files"
    severity = replace(check, is_warning=all(finding.is_warning for _, finding in failed))
    return severity.result(
        [f"{file}: {finding}" for file, finding in failed[:MOST_FINDINGS_SHOWN]],
        f"{len(findings)} expectations met.",
        observed=table,
    )
