"""Records each policy that has come into force, as a numbered version."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fraud_assets.records.database import Database, stamp
from fraud_assets.records.journal import wall_clock
from fraud_assets.settings.policy import Policy

LOSS = "past decisions then no longer show their rules' text"
TABLES = """
    create table if not exists policies (version integer primary key, policy text, recorded_at text)
"""
NEWEST = "select * from policies order by version desc limit 1"
COLUMNS = pl.Schema(
    {"policy_version": pl.Int32(), "policy": pl.String(), "recorded_at": pl.Datetime("us")}
)


class PolicyVersion(NamedTuple):
    number: int
    policy: Policy
    recorded_at: datetime | None


UNCONFIGURED = PolicyVersion(0, Policy(), None)


class PolicyRecords:
    def __init__(self, folder: Path) -> None:
        self.database = Database(folder / "policies.sqlite", TABLES, LOSS)

    def versions(self) -> dict[int, PolicyVersion]:
        recorded = map(_version, self.database.rows("select * from policies order by version"))
        return {one.number: one for one in (UNCONFIGURED, *recorded)}

    def newest(self) -> PolicyVersion:
        return next(map(_version, self.database.rows(NEWEST)), UNCONFIGURED)

    def record(self, policy: Policy) -> PolicyVersion:
        """Adds the policy unless it is the newest, as it is if another process has just seen it."""
        if (newest := self.newest()).policy == policy:
            return newest
        with self.database.writing() as database:
            database.execute("begin immediate")
            if not any(_version(row).policy == policy for row in database.execute(NEWEST)):
                row = policy.model_dump_json(), stamp(wall_clock())
                database.execute("insert into policies values (null, ?, ?)", row)
            return _version(database.execute(NEWEST).fetchone())

    def table(self) -> pl.DataFrame:
        rows = [
            (at, policy.model_dump_json(), time) for at, policy, time in self.versions().values()
        ]
        return pl.DataFrame(rows, COLUMNS, orient="row")


def _version(row: tuple[int, str, str]) -> PolicyVersion:
    number, policy, recorded_at = row
    return PolicyVersion(
        number, Policy.model_validate_json(policy), datetime.fromisoformat(recorded_at)
    )
