"""Gives a file's money its sign, its unit and the home's currency."""

from collections.abc import Set

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest import cards
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.values import currencies, numbers, words
from fraud_assets.ingest.values.currencies import USUAL_DECIMALS, code_of, iso_decimals
from fraud_assets.settings.mappings import TransactionMapping


def keep_amount(file: MappedFile, mapping: TransactionMapping, earlier: Set[str]) -> None:
    """Stores the amount, with spending positive. `earlier` has the currencies of earlier files."""
    if "debit" in mapping.columns:
        written = _debit_less_credit(file, mapping)
    else:
        written = _signed(file.given["amount"], file.decimal_mark, mapping)
    file.require("amount")
    currency = numbers.currency_of(file.given["amount"])
    if "currency" in file.given:
        currency = words.read_text(file.given["currency"]).str.to_uppercase().fill_null(currency)
    if currency.count() or len(earlier) > 1:
        money = _in_home_currency(written, currency, file, mapping, earlier)
    else:
        money = _in_units(written, _home_decimals(file, mapping))
    _keep(file, "amount", written, money)


def keep_account_money(file: MappedFile, mapping: TransactionMapping, ours: str) -> None:
    """Stores a limit or a balance. It is in the home's currency, whatever the amount is in."""
    column = file.given[ours]
    written = numbers.read_number(column, file.decimal_mark)
    if ours == "balance" and written.null_count() > column.null_count():
        written = written.fill_null(numbers.read_marked(column, file.decimal_mark))
    _keep(file, ours, written, _in_units(written, _home_decimals(file, mapping)))


def _keep(file: MappedFile, ours: str, written: pl.Series, money: pl.Series) -> None:
    file.keep(ours, numbers.as_money(money))
    if not cards.is_surely_clean(written):
        # A card number would no longer look like one once it was divided or converted.
        file.reject_card_numbers(ours, written)


def _signed(column: pl.Series, decimal_mark: str, mapping: TransactionMapping) -> pl.Series:
    """Reads signed amounts. CR and DR give the direction, whatever the file's own signs mean."""
    amounts = numbers.read_number(column, decimal_mark)
    amounts = -amounts if mapping.debits_are_negative else amounts
    if amounts.null_count() == column.null_count():
        return amounts
    marked = numbers.read_marked(column, decimal_mark)
    has_credits = (marked < 0).any() or (amounts < 0).any()
    if (marked > 0).any() and (amounts > 0).any() and not has_credits:
        raise BadFile(
            f'column "{column.name}" marks some amounts DR and none CR, so the others may be '
            "credits. If they are, switch `debits_are_negative` under [transactions] in "
            "fraud.toml. If not, mark them DR too."
        )
    return amounts.fill_null(marked)


def _debit_less_credit(file: MappedFile, mapping: TransactionMapping) -> pl.Series:
    """Joins debits and credits. The unused one may be empty or zero. Credits become negative."""
    debits, credits = file.given["debit"], file.given["credit"]
    spent = _signed(debits, file.decimal_mark, mapping)
    back = _signed(credits, file.decimal_mark, mapping).abs()
    for ours, read in (("debit", spent), ("credit", back)):
        file.reject(read.is_null() & file.given[ours].is_not_null(), ours, "is not an amount")
    is_credit = (back != 0).fill_null(False)
    file.reject(is_credit & (spent != 0), "credit", "has an amount, and so has the debit")
    is_credit |= debits.is_null()
    used = credits.cast(pl.String).zip_with(is_credit, debits.cast(pl.String))
    file.given["amount"] = used.alias(debits.name)
    return (-back).zip_with(is_credit, spent)


def _in_home_currency(
    written: pl.Series,
    currency: pl.Series,
    file: MappedFile,
    mapping: TransactionMapping,
    earlier: Set[str],
) -> pl.Series:
    currency = currency.replace(currencies.SIGN_CODES)
    found = set(currency.filter(written.is_not_null()).drop_nulls().unique())
    file.currencies = sorted(map(cards.masked_note, found))
    if not (rates := {code_of(name): rate for name, rate in mapping.currency_rates.items()}):
        _check_one_currency(file.given["amount"].name, found, earlier)
        return _in_units(written, _home_decimals(file, mapping))
    known = [name for name in found if code_of(name) in rates]
    is_unknown = currency.is_not_null() & written.is_not_null() & ~currency.is_in(known)
    file.reject(is_unknown, "amount", "has a currency that is not in `currency_rates`")
    money = _in_units(written, _home_decimals(file, mapping))
    for name in known:
        converted = _in_units(written, _decimals(name, mapping)) * rates[code_of(name)]
        money = converted.zip_with(currency.eq_missing(name), money)
    return money


def _in_units(counts: pl.Series, decimals: int) -> pl.Series:
    return counts / int(10**decimals) if decimals else counts


def _check_one_currency(header: str, found: Set[str], earlier: Set[str]) -> None:
    mixed = {code_of(name) if name.isdigit() else name for name in found | earlier}
    if len(mixed - {"$"} if mixed & currencies.DOLLARS else mixed) > 1:
        named = ", ".join(name for name in sorted(mixed) if not name.isdigit() and len(name) <= 3)
        where = "" if len(found) > 1 else " with those of earlier files"
        raise BadFile(
            f'column "{header}" mixes currencies{where}{named and f" ({named})"}. Map a '
            "column of one currency, or set `currency_rates` under [transactions] in fraud.toml."
        )


def _home_decimals(file: MappedFile, mapping: TransactionMapping) -> int:
    at_par = [name for name, rate in mapping.currency_rates.items() if rate == 1]
    own = at_par if mapping.currency_rates else file.currencies
    return _decimals(own[0], mapping) if own else mapping.minor_units


def _decimals(currency: str, mapping: TransactionMapping) -> int:
    """Returns the currency's decimals. A file in cents counts each in its own minor unit."""
    if not mapping.minor_units:
        return 0
    stated = {code_of(name): digits for name, digits in mapping.currency_decimals.items()}
    code, iso = code_of(currency), iso_decimals(currency)
    if code in stated:
        return stated[code]
    if iso == mapping.minor_units or (
        mapping.currency_rates and mapping.minor_units == USUAL_DECIMALS
    ):
        return iso
    if iso == USUAL_DECIMALS and not mapping.currency_rates:
        return mapping.minor_units
    raise BadFile(
        f"`minor_units` is {mapping.minor_units}, but {code} has {iso} decimals by ISO 4217. Say "
        f"which the file counts: set `currency_decimals = {{ {code} = {iso} }}`, or "
        f"{mapping.minor_units}, under [transactions] in fraud.toml."
    )
