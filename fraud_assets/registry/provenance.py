"""Identifies the version of the code that trains a model."""

import subprocess
from importlib.metadata import version
from shutil import which

from fraud_assets.base import bundled


def code_version() -> str:
    """Returns the package's version and, in a checkout, its commit."""
    release = version("fraud-assets")
    if not ((bundled.ROOT / ".git").exists() and which("git")):
        return release
    command = ["git", "-C", str(bundled.ROOT), "describe", "--always", "--dirty"]
    commit = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    return f"{release}+{commit}" if commit else release
