"""Starts a server, and times it as its clients see it."""

import http.client
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from threading import Event

import httpx
import numpy as np
import polars as pl
from harness import megabytes

JSON = {"Content-Type": "application/json"}
CLIENTS = 32


class Server:
    def __init__(self, client: httpx.Client, pid: int, start_seconds: float) -> None:
        self.client, self.pid, self.start_seconds = client, pid, start_seconds
        self.scores: dict[str, float] = {}

    @property
    def megabytes(self) -> float:
        return megabytes(self.pid)

    def milliseconds(self, rows: pl.DataFrame, size: int = 1, path: str = "/score") -> np.ndarray:
        """Sends one request after another, and returns how long each took."""
        taken = []
        for body in [request.write_json() for request in rows.iter_slices(size)]:
            started = time.perf_counter()
            response = self.client.post(path, content=body, headers=JSON)
            taken.append(1_000 * (time.perf_counter() - started))
            answers = response.raise_for_status().json()
            for one in answers if path == "/score" else ():
                self.scores[one.get("transaction_id")] = one["score"]
        return np.array(taken)

    def rate(self, rows: pl.DataFrame, size: int) -> float:
        return 1_000 * rows.height / self.milliseconds(rows, size).sum()

    def crowd(self, rows: pl.DataFrame) -> tuple[float, float]:
        """Returns the requests a second of many clients, and the median ms of /health meanwhile."""
        bodies = [row.write_json() for row in rows.iter_slices(1)]

        def send(first: int) -> None:
            # The clients share the cores with the server, and httpx would take more of them.
            connection = http.client.HTTPConnection("127.0.0.1", self.client.base_url.port)
            for body in bodies[first::CLIENTS]:
                connection.request("POST", "/score", body.encode(), JSON)
                with connection.getresponse() as response:
                    response.read()
                assert response.status == 200

        started, health = time.perf_counter(), []
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(send, first) for first in range(CLIENTS)]
            while wait(clients, timeout=0.1).not_done:
                health.append(self.client.get("/health").elapsed.total_seconds())
        for one in clients:
            one.result()
        return rows.height / (time.perf_counter() - started), 1_000 * np.median(health)

    @contextmanager
    def busy_with(self, work: Callable[[httpx.Client], object]) -> Iterator[None]:
        """Has another client do this over and over."""
        is_over = Event()

        def repeat() -> None:
            with httpx.Client(base_url=self.client.base_url, timeout=120) as client:
                while not is_over.is_set():
                    work(client)

        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(repeat)
            try:
                yield
            finally:
                is_over.set()
            other.result()


@contextmanager
def serving(*command: object) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    started = time.perf_counter()
    process = subprocess.Popen([*map(str, command), str(port)], stdout=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/health")
                    break
                time.sleep(0.2)
            yield Server(client, process.pid, time.perf_counter() - started)
    finally:
        process.terminate()
        process.wait()
