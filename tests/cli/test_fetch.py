import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

CONTENT = b"an archive" * 20_000
MD5 = hashlib.md5(CONTENT).hexdigest()


@pytest.fixture
def url(tmp_path_factory, tmp_path, monkeypatch):
    folder = tmp_path_factory.mktemp("served")
    (folder / "transactions.zip").write_bytes(CONTENT)
    monkeypatch.chdir(tmp_path)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/transactions.zip"
        server.shutdown()


def test_a_download_is_checked_and_the_next_command_printed(fraud, url, tmp_path):
    result = fraud("fetch", "capitalone", "--url", url, "--md5", MD5)
    assert (tmp_path / "transactions.zip").read_bytes() == CONTENT
    assert "100%" in result.output
    assert "fraud run --home capitalone-home transactions.zip" in result.output


@pytest.mark.parametrize(("suffix", "cause"), [("", "does not have the hash"), (".gone", "404")])
def test_a_wrong_or_failed_download_leaves_nothing(fraud, url, tmp_path, suffix, cause):
    result = fraud("fetch", "capitalone", "--url", url + suffix)
    assert result.code == 1
    assert cause in result.output
    assert list(tmp_path.iterdir()) == []


def test_another_file_of_that_name_is_not_overwritten(fraud, url, tmp_path):
    (tmp_path / "transactions.zip").write_bytes(b"mine")
    assert fraud("fetch", "capitalone", "--url", url, "--md5", MD5).code == 1
    assert (tmp_path / "transactions.zip").read_bytes() == b"mine"
