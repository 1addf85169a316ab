"""Times `fraud serve` beside a bare endpoint, and checks its scores against the batch's."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from clients import CLIENTS, JSON, Server, serving
from desk import page_seconds, seconds_to_alarm
from harness import FRAUD, output_of

from fraud_assets.modeling.model import Model

Result = tuple[str, str, str]
"""A result names the work, what was measured, and the target."""
STREAMED_FROM, GIANT = datetime(2018, 8, 28), 99_999
WARM_UP, SINGLES, TURN, BATCH, CROWDED, BESIDE = 50, 2_000, 200, 2_000, 3_200, 300
LOG_ROWS, RULES, ENTRIES = 20_000, 50, 100_000
MODEL = "records/models/000002"


class Stream:
    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows = rows

    def take(self, count: int) -> pl.DataFrame:
        taken, self.rows = self.rows[:count], self.rows[count:]
        return taken


@contextmanager
def both_serving(home: Path) -> Iterator[tuple[Server, Server]]:
    script = Path(__file__).with_name("bare_service.py")
    with (
        serving(sys.executable, script, home / MODEL / "0.xgboost") as bare,
        serving(FRAUD, "serve", "--home", home, "--port") as ours,
    ):
        yield bare, ours


def in_turns(servers: tuple[Server, Server], rows: pl.DataFrame) -> tuple[np.ndarray, ...]:
    """Sends each row alone to both, a few hundred at a time, so that both meet the same machine."""
    turns = [[one.milliseconds(part) for one in servers] for part in rows.iter_slices(TURN)]
    return tuple(np.concatenate(times) for times in zip(*turns, strict=True))


def against(ours: np.ndarray, theirs: np.ndarray, whose: str = "the bare endpoint's") -> str:
    own, other = np.median(ours), np.median(theirs)
    return f"{own:.1f} ms, {own / other:.2f}× {whose} {other:.1f} ms"


def slowest(times: np.ndarray) -> str:
    return f"{(last := np.quantile(times, 0.99)):.1f} ms, {last / np.median(times):.1f}× the median"


def spread(times: np.ndarray) -> str:
    return f"{np.median(times):.1f} ms; 99th percentile {np.quantile(times, 0.99):.0f} ms"


def footprint(server: Server) -> str:
    return f"{server.start_seconds:.1f} s; {server.megabytes * 2**20 / 1e9:.1f} GB"


def released_rate(command: str, history: Path, rows: pl.DataFrame, home: Path) -> float:
    output_of(command, "run", "--home", home, history)
    with serving(command, "serve", "--home", home, "--port") as server:
        server.rate(rows[:BATCH], BATCH)
        return server.rate(rows[BATCH:], BATCH)


def with_policy(home: Path, stream: Stream) -> Iterator[Result]:
    """Serves two copies of the home, one with many rules and entries, and times them in turns."""
    shutil.copytree(home, ruled := home.with_name("ruled"), symlinks=True)
    (ruled / "fraud.toml").write_text(
        "".join(
            f'[rules.r{at}]\naction = "{("review", "challenge", "decline")[at % 3]}"\n'
            f'when = "{name}::double > {at} and amount > 200 + {at} and score > 0.001"\n'
            for at, name in enumerate(Model.load(home / MODEL).features[:RULES])
        )
    )
    for column in ("card", "merchant"):
        values = "\n".join(str(100 * at + 7) for at in range(ENTRIES // 2))
        command = FRAUD, "block", column, "-", "--why", "a benchmark", "--home", ruled
        subprocess.run(command, input=values, text=True, check=True, capture_output=True)
    with (
        serving(FRAUD, "serve", "--home", home, "--port") as plain,
        serving(FRAUD, "serve", "--home", ruled, "--port") as ours,
    ):
        assert ours.client.get("/health").json()["policy_version"] == 1
        in_turns((plain, ours), stream.take(WARM_UP))
        without, times = in_turns((plain, ours), stream.take(SINGLES))
        result = against(times, without, "our")
        yield f"A single request with {RULES} rules and {ENTRIES:,} list entries", result, "1.5×"
        batches = stream.take(4 * BATCH)
        result = f"{ours.rate(batches, BATCH):,.0f}; with none, {plain.rate(batches, BATCH):,.0f}"
        yield "Batches with those, rows a second", result, ""


def on_handbook(file: Path, home: Path, released: str | None) -> Iterator[Result]:
    is_moved, time = pl.col("TRANSACTION_ID") % 3 == 0, pl.col("TX_DATETIME")
    rows = pl.read_parquet(file).with_columns(
        TERMINAL_ID=pl.when(is_moved).then(GIANT).otherwise("TERMINAL_ID")
    )
    rows.filter(time < STREAMED_FROM).write_parquet(home / "inbox/history.parquet", mkdir=True)
    output_of(FRAUD, "run", "--home", home)
    stream = Stream(
        rows.filter(time >= STREAMED_FROM).sort(time, pl.col("TRANSACTION_ID").cast(str))
    )

    with both_serving(home) as servers:
        (bare, ours), _ = servers, in_turns(servers, stream.take(WARM_UP))
        yield "Start-up; memory", footprint(ours), ""
        theirs, times = in_turns(servers, singles := stream.take(SINGLES))
        at_giant = (singles["TERMINAL_ID"] == GIANT).to_numpy()
        yield "A single request, median", against(times[~at_giant], theirs), "4×"
        yield "The same at the giant merchant", against(times[at_giant], theirs), "4×"
        yield "99th percentile", slowest(times), "3×"

        crowd = stream.take(CROWDED)
        (their_rate, _), (rate, health) = bare.crowd(crowd), ours.crowd(crowd)
        result = f"{rate:,.0f}, {rate / their_rate:.2f} of the bare endpoint's {their_rate:,.0f}"
        yield f"{CLIENTS} clients, requests a second", result, "0.5"
        yield "`/health` meanwhile, median", f"{health:.0f} ms", ""

        batches = stream.take(28 * BATCH)
        rate = ours.rate(batches, BATCH)
        result = f"{rate:,.0f}; the bare endpoint {bare.rate(batches, BATCH):,.0f}"
        if released:
            history, folder = home / "inbox/history.parquet", home.with_name("released")
            before = released_rate(released, history, batches[: 11 * BATCH], folder)
            result += f"; {rate / before:.1f}× the release's {before:,.0f}"
        yield f"Batches of {BATCH:,}, rows a second", result, "5× the release's"

        later_theirs, later = in_turns(servers, singles := stream.take(SINGLES))
        later = later[(singles["TERMINAL_ID"] == GIANT).to_numpy()]
        yield "The giant after 20,000 live rows there", against(later, later_theirs), "no slower"

        with ours.busy_with(lambda client: client.get("/").raise_for_status()):
            times = ours.milliseconds(stream.take(BESIDE))
        yield "A single request while the queue is shown over and over", spread(times), ""
        body = batches[:BATCH].write_json()
        with ours.busy_with(lambda client: client.post("/score", content=body, headers=JSON)):
            times = ours.milliseconds(stream.take(BESIDE))
        yield "The same while a batch is retried over and over", spread(times), ""
        row = singles.row(0, named=True)
        pages = {
            "the queue": "/",
            "a case": f"/case?transaction={row['TRANSACTION_ID']}",
            "a card": f"/card?id={row['CUSTOMER_ID']}",
            "the giant merchant": f"/merchant?id={GIANT}",
            "a search by amount": f"/search?q={row['TX_AMOUNT']}",
        }
        yield "The desk's pages, seconds", ", ".join(page_seconds(ours, pages)), ""
    yield "Scores that equal the batch's exactly", parity(home, ours.scores), "all"
    yield from with_policy(home, stream)


def on_processors_log(folder: Path, home: Path) -> Iterator[Result]:
    rows = pl.read_csv(folder / "transactions.csv.gz", infer_schema=False)
    rows = rows.sort("user_transaction_time", "token")
    (home / "inbox").mkdir(parents=True)
    rows[:-LOG_ROWS].write_csv(home / "inbox/log.csv")
    shutil.copyfile(folder / "fraud.toml", home / "fraud.toml")
    shutil.copyfile(folder / "disputes.csv.gz", home / "inbox/disputes.csv.gz")
    output_of(FRAUD, "run", "--home", home)
    stream, log = Stream(rows[-LOG_ROWS:]), "The processor's log"

    with both_serving(home) as (bare, ours):
        theirs = bare.milliseconds(singles := stream.take(SINGLES))
        times: dict[str, list[float]] = {"attempt": [], "outcome": [], "clearing": []}
        for row in singles.iter_slices(1):
            if row["type"][0] == "authorization.clearing":
                times["clearing"] += [*ours.milliseconds(row)]
            else:
                times["attempt"] += [*ours.milliseconds(row.drop("response_code"))]
                told = row["token", "response_code"]
                times["outcome"] += [*ours.milliseconds(told, path="/outcomes")]
        attempts, outcomes, clearings = (np.array(one[WARM_UP:]) for one in times.values())
        yield f"{log}: an attempt, median", against(attempts, theirs), ""
        yield f"{log}: 99th percentile", slowest(attempts), ""
        result = f"{np.median(outcomes):.1f} ms; {np.median(clearings):.1f} ms"
        yield f"{log}: an outcome; a clearing", result, ""
        rate = ours.rate(batches := stream.take(8 * BATCH), BATCH)
        yield f"{log}: batches, rows a second", f"{rate:,.0f}", ""
        result = f"{seconds_to_alarm(ours, batches):.0f} s"
        yield f"{log}: from a card test's first attempt to its page", result, "60 s"


def parity(home: Path, scores: dict[str, float]) -> str:
    """The crowd's rows overtake each other, and so are not among the `scores`."""
    output_of(FRAUD, "load", "--home", home)
    with duckdb.connect((home / "warehouse.duckdb").resolve(), read_only=True) as warehouse:
        features = warehouse.sql(
            "from features where occurred_at >= ?", params=[STREAMED_FROM]
        ).pl()
    features = features.filter(pl.col("transaction_id").is_in(scores))
    live = features["transaction_id"].replace_strict(scores)
    same = (Model.load(home / MODEL).score(features)["score"] == live).sum()
    return f"{same:,} of {len(scores):,}"


def results(data: Path, folder: Path, released: str | None) -> Iterator[Result]:
    yield from on_handbook(data / "handbook/transactions.parquet", folder / "giant", released)
    yield from on_processors_log(data / "processor", folder / "log")
