"""A run reads only the inbox files that have changed, and misses none of those."""

import os

import pytest

from fraud_assets.ingest import known_hashes
from fraud_assets.ingest.sources import Source
from tests.support import HEADER, MAPPING, purchases


@pytest.fixture
def opened(home, monkeypatch):
    """Gives the names of the files whose content is read from now on."""
    home.configure(MAPPING)
    names, open_source = set(), Source._open
    monkeypatch.setattr(Source, "_open", lambda one: names.add(one.name) or open_source(one))
    return names


def test_a_file_is_read_again_if_it_changes_but_keeps_its_size_and_time(home, opened, monkeypatch):
    monkeypatch.setattr(known_hashes, "CLOCK_SLACK_SECONDS", 0)
    home.deliver("a.csv", HEADER, *purchases(5))
    path = home.deliver("b.csv", HEADER, *purchases(5, 5))
    home.accept()
    opened.clear()
    assert (home.accept().accepted, opened) == ([], set())

    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b".50", b".75"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ([one.file for one in home.accept().accepted], opened) == (["b.csv"], {"b.csv"})


def test_a_file_that_has_only_just_changed_is_not_remembered(home, opened, monkeypatch):
    monkeypatch.setattr(known_hashes, "CLOCK_SLACK_SECONDS", 3_600)
    home.deliver("a.csv", HEADER, *purchases(5))
    home.accept()
    opened.clear()
    assert (home.accept().accepted, opened) == ([], {"a.csv"})
