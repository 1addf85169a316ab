"""The wheel, installed outside the checkout, as a user has it."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from fraud_assets.records import live
from tests.support import QUICK_MODEL, ROOT, TestHome, add_feature, free_port, payment, wait_for

pytestmark = pytest.mark.slow
UV = shutil.which("uv", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
# Each Python process reports each connection and look-up of a name to this, before it happens.
WATCH_NETWORK = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(__file__ + ".log", "a") as log:
            print(event, arguments, file=log)
        raise OSError("no network")
sys.addaudithook(watch)
open(f"{__file__}.{os.getpid()}.watched", "w").close()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment's bin/. It has the locked versions, and no extra."""
    if not UV:
        pytest.skip("needs uv, which `make test` installs")
    folder = tmp_path_factory.mktemp("installed")

    def uv(*arguments):
        subprocess.run([UV, "--quiet", *map(str, arguments)], cwd=ROOT, check=True)

    uv("build", "--wheel", "--out-dir", folder)
    uv("export", "--locked", "--no-dev", "--no-emit-project", "--no-hashes", "-o", folder / "pins")
    uv("venv", "--python", sys.executable, folder / "env")
    (wheel,) = folder.glob("*.whl")
    uv("pip", "install", "--python", folder / "env", "--constraint", folder / "pins", wheel)
    return folder / "env/bin"


def test_run_ui_and_serve_work_offline_with_the_homes_own_suite_and_feature(
    installed, tmp_path, small_simulation, start
):
    def fraud(*arguments):
        command, env = [installed / "fraud", *arguments], os.environ | {"PYTHONPATH": str(watch)}
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert [log.read_text() for log in watch.glob("*.log")] == []
        assert len(list(watch.glob("*.watched"))) >= 2, "the worker process is watched too"
        return done.returncode, done.stdout + done.stderr

    (watch := tmp_path / "watch").mkdir()
    (watch / "sitecustomize.py").write_text(WATCH_NETWORK)
    home = TestHome(tmp_path / "data")
    small_simulation.write(home.inbox)
    declared = '[features.small]\nper = "merchant"\naggregate = "count"\nwhere = "amount < 20"'
    home.configure(f"{QUICK_MODEL}\n{declared}")
    add_feature(home, "amount % 1 as cents")
    rule = {"column": "amount", "max_value": 50_000}
    suite = {"type": "expect_column_values_to_be_between", "description": "My rule", "kwargs": rule}
    (home.root / "expectations").mkdir()
    (home.root / "expectations/ranges.json").write_text(
        json.dumps({"name": "ranges", "expectations": [suite]})
    )
    code, output = fraud("run")
    assert (code, "Model 2 is the champion" in output) == (0, True), output
    assert home.value("select max(cents) from features") == pytest.approx(0.99)
    assert "My rule" in "".join(one.read_text() for one in home.records.rglob("entry.json"))
    code, output = fraud("compare", "--model", "lightgbm")
    assert (code, "pip install 'fraud-assets[lightgbm]'" in output) == (1, True), output

    def answer(method, url, **options):
        with suppress(httpx.TransportError):
            return httpx.request(method, url, timeout=60, **options)

    urls = {}
    for command in ("serve", "ui"):
        start(Path(installed, "fraud"), command, "--port", port := free_port(), cwd=tmp_path)
        urls[command] = f"http://127.0.0.1:{port}"
    scored = wait_for(lambda: answer("POST", f"{urls['serve']}/score", json=[payment(1)]))
    assert scored.json()[0]["model_version"] == 2
    small = (
        "select count(*) from cleaned_transactions where merchant_id = 'M000001' and amount < 20"
    )
    with live.opened(home.records) as log:
        assert log.find("L1").features["small"].item() == home.value(small) + 1
    assert (
        answer("POST", f"{urls['serve']}/score", json=[payment(2, amount=60_000)]).status_code
        == 422
    )
    assert "Review queue" in answer("GET", urls["serve"]).text
    query = {"query": "{ assetNodes { assetKey { path } } }"}
    wait_for(
        lambda: (
            "leaderboard"
            in getattr(answer("POST", f"{urls['ui']}/graphql", json=query), "text", "")
        ),
        pause=0.5,
    )
