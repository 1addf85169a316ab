"""Finds sql/ and expectations/: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parent.parent
ROOT = PACKAGE if (PACKAGE / "sql").is_dir() else PACKAGE.parent
ROW_FEATURES = "sql/features/*.sql"


def sql(name: str) -> str:
    return (ROOT / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def texts(pattern: str, home: Path | None = None) -> dict[str, str]:
    """Returns the shipped files by stem. A home's files at the same path add to or replace them."""
    paths = [path for root in (ROOT, home) if root for path in sorted(root.glob(pattern))]
    return {
        path.stem: path.read_text(encoding="utf-8-sig")
        for path in paths
        if not path.name.startswith(".")
    }
