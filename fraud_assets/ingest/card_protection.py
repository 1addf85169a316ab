"""Replaces a mapped file's card numbers and CVVs with what may be stored of them."""

from collections.abc import Callable

from fraud_assets.ingest import cards
from fraud_assets.ingest.mapped import MappedFile


def protect_cards(file: MappedFile, key: Callable[[], str]) -> None:
    given, typed = file.given, file.typed
    if "card_number" not in given:
        file.mask_secrets()
    else:
        card_numbers = cards.digits(given["card_number"])
        file.mask_secrets(set(card_numbers.drop_nulls().unique()))
        typed["card_id"] = cards.tokenise(card_numbers, key()).alias("card_id")
        # The end of anything shorter than a card number could be all of it, or a CVV.
        typed.setdefault("card_last4", card_numbers.str.extract(r"^.{7,}(\d{4})$"))
    if "card_last4" in typed:
        typed["card_last4"] = typed["card_last4"].str.zfill(4).str.tail(4).alias("card_last4")
    if "cvv" in given:
        typed["cvv_matches"] = cards.cvv_matches(given["cvv"], given["entered_cvv"]).alias(
            "cvv_matches"
        )
