"""A card number in a file's name is never written, and the file is still found."""

from pathlib import Path

import pytest

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.card_paths import for_a_shell, masked_path
from fraud_assets.ingest.forget import forget
from fraud_assets.purge.search import find_card_data
from fraud_assets.purge.steps import purge
from fraud_assets.records.records import Records
from tests.support import HEADER, MAPPING, VISA, purchases

pytestmark = pytest.mark.whole_runs
NAME, MASKED = f"dispute_{VISA}.csv", "dispute_****1881.csv"
ALIKE = "dispute_4111111111191881.csv"


def export(folder, name=NAME, first=0):
    folder.mkdir(exist_ok=True)
    (path := folder / name).write_text("\n".join([HEADER, *purchases(5, first), ""]))
    return path


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        (f"20240301_{VISA}_2.csv", "20240301_****1881_2.csv"),
        ("2024-4012-8888-8888-1881.csv", "2024-****1881.csv"),
        (f"{VISA}0527/{VISA}_05_27_321.csv", "****1881*/****1881*.csv"),
        ("export_20240301123456_1709251200000.csv", None),
        ("export_30032024120006.csv", None),
    ],
)
def test_only_the_card_is_masked(name, kept):
    assert masked_path(name) == masked_path(masked_path(name)) == (kept or name)


def test_a_suggested_command_leaves_the_stars_to_the_shell():
    assert for_a_shell(Path(f"my files/{NAME}")) == "'my files/dispute_'****1881.csv"


def test_a_load_writes_and_prints_no_number(home, fraud, tmp_path):
    home.configure(MAPPING)
    path = export(tmp_path / VISA)
    export(path.parent, ALIKE, first=5)
    home.deliver(f"{VISA}.csv", "a,b", "1,2")
    output = fraud("load", path, "--home", home.root).output
    assert "****1881.csv was refused" in output
    assert [one.file for one in Records(home).deliveries.in_force()] == [MASKED]
    assert VISA not in output
    assert home.holds(VISA) == []


def test_a_proposal_holds_no_number(home, fraud, tmp_path):
    result = fraud("init", export(tmp_path), "--home", home.root)
    assert result.code == 0
    assert VISA not in result.output + home.settings_file.read_text()


def test_it_is_read_again_and_forgotten_but_not_its_namesake(home, tmp_path):
    home.configure(MAPPING)
    home.accept(path := export(tmp_path / VISA))
    alike = export(path.parent, ALIKE, first=5)
    home.configure(MAPPING.replace('merchant_id = "Shop"', 'category = "Shop"'))
    assert [(one.file, one.rereads) for one in home.accept().accepted] == [(MASKED, 1)]
    with pytest.raises(FraudError, match="hash"):
        forget(Records(home).deliveries, alike)
    path.unlink()
    assert [one.file for one in forget(Records(home).deliveries, path)] == [MASKED]


def test_names_that_were_stored_are_told_of_and_purged(home, tmp_path):
    home.configure(MAPPING)
    home.deliver(f"{VISA}.csv", "a,b", "1,2")
    receipt, records = home.accept(path := export(tmp_path)), Records(home).deliveries
    clear = {"file": NAME, "path": str(path)}
    records.accepted.rewrite(receipt.accepted[0].model_copy(update=clear))
    records.refused.rewrite(receipt.refused[0].model_copy(update={"reason": f"fraud init {path}"}))
    found = find_card_data(Records(home))
    assert len(found) == 2
    assert VISA not in str(found)
    purge(home, print)
    assert (home.holds(VISA), find_card_data(Records(home))) == ([], [])
    assert [one.file for one in forget(Records(home).deliveries, Path(MASKED))] == [MASKED]
