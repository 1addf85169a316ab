"""Has a released version let card data into a small home, and packs the home's records.

Run it with the release installed, never with later code: python write_card_data.py cards.tar.xz
"""

import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from write_home import fraud, score, served, without_owner

from fraud_assets.ingest.cards import card_number_in
from fraud_assets.simulation.files import simulate

SETTINGS = """\
[transactions]
extra = ["swipe"]

[transactions.columns]
transaction_id = "auth_id"
occurred_at = "authorised_at"
amount = "amount"
card_id = "account"
merchant_id = "merchant"

[labels.columns]
transaction_id = "reported_auth_id"
known_at = "reported_at"
"""
NOTE = "read %B4012888888881881^NOTED/NAME^2712101? and 5555_5555_5555_4444 twice"


def number_of(card):
    """In a range that is kept for tests."""
    return next(filter(card_number_in, (f"400000777{card[-6:]}{check}" for check in range(10))))


def write(folder):
    (inbox := (home := folder / "home") / "inbox").mkdir(parents=True)
    (home / "fraud.toml").write_text(SETTINGS)
    simulation = simulate(cards=150, days=80, seed=5)
    rows = simulation.transactions.sort("authorised_at")
    number = pl.col("card").replace({card: number_of(card) for card in rows["card"].unique()})
    track = pl.format("%B{}^SWIPED/NAME^2712101987654?", number)
    rows = rows.select(
        *("auth_id", "authorised_at", "amount", "merchant"),
        account=number + "000",
        swipe=pl.when("card_present").then(track),
    )
    filed, later = rows.head(-60), rows.tail(60)
    # The service alone sees this card, so no record has its number.
    unseen = number_of("999999") + "000"
    later = later.with_columns(later["account"].scatter([30, 50], unseen))
    filed.write_csv(inbox / "export.csv")
    simulation.reports.write_csv(inbox / "reports.csv")
    fraud(home, "run")
    with served(home) as client:
        score(client, later[:20])
        form = {"verdict": "fraud", "transaction": later["auth_id"][0], "note": NOTE}
        client.post("/verdicts", data=form, auth=("analyst", ""))
    fraud(home, "run")

    # With no file to read again, no key is made, and the service does without one.
    (inbox / "export.csv").unlink()
    (home / "fraud.toml").write_text(SETTINGS.replace("card_id", "card_number"))
    with served(home) as client:
        score(client, later[20:40])
    fraud(home, "load")
    with served(home) as client:
        score(client, later[40:])
    assert not (home / "token.key").exists()

    rows.head(-60).select("auth_id", "account").write_csv(folder / "filed.csv")
    later.write_csv(folder / "served.csv")
    # A run rebuilds all of these, with the card data in them.
    (home / "warehouse.duckdb").unlink()
    for name in ("dagster", "mlflow", "generations", "reports"):
        shutil.rmtree(home / name)


if __name__ == "__main__":
    with TemporaryDirectory() as name, tarfile.open(sys.argv[1], "w:xz", preset=9) as archive:
        write(Path(name))
        archive.add(name, ".", filter=without_owner)
