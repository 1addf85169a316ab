import logging
from types import SimpleNamespace

from fraud_assets.cli.progress import QUIET_SECONDS, ProgressLines


def test_a_pipe_is_told_what_is_being_done_only_after_a_silence(capsys):
    lines = ProgressLines(SimpleNamespace(update=lambda _: None))
    start = lines.printed_at
    for seconds, file in ((1, "a.csv"), (QUIET_SECONDS + 1, "b.csv"), (QUIET_SECONDS + 2, "c.csv")):
        details = {"levelno": logging.DEBUG, "msg": f"Reading {file}", "created": start + seconds}
        lines.emit(logging.makeLogRecord(details))
    assert capsys.readouterr().out == "… Reading b.csv\n"
