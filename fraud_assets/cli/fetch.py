"""Defines `fraud fetch`, which downloads a public data set."""

import hashlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import console

URL = (
    "https://github.com/CapitalOneRecruiting/DS/raw/"
    "173ca4399629f1e4e74146107eb9bef1e7009741/transactions.zip"
)
MD5 = "3e92ff602647ef6130867b433a410316"
ARCHIVE = Path("transactions.zip")


class DataSet(StrEnum):
    capitalone = "capitalone"


def fetch(
    data_set: Annotated[DataSet, typer.Argument(help="The others need an account: see the docs.")],
    url: Annotated[str, typer.Option(help="A mirror to use instead.", show_default=False)] = URL,
    md5: Annotated[str, typer.Option(help="The hash that the download must have.")] = MD5,
) -> None:
    """Download a public data set to the current folder."""
    if not ARCHIVE.exists():
        _download(url, md5)
    elif _md5(ARCHIVE) != md5.lower():
        raise FraudError(f"Another {ARCHIVE} is here, and is not overwritten. Move it first.")
    console.print(f"{ARCHIVE} is here and has the right hash. Load it with:")
    console.print(f"fraud run --home {data_set}-home {ARCHIVE}")


def _download(url: str, md5: str) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    from rich.progress import DownloadColumn, Progress

    partial = ARCHIVE.with_name(f".{ARCHIVE}.part")
    try:
        with (
            urlopen(url, timeout=60) as response,
            partial.open("wb") as file,
            Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as bar,
        ):
            size = int(response.headers["Content-Length"] or 0)
            task = bar.add_task(str(ARCHIVE), total=size or None)
            while chunk := response.read(2**16):
                bar.advance(task, file.write(chunk))
        if _md5(partial) != md5.lower():
            raise FraudError(
                f"The download does not have the hash {md5}, so it was discarded. Try again."
            )
        partial.replace(ARCHIVE)
    except (OSError, HTTPException, ValueError) as error:
        raise FraudError(f"{url} could not be downloaded: {error}. Try again later.") from None
    finally:
        partial.unlink(missing_ok=True)


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()
