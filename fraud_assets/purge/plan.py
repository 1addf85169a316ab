"""Works out from the deliveries what a purge replaces, and rewrites them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.ingest.layouts import Layout, layout_of
from fraud_assets.ingest.reused_ids import WITHOUT_KEY
from fraud_assets.purge.columns import Exposed
from fraud_assets.purge.replacements import ID, Replacements
from fraud_assets.purge.search import KEYLESS, exposed_columns
from fraud_assets.purge.unfinished import Unfinished
from fraud_assets.records.deliveries import Delivery
from fraud_assets.records.home import Home
from fraud_assets.records.key import token_key
from fraud_assets.records.records import Records

ROWS = "rows.parquet"
# Format 1 took the last four digits with the padding.
ENDS_ALIKE = pl.any_horizontal(
    pl.col("card_last4").str.head(count) == pl.col("filed_last4").str.tail(count)
    for count in (1, 2, 4)
)


@dataclass(frozen=True)
class Plan:
    records: Records
    layout: Layout
    exposed: Mapping[int, Mapping[str, Exposed]]
    """These are the columns with card data in each delivery, by its number."""
    replacements: Replacements
    note: Unfinished

    @classmethod
    def make(cls, home: Home, records: Records) -> "Plan":
        """Plans the purge, and writes the note that marks it as unfinished."""
        deliveries, before = records.deliveries, Unfinished.read(home)
        journal, layout = deliveries.accepted, layout_of(home, records)
        exposed = {
            one.number: exposed_columns(records, journal.scan(one, ROWS), one, before.tokens)
            for one in journal.entries
        }
        columns = layout.mapping("transactions").columns
        for one in deliveries.in_force() if "card_id" in columns else ():
            is_current = one.mapping_digest == layout.mapping_digest("transactions")
            if is_current and _has_exposed_cards(exposed[one.number]):
                raise FraudError(
                    f"The card in {masked_path(one.file)} is a card number. In "
                    f"{home.settings_file}, write `card_number` in place of `card_id`, and "
                    "purge again."
                )
        key = token_key(home, deliveries.key_digest() or before.key_digest)
        is_joined = len(columns.get("card_number", [])) > 1
        replacements = Replacements(key, is_joined or deliveries.padding_mark.exists())
        (plan := cls(records, layout, exposed, replacements, before))._learn()
        tokens = before.tokens | set(replacements.columns.get("card_id", {}).values())
        (note := Unfinished(key_digest=digest(key), tokens=tokens)).write(home)
        return replace(plan, note=note)

    def rewrite_deliveries(self) -> None:
        journal = self.records.deliveries.accepted
        for delivery in sorted(journal.entries, key=self._rewrite_order):
            rows = journal.scan(delivery, ROWS).collect()
            safe = self.replacements.in_rows(rows, self.exposed[delivery.number])
            if (entry := self._entry(delivery, safe)) != delivery or not safe.equals(rows):
                journal.rewrite(entry, {ROWS: safe})

    def _rewrite_order(self, delivery: Delivery) -> tuple[bool, bool, int]:
        """Puts last the deliveries that others need for ids, card numbers or more values."""
        is_exposed = bool(self.exposed[delivery.number])
        return is_exposed, not self._is_keyless(delivery), delivery.rows_accepted

    def _is_keyless(self, delivery: Delivery) -> bool:
        return any(one.what == KEYLESS for one in self.exposed[delivery.number].values())

    def _learn(self) -> None:
        journal = self.records.deliveries.accepted
        refiled = [self._refiled_rows(one) for one in journal.entries if self._is_keyless(one)]
        for pairs in refiled:
            self.replacements.traced.update(pairs["card_id", "filed_card"].rows())
        # Tokens without a key come last, since the numbers in other deliveries may be theirs.
        for delivery in sorted(journal.entries, key=self._is_keyless):
            if columns := self.exposed[delivery.number]:
                self.replacements.learn(journal.scan(delivery, ROWS).collect(), columns)
        # Rows without ids that a later export repeated were not recognised, and count twice.
        for pairs in [*self._repeats(), *(one for one in refiled if "row_hash" in one.columns)]:
            ids = self.replacements.columns[ID]
            ids.update({old: ids.get(new, new) for old, new in pairs[ID, "filed_id"].rows()})

    def _repeats(self) -> Iterator[pl.DataFrame]:
        """Yields the rows without ids that, once purged, equal those of a later file."""
        deliveries = self.records.deliveries
        scans = {one.number: deliveries.accepted.scan(one, ROWS) for one in deliveries.in_force()}
        scans = {at: rows for at, rows in scans.items() if "row_hash" in rows.collect_schema()}
        clean = (rows for at, rows in scans.items() if not self.exposed[at])
        filed = [rows.select("row_hash", filed_id=ID) for rows in clean]
        for number, scan in scans.items():
            if filed and self.exposed[number]:
                safe = self.replacements.in_rows(rows := scan.collect(), self.exposed[number])
                hashes = rows.select(ID, safe["row_hash"]).lazy()
                yield hashes.join(pl.concat(filed), on="row_hash").collect()

    def _refiled_rows(self, keyless: Delivery) -> pl.DataFrame:
        """Pairs the delivery's rows with those that a file has since brought with right tokens."""
        deliveries = self.records.deliveries
        rows = deliveries.scan(keyless, "rows")
        files = [one for one in deliveries.in_force() if one.key_digest and not one.live]
        scans = [rows.clear(), *(deliveries.scan(one, "rows") for one in files)]
        names = rows.collect_schema().names()
        has_ids = "row_hash" not in names
        likeness = [*{"occurred_at", "amount", ID if has_ids else "merchant_id"} & {*names}]
        filed = pl.concat(scans, how="diagonal_relaxed").select(
            *likeness, filed_id=ID, filed_card="card_id", filed_last4="card_last4"
        )
        pairs = rows.join(filed, on=likeness).filter(has_ids | ENDS_ALIKE).unique([ID, "filed_id"])
        return pairs.filter(pl.col(ID).is_unique() & pl.col("filed_id").is_unique()).collect()

    def _entry(self, delivery: Delivery, safe: pl.DataFrame) -> Delivery:
        """Marks a tokenised delivery as read by `card_number`, so that it is not read again."""
        cards = safe.get_column("card_id", default=pl.Series(dtype=pl.String)).drop_nulls()
        if delivery.key_digest or cards.is_empty() or not cards.is_in(self.note.tokens).all():
            return delivery
        mapping = delivery.mapping_digest
        if mapping == _with_card_id(self.layout).mapping_digest("transactions"):
            mapping = self.layout.mapping_digest("transactions")
        if self.records.deliveries.lacked_key(delivery):
            # Some of its cards may not have been traced, and an export must still find its rows.
            mapping = WITHOUT_KEY
        changes = {"key_digest": digest(self.replacements.key), "mapping_digest": mapping}
        return delivery.model_copy(update=changes)


def _has_exposed_cards(columns: Mapping[str, Exposed]) -> bool:
    return "card_id" in columns and columns["card_id"].is_whole_column


def _with_card_id(layout: Layout) -> Layout:
    """Returns the layout as it was before the user mapped the card as `card_number`."""
    columns = dict(layout.settings.transactions.columns)
    if "card_number" in columns:
        columns["card_id"] = columns.pop("card_number")
    return layout.with_columns(columns)
