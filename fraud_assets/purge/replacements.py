"""Replaces card data with what a correct mapping would have stored."""

import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from fraud_assets.base.schema import REUSED_ID_SUFFIX
from fraud_assets.ingest import cards
from fraud_assets.ingest.card_numbers import leading_digits
from fraud_assets.ingest.card_protection import card_numbers_of, digits, last_four, tokenise
from fraud_assets.ingest.tracks import without_tracks
from fraud_assets.ingest.transactions import content_ids
from fraud_assets.purge.columns import CONTENT_HASH, SMALLEST_PADDED_FLOAT, Exposed
from fraud_assets.purge.search import KEYLESS

ID = "transaction_id"
SPELT_FLOAT = r"\d{1,3}(,\d{3}){6,}"
MAY_QUOTE = f"{cards.SUSPECT}|{SPELT_FLOAT}|card_[0-9a-f]{{20}}"
SHORTEST_SECRET = 12


@dataclass
class Replacements:
    """The replacements are learnt from the deliveries, and applied to every copy of a value."""

    key: str
    keeps_padding: bool
    """If true, this home tokenises card numbers as they are written, with their padding."""
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    float_columns: set[str] = field(default_factory=set)
    traced: dict[str, str] = field(default_factory=dict)
    """This maps the keyless token of each card number that was found to its keyed token."""

    def learn(self, rows: pl.DataFrame, exposed: Mapping[str, Exposed]) -> None:
        for name, one in exposed.items():
            if one.values.dtype.is_float():
                self.float_columns.add(name)
            else:
                safe = self._safe(name, one)
                self.columns.setdefault(name, {}).update(zip(one.values, safe, strict=True))
        # An id that is a hash of the row gives the number away to anyone who tries enough of them.
        ids = rows.filter(_holds(exposed))[ID]
        hashed = ids.filter(ids.str.contains(REUSED_ID_SUFFIX))
        if "row_hash" in rows.columns:
            hashed = ids.filter(ids.str.contains(CONTENT_HASH))
        keyed = {one: self._keyed_id(one, exposed) for one in hashed}
        self.columns.setdefault(ID, {}).update(keyed)

    def in_rows(self, rows: pl.DataFrame, exposed: Mapping[str, Exposed]) -> pl.DataFrame:
        """Purges a delivery's rows. One without card data may still name ids that change."""
        safe = rows.with_columns(self._replaced(rows[name]) for name in {ID, *exposed})
        card = exposed.get("card_id")
        if card and card.is_whole_column and "card_last4" not in rows.columns:
            safe = safe.with_columns(card_last4=last_four(self._numbers(rows["card_id"])))
        if exposed and "row_hash" in rows.columns:
            safe = safe.with_columns(row_hash=_row_hashes(safe))
        return safe

    def in_decisions(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Purges a table of scores or of features."""
        safe = [self._replaced(rows[name]) for name in {ID, *self.float_columns} & {*rows.columns}]
        texts = rows.drop(ID).select(pl.col(pl.String))
        safe += (column.replace(self.safe_texts(column)) for column in texts)
        if "reasons" in rows.columns:
            sentences = self.safe_texts(rows["reasons"].explode())
            safe.append(rows["reasons"].list.eval(pl.element().replace(sentences)))
        return rows.with_columns(safe)

    def safe_texts(self, texts: pl.Series) -> dict[str, str]:
        """Maps each text that quotes card data, as an alert's reason may, to its safe form."""
        suspects = texts = texts.filter(texts.str.contains(MAY_QUOTE)).unique()
        if suspects.is_empty():
            return {}
        secrets = {
            old: new
            for name in self.columns.keys() - {ID}
            for old, new in self.columns[name].items()
            if len(old) >= SHORTEST_SECRET
        }
        if longest_first := sorted(secrets, key=len, reverse=True):
            safe = [secrets[old] for old in longest_first]
            texts = texts.str.replace_many(longest_first, safe, leftmost=True)
        if self.float_columns:
            texts = texts.str.replace_all(SPELT_FLOAT, "****")
        pairs = zip(suspects, map(without_tracks, texts), strict=True)
        return {old: new for old, new in pairs if new != old}

    def _replaced(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_float():
            return column.set((column >= SMALLEST_PADDED_FLOAT).fill_null(False), None)
        pairs = self.columns.get(column.name, {})
        return column.replace({old: pairs[old] for old in column.unique() if old in pairs})

    def _safe(self, name: str, exposed: Exposed) -> pl.Series:
        values = exposed.values
        if exposed.what == KEYLESS:
            # Where the number is not known, the rows at least stay one card's.
            stand_ins = tokenise(values, self.key)
            return values.replace_strict(self.traced, default=stand_ins, return_dtype=pl.String)
        if name == "card_id":
            numbers = self._numbers(values)
            tokens = tokenise(numbers, self.key)
            for spellings in (numbers, digits(values)):
                self.traced.update(zip(map(_keyless_token, spellings), tokens, strict=True))
            return tokens
        if name == ID or (name == "merchant_id" and exposed.is_whole_column):
            # Masking would merge different ids.
            return tokenise(values, self.key)
        masked = cards.masked(values, set(), is_id=False)
        ends = pl.Series([f"****{leading_digits(one)[-4:]}" for one in values])
        return masked.zip_with(masked != values, ends)

    def _numbers(self, written: pl.Series) -> pl.Series:
        return digits(written) if self.keeps_padding else card_numbers_of(written)

    def _keyed_id(self, old: str, exposed: Mapping[str, Exposed]) -> str:
        keyed = hmac.digest(self.key.encode(), old.encode(), "sha256").hex()
        if re.match(CONTENT_HASH, old):
            return keyed[:20] + old[20:]
        given = re.sub(REUSED_ID_SUFFIX, "", old)
        if ID in exposed:
            given = tokenise(pl.Series([given]), self.key).item()
        return f"{given}~{keyed[:8]}"


def _holds(exposed: Mapping[str, Exposed]) -> pl.Expr:
    tests = (pl.col(name).is_in(one.values.implode()) for name, one in exposed.items())
    return pl.any_horizontal(False, *tests)


def _keyless_token(number: str) -> str:
    """Computes a keyless token only to recognise it. The result is never stored."""
    return "card_" + hmac.digest(b"", number.encode(), "sha256").hex()[:20]


def _row_hashes(rows: pl.DataFrame) -> pl.Series:
    """Returns the hashes that the next export gives these rows, so that it does not double them."""
    fresh = content_ids(rows.drop("line", "row_hash").to_dict())
    # The service's rows are counted across its deliveries, so the earlier count may be higher.
    counts = (one.str.extract(r"-(\d+)$").cast(pl.Int64) for one in (fresh, rows["row_hash"]))
    return pl.select(pl.format("{}-{}", fresh.str.head(20), pl.max_horizontal(counts))).to_series()
