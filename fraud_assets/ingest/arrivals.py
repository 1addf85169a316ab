"""Takes in the files that have arrived: those in the inbox, and those that a command names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.ingest.growing import state_of, whole_files
from fraud_assets.ingest.intake import Intake, Receipt
from fraud_assets.ingest.known_hashes import KnownHashes
from fraud_assets.ingest.layouts import layouts_of
from fraud_assets.ingest.sources import Source, files_in, sources_in
from fraud_assets.records.deliveries import DeliveryRecords, Refusal
from fraud_assets.records.home import Home

STILL_GROWING = (
    "These files are still being written, and were left alone: {}. "
    "Run again once the program that writes them has closed them."
)


def receive(
    home: Home,
    named: Sequence[Path],
    settle_seconds: float,
    tell: Callable[[str], object],
    show: Callable[[str], object] = lambda _: None,
) -> Receipt:
    """Loads the named files, and the inbox files that are unmodified for `settle_seconds`.

    `tell` gets what the user should know, and `show` what is being done.
    """
    named = _expanded(named)
    records, inbox = DeliveryRecords(home.records), files_in(home.inbox)
    numbers = count(1)

    def show_file(source: Source) -> None:
        show(f"reading new file {next(numbers):,}: {source.name}")

    intake = Intake(home, records, layouts_of(home.settings_file), show_file)
    whole = whole_files(inbox, settle_seconds) | whole_files(named)
    growing: dict[Path, Path] = {}

    def still_whole(paths: Sequence[Path]) -> Iterator[Path]:
        """Checks each file again, since it may grow while earlier ones are read."""
        for path in paths:
            if (state := state_of(path)) and state == whole.get(path):
                yield path
            elif state:
                growing[path.resolve()] = path

    receipt = intake.take(still_whole(inbox), still_whole(named))
    # No later run would come back for a file outside the inbox, so this one must not succeed.
    in_inbox = {path.resolve() for path in inbox}
    if stranded := [Source(growing[path]).name for path in growing if path not in in_inbox]:
        raise FraudError(STILL_GROWING.format(", ".join(stranded)))
    receipt.growing = [Source(path).name for path in growing.values()]
    receipt.refused_before += _refusals_of(growing.values(), records)
    for name in receipt.already_loaded:
        tell(f"{name} was loaded before, and adds nothing.")
    return _with_each_refusal_once(receipt)


def are_all_judged(home: Home, paths: Sequence[Path]) -> bool:
    """Returns whether each file has been accepted or refused."""
    records = DeliveryRecords(home.records)
    seen = {one.sha256 for one in records.accepted.entries}
    seen |= {one.sha256 for one in records.refused.entries}
    hashes = KnownHashes(home)
    return all(one in seen for path in reversed(paths) for _, one in hashes.identified(path))


def _refusals_of(paths: Iterable[Path], records: DeliveryRecords) -> list[Refusal]:
    """Returns these files' earlier refusals, which still hold while a file is touched or open."""
    refusals = {one.sha256: one for one in records.refused.entries}
    for delivery in records.accepted.entries:
        refusals.pop(delivery.sha256, None)
    identities = (source.identity for path in paths for source in sources_in(path))
    return [refusals[one] for one in identities if one in refusals] if refusals else []


def _with_each_refusal_once(receipt: Receipt) -> Receipt:
    """Lists each refusal once. A named inbox file is retried, and a second failure is not new."""
    accepted = {delivery.sha256 for delivery in receipt.accepted}
    before = {one.sha256: one for one in receipt.refused_before if one.sha256 not in accepted}
    again = {one.sha256: one for one in receipt.refused if one.sha256 in before}
    new = [one for one in receipt.refused if one.sha256 not in before]
    return replace(receipt, refused=new, refused_before=[*(before | again).values()])


def _expanded(named: Sequence[Path]) -> list[Path]:
    files = []
    for path in named:
        if not path.exists():
            raise FraudError(f"There is no file or folder {masked_path(path)}.")
        if not (found := files_in(path) if path.is_dir() else [path]):
            raise FraudError(f"The folder {masked_path(path)} holds no files to load.")
        files += found
    return files
