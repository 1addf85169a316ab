"""Times `fraud serve` on the Handbook's last days, beside a bare endpoint, and checks parity."""

import argparse
import http.client
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import duckdb
import httpx
import numpy as np
import polars as pl
from harness import FRAUD, PUBLIC_DATA, megabytes, output_of, print_header, print_row

from fraud_assets.modeling.model import Model

STREAMED_FROM = datetime(2018, 8, 29)
WARM_UP, SINGLES, BATCH = 50, 2_000, 2_000
JSON = {"Content-Type": "application/json"}
CLIENTS, CROWDED = 32, 3_200


@contextmanager
def serving(*command: object) -> Iterator[tuple[httpx.Client, int]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process = subprocess.Popen([*map(str, command), str(port)], stdout=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/health")
                    break
                time.sleep(0.2)
            yield client, process.pid
    finally:
        process.terminate()
        process.wait()


def crowd(client: httpx.Client, rows: pl.DataFrame) -> tuple[float, float]:
    """Returns the requests a second of many clients, and the median ms of /health meanwhile."""
    bodies = [row.write_json() for row in rows.iter_slices(1)]

    def send(first: int) -> None:
        # The clients share the cores with the server, and httpx would take more of them.
        connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port)
        for body in bodies[first::CLIENTS]:
            connection.request("POST", "/score", body.encode(), JSON)
            with connection.getresponse() as response:
                response.read()
            assert response.status == 200

    started, health = time.perf_counter(), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(send, first) for first in range(CLIENTS)]
        while wait(clients, timeout=0.1).not_done:
            health.append(client.get("/health").elapsed.total_seconds())
    for one in clients:
        one.result()
    return rows.height / (time.perf_counter() - started), 1_000 * np.median(health)


def measure(name: str, client: httpx.Client, pid: int, stream: pl.DataFrame) -> list[float]:
    """Returns the scores of the rows that were sent in order, which are all but the crowd's."""
    rows = stream[:-CROWDED]
    requests = [
        *rows[: WARM_UP + SINGLES].iter_slices(1),
        *rows[WARM_UP + SINGLES :].iter_slices(BATCH),
    ]
    seconds, memory, scores = [], [], []
    for body in [request.write_json() for request in requests]:
        started = time.perf_counter()
        response = client.post("/score", content=body, headers=JSON)
        seconds.append(time.perf_counter() - started)
        scores += [answer["score"] for answer in response.raise_for_status().json()]
        memory.append(megabytes(pid))
    median, slowest = 1_000 * np.quantile(seconds[WARM_UP : WARM_UP + SINGLES], (0.5, 0.99))
    rate = (rows.height - WARM_UP - SINGLES) / sum(seconds[WARM_UP + SINGLES :])
    thirds = " → ".join(
        f"{max(part):,.0f}" for part in np.array_split(memory[WARM_UP + SINGLES :], 3)
    )
    crowded = (f"{figure:,.0f}" for figure in crowd(client, stream[-CROWDED:]))
    print_row([name, f"{median:.1f}", f"{slowest:.1f}", f"{rate:,.0f}", *crowded, thirds])
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--handbook", default=PUBLIC_DATA / "handbook/transactions.parquet")
    rows = pl.read_parquet(parser.parse_args().handbook)
    is_streamed = pl.col("TX_DATETIME") >= STREAMED_FROM
    stream = rows.filter(is_streamed).sort("TX_DATETIME", pl.col("TRANSACTION_ID").cast(str))

    with tempfile.TemporaryDirectory() as folder:
        home, file = Path(folder, "home"), Path(folder, "history.parquet")
        rows.filter(~is_streamed).write_parquet(file)
        output_of(FRAUD, "run", "--home", home, file)
        model = home / "records/models/000002"
        print_header(
            "",
            "Median, ms",
            "99th percentile, ms",
            "A second, in batches",
            f"A second, from {CLIENTS} clients",
            "`/health` meanwhile, ms",
            "Memory, MB",
        )
        bare = Path(__file__).with_name("bare_service.py")
        with serving(sys.executable, bare, model / "0.xgboost") as (client, pid):
            measure("bare endpoint", client, pid, stream)
        with serving(FRAUD, "serve", "--home", home, "--port") as (client, pid):
            live = measure("`fraud serve`", client, pid, stream)

        output_of(FRAUD, "load", "--home", home)
        with duckdb.connect((home / "warehouse.duckdb").resolve(), read_only=True) as warehouse:
            query = "from features where occurred_at >= ? order by occurred_at, transaction_id"
            features = warehouse.sql(query, params=[STREAMED_FROM]).pl()
        same = (Model.load(model).score(features[: len(live)])["score"] == pl.Series(live)).sum()
    print(f"\n{same:,} of {len(live):,} scores equal the batch's exactly.")


if __name__ == "__main__":
    main()
