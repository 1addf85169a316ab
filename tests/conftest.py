import gc
import io
import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from shutil import which
from types import SimpleNamespace

import absl.logging
import dagster as dg
import httpx
import pytest
from hypothesis import Phase, settings
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

from fraud_assets.assets import features, launch, training
from fraud_assets.base import worker
from fraud_assets.cli.main import main
from fraud_assets.ingest import growing
from fraud_assets.modeling.estimators import ESTIMATORS
from fraud_assets.simulation.files import simulate
from tests.support import FEW_TREES, ROOT, Result, TestHome, copy_home, free_port

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=15,
    database=None,
    phases=[Phase.generate],
)
settings.load_profile("seeded")

# Keras brings absl, whose log handler would close the stream that pytest has captured.
absl.logging.get_absl_handler().python_handler.stream = sys.__stderr__

for variable in ("FRAUD_HOME", "FRAUD_TOKEN_KEY", "DAGSTER_HOME"):
    os.environ.pop(variable, None)
# A test's own MLflow client would keep reading a database that was replaced.
os.environ["MLFLOW_SQLALCHEMYSTORE_POOLCLASS"] = "NullPool"
# A test runs the moment that it has written a file. A real command first imports its libraries.
growing.QUIET_SECONDS = 0
# One worker serves all the runs in this process, since each new one would import for seconds.
worker.stop = lambda: None
# Fewer and bolder trees fit ten times faster.
ESTIMATORS["xgboost"].parameters.update(FEW_TREES)


def pytest_collection_modifyitems(items):
    """Files with few tests have the longest. Left to the end, they would share one worker."""
    # The libraries are loaded by now, and need not be searched for garbage again.
    gc.freeze()
    counts = Counter(item.path for item in items)
    items.sort(key=lambda item: (counts[item.path], item.path))


@pytest.fixture(scope="session")
def fraud():
    """The command, in this process: each new process would import every library again."""

    def call(*arguments):
        output, given = io.StringIO(), sys.argv
        sys.argv = ["fraud", *map(str, arguments)]
        try:
            with redirect_stdout(output), redirect_stderr(output), pytest.raises(SystemExit) as end:
                main()
        finally:
            sys.argv = given
        code = end.value.code
        if isinstance(code, str):
            return Result(1, f"{output.getvalue()}{code}\n")
        return Result(code, output.getvalue())

    return call


@pytest.fixture(autouse=True)
def quick_runs(request, monkeypatch):
    """Charts, MLflow and a run history on disk take most of a small run's time.

    Runs in this process do without them, unless the test is marked `whole_runs`.
    """
    if not request.node.get_closest_marker("whole_runs"):
        monkeypatch.setattr(Figure, "savefig", lambda _, text, **__: text.write("<svg></svg>"))
        monkeypatch.setattr(launch, "_history", lambda _: dg.DagsterInstance.ephemeral())
        monkeypatch.setattr(features, "load_mlflow", lambda *_: None)
        monkeypatch.setattr(training, "update_mlflow", lambda *_: None)


@pytest.fixture
def home(tmp_path):
    return TestHome(tmp_path / "home")


@pytest.fixture(scope="session")
def small_simulation():
    return simulate(cards=500, days=90, seed=1, as_log=False)


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory, fraud, small_simulation):
    """A home after one whole run. Tests that change it take `trained`."""
    home = TestHome(tmp_path_factory.mktemp("trained") / "home")
    small_simulation.write(home.inbox)
    result = fraud("run", "--home", home.root)
    assert result.code == 0, result.output
    return home


@pytest.fixture
def trained(trained_once, tmp_path):
    return copy_home(trained_once, tmp_path / "home")


@pytest.fixture
def start():
    """Starts one of the environment's commands as a real process, and ends it after the test."""
    started = []

    def popen(command, *arguments, cwd=ROOT, env=None, **options):
        process = subprocess.Popen(
            [Path(sys.executable).parent / command, *map(str, arguments)],
            cwd=cwd,
            start_new_session=True,
            env=os.environ | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options},
        )
        started.append(process)
        return process

    yield popen
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def serve(start):
    """Starts `fraud serve` on a home, and gives a client of it that has its `process`."""
    clients = []

    def started(home, **options):
        port = free_port()
        process = start("fraud", "serve", "--home", home.root, "--port", port, **options)
        assert "scores at" in (line := process.stdout.readline()), line
        clients.append(client := httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60))
        client.process = process
        return client

    yield started
    for client in clients:
        client.close()


@pytest.fixture
def page():
    if not (chromium := which("chromium") or which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, ignore_default_args=["--disable-back-forward-cache"]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        # Pages must work offline, so nothing else is let through.
        page.route(
            lambda url: not url.startswith(("file:", "http://127.0.0.1:")),
            lambda route: route.abort(),
        )
        yield page
        browser.close()


@pytest.fixture
def webhook():
    """A receiver on this machine. It hears an event only while its `status` is a success."""
    hook = SimpleNamespace(heard=[], status=200, requests=0)
    hook.events = lambda: [event["event"] for event in hook.heard]

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hook.requests += 1
            if hook.status < 300:
                hook.heard.append(body)
            self.send_response(hook.status)
            self.send_header("Location", "/sign-in")
            self.send_header("Content-Length", "2")
            self.end_headers()
            # Slack's word for success.
            self.wfile.write(b"ok")

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            """The request line holds the secret, which tests look for in all output."""

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        hook.server = server
        hook.url = f"http://127.0.0.1:{server.server_port}/a-secret-path"
        yield hook
        server.shutdown()
