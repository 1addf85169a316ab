"""Records what a quality suite found in a file."""

from pydantic import BaseModel


class Finding(BaseModel, frozen=True):
    suite: str
    expectation: str
    observed: str
    passed: bool
    is_warning: bool
    """A warning that fails is shown, and does not refuse the file."""

    def __str__(self) -> str:
        return f"{self.expectation} (found: {self.observed})"
