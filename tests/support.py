"""What the tests share."""

import os
import shutil
import socket
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl
import pytest

from fraud_assets.features.table import write_features, write_training_set
from fraud_assets.ingest.intake import Intake
from fraud_assets.ingest.layouts import layouts_of, settings_of
from fraud_assets.ingest.sources import files_in
from fraud_assets.records.deliveries import DeliveryRecords
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.warehouse import raw
from fraud_assets.warehouse.cleaning import write_cleaned
from fraud_assets.warehouse.draft import Draft
from fraud_assets.warehouse.fingerprints import STAMPED
from fraud_assets.warehouse.generations import draft_folder
from fraud_assets.warehouse.labels import write_labels
from fraud_assets.warehouse.tables import Warehouse

ROOT = Path(__file__).parent.parent
PUBLIC_DATA = Path(os.environ.get("FRAUD_PUBLIC_DATA", ROOT.parent / "shared" / "data"))
FEW_TREES = {"n_estimators": 40, "learning_rate": 0.4, "max_bin": 64}
QUICK_MODEL = "\n[model.parameters]\n" + "".join(f"{k} = {v}\n" for k, v in FEW_TREES.items())
"""The same for the fraud.toml of a command that runs in a process of its own."""
START = datetime(2024, 3, 1)
# Numbers that the card networks publish for testing.
VISA, MASTERCARD = "4012888888881881", "5555555555554444"

MAPPING = """
[transactions.columns]
transaction_id = "Id"
occurred_at = "Time"
card_id = "Card"
merchant_id = "Shop"
amount = "Amount"
type = "Type"
is_fraud = "Fraud"

[labels.columns]
transaction_id = "Original"
known_at = "Reported"
is_fraud = "Upheld"
"""
HEADER = "Id,Time,Card,Shop,Amount,Type"


class Result(NamedTuple):
    code: int
    output: str


def day(number):
    return START + timedelta(days=number)


def purchases(count, first=0):
    """Lines under HEADER: an hour apart, on five cards."""
    return [
        f"t{n},{day(n / 24)},c{n % 5},m{n % 3},{10 + n % 90}.50,purchase"
        for n in range(first, first + count)
    ]


def public(name):
    if not (path := PUBLIC_DATA / name).exists():
        pytest.skip(f"needs the public data file {name}; see docs/public-data.md")
    return path


class TestHome(Home):
    """A home with shortcuts. `accept`, `table` and `load` do what a run does, without Dagster."""

    __test__ = False

    def __init__(self, root):
        super().__init__(root)
        self.inbox.mkdir(parents=True, exist_ok=True)

    def configure(self, text):
        self.settings_file.write_text(text, encoding="utf-8")

    def deliver(self, name, *lines):
        content = (
            lines[0]
            if lines and isinstance(lines[0], bytes)
            else "".join(f"{line}\n" for line in lines).encode()
        )
        path = self.inbox / name
        path.write_bytes(content)
        # The file system's clock is too coarse to order files that are written this fast.
        os.utime(path, ns=(time.time_ns(), time.time_ns()))
        return path

    def accept(self, *named):
        intake = Intake(self, DeliveryRecords(self.records), layouts_of(self.settings_file))
        return intake.take(files_in(self.inbox), named)

    def refusal(self):
        receipt = self.accept()
        assert not receipt.accepted
        (refusal,) = receipt.refused
        return refusal.reason

    def table(self, name):
        """Accepts the inbox, none of which may be refused."""
        assert [refusal.message for refusal in self.accept().refused] == []
        records = Records(self)
        if hasattr(raw, name):
            return getattr(raw, name)(records.deliveries).lazy().collect()
        settings = settings_of(self, records)
        with closing(Warehouse(Path(":memory:"))) as warehouse:
            transactions = raw.raw_transactions(records.deliveries).collect()
            with warehouse.seeing(
                raw_transactions=transactions,
                raw_responses=raw.raw_responses(records.deliveries).collect(),
                raw_actions=raw.raw_actions(records.deliveries).collect(),
                raw_labels=raw.raw_labels(records.deliveries).collect(),
                verdicts=records.verdicts.table(),
            ):
                write_cleaned(warehouse, settings, dict.fromkeys(transactions.columns, ""), None)
                if name != "cleaned_transactions":
                    write_labels(warehouse, settings, None)
                return warehouse.read(name)

    def load(self):
        """Builds and publishes the tables up to `features`, from the files accepted so far."""
        draft = Draft(self)
        tables, settings = draft.warehouse, draft.settings
        draft.write_raw_tables()
        comments = raw.extra_comments(draft.records.deliveries)
        draft.rebuild_from = write_cleaned(tables, settings, comments, draft.rebuild_from)
        draft.rebuild_from = write_labels(tables, settings, draft.rebuild_from)
        write_features(tables, settings, self.root, draft_folder(self), draft.rebuild_from)
        write_training_set(tables)
        draft.mark_built(STAMPED)
        draft.publish()
        return draft

    def query(self, sql) -> pl.DataFrame:
        """As a user would, on the published warehouse."""
        with duckdb.connect(self.warehouse.resolve(), read_only=True) as connection:
            return connection.sql(sql).pl()

    def value(self, sql):
        return self.query(sql).item()

    def holds(self, *secrets):
        """The files that the product wrote in which a secret appears, also once unpacked."""
        found = []
        for path in self.root.rglob("*"):
            if not path.is_file() or self.inbox in path.parents:
                continue
            content = path.read_bytes()
            if path.suffix == ".parquet":
                content += pl.read_parquet(path).write_ndjson().encode()
            if path.suffix == ".duckdb" and not path.is_symlink():
                with duckdb.connect(path, read_only=True) as connection:
                    for (table,) in connection.sql(
                        "select table_name from duckdb_tables()"
                    ).fetchall():
                        content += connection.table(table).pl().write_ndjson().encode()
            found += [(path, secret) for secret in secrets if secret.encode() in content]
        return found


def copy_home(home, root):
    shutil.copytree(home.root, root, symlinks=True)
    return TestHome(root)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return result


def payment(number, **changes):
    """In the layout of `trained`, just after its last day."""
    return {
        "auth_id": f"L{number}",
        "authorised_at": str(datetime(2024, 3, 31) + timedelta(seconds=number)),
        "card": "C000001",
        "merchant": "M000001",
        "amount": 12.5,
        "type": "purchase",
        "category": "grocery",
        "merchant_country": "US",
        "cvv_ok": True,
        "credit_limit": 2_000,
        "entry_mode": "chip",
        "card_present": True,
        "account_opened": "2020-01-01",
        **dict.fromkeys(("home_lat", "home_lon", "merchant_lat", "merchant_lon"), 40.5),
    } | changes


WARY = "[threshold]\nscore = 0.03"
"""Under this policy, a theft is flagged even on a card that has no history."""


def theft(card, first, **changes):
    """A burst of payments, of which the model flags the last ones."""
    online = {"entry_mode": "online", "card_present": False, "cvv_ok": False}
    far = {"merchant_country": "BR", "merchant_lat": -20.5, "category": "gift cards"}
    return [
        payment(first + n, **{"card": card, "amount": amount, **online, **far, **changes})
        for n, amount in enumerate((0.5, 0.9, 1.2, 900, 950, 990))
    ]


def add_feature(home, column):
    path = home.root / "sql/features/mine.sql"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"select transaction_id,\n{column}\nfrom cleaned_transactions")
