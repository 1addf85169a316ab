"""Which code a table was built by, or a model trained by."""

import subprocess
from importlib.metadata import version
from shutil import which

from fraud_assets import bundled
from fraud_assets.digest import digest


def product_digest() -> str:
    paths = [*sorted(bundled.PACKAGE.rglob("*.py")), *sorted(bundled.ROOT.glob("sql/*/*.sql"))]
    paths.append(bundled.PACKAGE / "storage/tables.toml")
    return digest([path.read_bytes() for path in paths], version("duckdb"), version("polars"))


def modeling_digest() -> str:
    """Changes with the estimator's parameters, or anything else about fitting."""
    paths = sorted(bundled.PACKAGE.glob("modeling/**/*.py"))
    return digest([path.read_bytes() for path in paths])


def code_version() -> str:
    """The package's version and, in a checkout, its commit."""
    release = version("fraud-assets")
    if not ((bundled.ROOT / ".git").exists() and which("git")):
        return release
    command = ["git", "-C", str(bundled.ROOT), "describe", "--always", "--dirty"]
    commit = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    return f"{release}+{commit}" if commit else release
