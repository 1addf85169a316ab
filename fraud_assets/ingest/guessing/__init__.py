"""Guesses a mapping from a file's columns to ours. The user chooses whatever is unclear."""

import re

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest import cards
from fraud_assets.ingest.formats.table import Table, is_plain
from fraud_assets.ingest.guessing import details, identity, labels, lifecycle, money, reports, times
from fraud_assets.ingest.guessing.guess import Column, Guess
from fraud_assets.records.deliveries import FileKind


def guess_kind(table: Table, *, export_is_mapped: bool, fits_export: bool) -> FileKind:
    guess = Guess("reports", _columns(table))
    found = reports.are_reports(guess, export_is_mapped=export_is_mapped, fits_export=fits_export)
    return "reports" if found else "transactions"


def guess_export(table: Table) -> Guess:
    guess = Guess("transactions", _columns(table))
    every = list(guess.unused)
    # Each step sees only the columns that the earlier ones have left.
    times.guess_time(guess)
    identity.guess_card(guess)
    identity.guess_transaction_id(guess, lifecycle.steps_in(guess))
    lifecycle.guess_original_id(guess, guess.column("transaction_id", every))
    identity.guess_merchant(guess)
    identity.guess_parties(guess)
    labels.guess_label(guess)
    details.guess_details(guess)
    money.guess_money(guess)
    # One column may say both what a row is, and that it was declined.
    types = guess.column("type", every)
    lifecycle.guess_response(guess, [*guess.unused, *filter(None, [types])])
    return guess


def guess_reports(table: Table, known_ids: pl.Series, *, are_linked: bool = False) -> Guess:
    """Guesses a mapping for reports. `known_ids` are the transactions that they may name.

    Those `are_linked` in a log whose clearings name their authorisations.
    """
    guess = Guess("reports", _columns(table))
    reports.guess_reports(guess, known_ids, are_linked=are_linked)
    return guess


def _columns(table: Table) -> list[Column]:
    for header in table.headers:
        if re.search(cards.CARD_NUMBER, header) or re.search(times.DATE, header):
            raise BadFile("it has no header row of column names. Export it again with one.")
    if not len(table.lines):
        raise BadFile("it has no rows that can be read, so nothing shows what its columns hold.")
    return [
        Column(header, cells)
        for header, cells in zip(table.headers, table.columns, strict=True)
        if header and is_plain(cells)
    ]
