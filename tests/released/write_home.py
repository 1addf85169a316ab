"""Writes a small home with a released version, and packs it with what that version said of it.

Run it with the release installed, never with later code: python write_home.py format-1.tar.xz
"""

import json
import shutil
import socket
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import httpx
import polars as pl

from fraud_assets.simulation.files import simulate

FRAUD = Path(sys.executable).with_name("fraud")
SETTINGS = """\
timezone = "Europe/Berlin"

[transactions]
extra = ["entry_mode"]

[transactions.columns]
transaction_id = "auth_id"
occurred_at = "authorised_at"
amount = "amount"
card_number = "pan"
merchant_id = "merchant"
category = "category"
type = "type"
is_card_present = "card_present"
cvv_matches = "cvv_ok"
credit_limit = "credit_limit"
merchant_latitude = "merchant_lat"
merchant_longitude = "merchant_lon"

[labels.columns]
transaction_id = "reported_auth_id"
known_at = "reported_at"
"""
FEATURE = """\
select
    transaction_id,
    -- the amount ends in {} cents
    (amount * 100 % 100)::int as cents
from cleaned_transactions
"""
TABLES = ("deliveries", "refused_files", "rejected_rows", "verdicts", "champion", "scores")
TIME = pl.col("authorised_at")


def fraud(home, *arguments, code=0):
    done = subprocess.run([FRAUD, *arguments, "--home", home], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr


@contextmanager
def served(home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [FRAUD, "serve", "--home", home, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)
        finally:
            process.terminate()


def score(client, rows):
    return client.post("/score", content=rows.write_json()).raise_for_status().json()


def write(folder):
    (inbox := (home := folder / "home") / "inbox").mkdir(parents=True)
    (home / "sql/features").mkdir(parents=True)
    (home / "sql/features/mine.sql").write_text(FEATURE)
    (home / "fraud.toml").write_text(SETTINGS)
    simulation = simulate(cards=260, days=90, seed=5)
    rows = simulation.transactions.with_columns(pan="999900000" + pl.col("card").str.tail(6))
    rows, reports = rows.drop("card").sort(TIME), simulation.reports
    filed, later = rows.head(-90), rows.tail(90)

    middle = datetime(2024, 3, 20)
    filed.filter(middle > TIME).write_csv(inbox / "winter.csv")
    reports.filter(pl.col("reported_at") < middle).write_csv(inbox / "winter-reports.csv")
    fraud(home, "run")

    spring = filed.filter(middle <= TIME)
    reused = spring[5].with_columns(auth_id=pl.lit(rows["auth_id"][0]), amount=pl.lit(77.25))
    unreadable = spring[6].with_columns(auth_id=pl.lit("no time"), authorised_at=None)
    pl.concat([spring, reused, unreadable], how="vertical_relaxed").write_csv(inbox / "spring.csv")
    reports.filter(pl.col("reported_at") >= middle).write_csv(inbox / "spring-reports.csv")
    spring.tail(3).with_columns(auth_id="wrong" + pl.col("auth_id")).write_csv(inbox / "wrong.csv")
    (inbox / "refused.csv").write_text("when,what\n1,2\n")
    fraud(home, "run", code=1)
    (inbox / "refused.csv").unlink()
    fraud(home, "forget", inbox / "wrong.csv")
    fraud(home, "promote", "2")
    with served(home) as client:
        answers = score(client, later[:30])
        for place, verdict in enumerate(("fraud", "genuine", "fraud")):
            form = {"verdict": verdict, "transaction": later["auth_id"][place], "note": "called"}
            client.post("/verdicts", data=form, auth=("analyst", ""))
        client.post("/verdicts/3/undo", auth=("analyst", ""))
    fraud(home, "rollback")
    fraud(home, "load")
    fraud(home, "run")
    # No run takes these in, so they are only in the service's log.
    with served(home) as client:
        answers += score(client, later[30:60])

    said = {"answers": answers, "requests": json.loads(later.write_json()), "by_model": {}}
    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as warehouse:
        for table in TABLES:
            warehouse.table(table).pl().write_parquet(folder / f"{table}.parquet")
    for version in ("1", "2"):
        copy = shutil.copytree(home, folder / "copy", symlinks=True)
        fraud(copy, "promote", version)
        with served(copy) as client:
            said["by_model"][version] = score(client, later[60:])
        shutil.rmtree(copy)
    (folder / "said.json").write_text(json.dumps(said))
    # Both are rebuilt when they are missing, and both hold the paths of this machine.
    shutil.rmtree(home / "dagster")
    shutil.rmtree(home / "mlflow")


def without_owner(member):
    return member.replace(uname="", gname="", uid=0, gid=0, deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as name, tarfile.open(sys.argv[1], "w:xz", preset=9) as archive:
        write(Path(name))
        archive.add(name, ".", filter=without_owner)
