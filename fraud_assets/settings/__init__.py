"""Reads fraud.toml into one typed model."""

import tomllib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, ValidationError, field_validator, model_validator

from fraud_assets.base.errors import FraudError, did_you_mean
from fraud_assets.settings.chat_services import PLAIN_SCHEMES, service_at
from fraud_assets.settings.declarations import Columns, Declaration, Name
from fraud_assets.settings.mappings import ReportMapping, TransactionMapping
from fraud_assets.settings.mistakes import BadSetting
from fraud_assets.settings.policy import Policy
from fraud_assets.settings.recipe import Recipe
from fraud_assets.settings.section import Duration, Section

DEFAULT_BETA = 2.0


class ThresholdPolicy(Section, place="under [threshold]"):
    f_beta: float | None = Field(None, gt=0)
    """The best F-beta. With no policy set, this is 2: recall weighs more than precision."""
    min_recall: float | None = Field(None, gt=0, le=1)
    """The fewest alerts that catch this share of frauds."""
    min_precision: float | None = Field(None, gt=0, le=1)
    """The most alerts of which this share are frauds."""
    alerts_per_day: float | None = Field(None, gt=0)
    """This many cards to review on an average day."""
    review_cost: float | None = Field(None, gt=0)
    """The least total of missed fraud money and this price for each flagged transaction."""
    score: float | None = Field(None, ge=0, le=1)
    """This score, whatever the model."""

    def name(self) -> str:
        """Returns the policy as it is written in fraud.toml."""
        chosen = self.model_dump(exclude_none=True) or {"f_beta": DEFAULT_BETA}
        return "".join(f"{name} = {value:.15g}" for name, value in chosen.items())

    @model_validator(mode="after")
    def _check_one_policy(self) -> Self:
        if len(chosen := self.model_dump(exclude_none=True)) > 1:
            raise ValueError(f"choose one policy, not {' and '.join(chosen)}")
        return self


class SparkSettings(Section, place="under [spark]"):
    master: str = "local[*]"
    """The master's URL."""
    folder: str | None = None
    """For the Parquet files on their way, at one path on all machines. Default: in the home."""
    shard_rows: int = Field(500_000, ge=1)
    """About how many rows one task holds."""
    options: dict[str, str | int | float | bool] = {}
    """Spark's own, such as `"spark.executor.memory" = "8g"`."""


class Settings(Section, place="at the top, above every [section]"):
    label_delay: Duration = timedelta(days=7)
    """How long after a transaction its label is taken to be known."""
    timezone: str = "UTC"
    """The zone of times without an offset, of `is_night`, of days, and of `nightly_hour`."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    max_rejected_share: float = Field(0.05, ge=0, le=1)
    """A file with a greater share of unreadable rows is refused."""
    multi_swipe_window: Duration = timedelta(minutes=5)
    """A repeat of a purchase within this time is a multi-swipe."""
    train_days: float = Field(365, gt=0, le=36_500)
    """How many days whose labels are in a model is fitted on, at most, beside the young rows."""
    nightly_hour: int = Field(2, ge=0, le=23)
    """The hour of the nightly run."""
    auto_promote: bool = True
    """If false, a model that passes the gate waits for `fraud promote`."""
    promotion_tolerance: float = Field(0.01, ge=0, le=1)
    """A newer model may lose this much average precision, and more where that may be chance."""
    drift_threshold: float = Field(0.25, gt=0)
    """The population stability index above which a feature or the score has drifted."""
    max_data_age: Duration = timedelta(days=2)
    """The data is stale when its newest transaction is older than this."""
    webhook_url: str | None = Field(None, repr=False)
    """Hears of failed runs, refused files, drift, a fall in performance, and the gate."""
    engine: Literal["local", "spark"] = "local"
    """What builds the history features: `local` or `spark`."""
    spark: SparkSettings = Field(default_factory=SparkSettings)
    entities: dict[Name, Columns] = {}
    features: dict[Name, Declaration] = {}
    model: Recipe = Field(default_factory=Recipe)
    threshold: ThresholdPolicy = Field(default_factory=ThresholdPolicy)
    # A mistake in these two must stop no night, so `read_policy` checks them.
    actions: object = Field(None, exclude=True)
    rules: object = Field(None, exclude=True)
    transactions: TransactionMapping = Field(default_factory=TransactionMapping)
    labels: ReportMapping = Field(default_factory=ReportMapping)

    def in_utc(self, text: str) -> datetime:
        """Reads a time that the user typed, which is in `timezone` unless it has an offset."""
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise FraudError(
                f'"{text}" is not a time. Write it as 2024-03-31 or "2024-03-31 14:30".'
            ) from None
        zoned = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.timezone))
        return zoned.astimezone(UTC).replace(tzinfo=None)

    @field_validator("model")
    @classmethod
    def _check_model(cls, recipe: Recipe) -> Recipe:
        if recipe.reads_sequences:
            raise ValueError(f"{recipe.estimator} is for `fraud compare` only; choose another")
        return recipe

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        if name != "UTC" and name not in (zones := available_timezones()):
            raise ValueError(f'there is no time zone "{name}"{did_you_mean(name, zones)}')
        return name

    @field_validator("webhook_url")
    @classmethod
    def _check_webhook_url(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(PLAIN_SCHEMES) and service_at(url) is None:
            raise ValueError("write an https:// URL, or a whole one of Apprise's such as mailto://")
        return url

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f'there is no encoding "{name}"; try "cp1252" or "utf-16"') from None
        return name


def read_toml(path: Path, content: bytes | None = None) -> dict[str, Any]:
    """Parses the file or, if it has been read already, its `content`."""
    try:
        if content is None:
            content = path.read_bytes() if path.exists() else b""
        return tomllib.loads(TextIOWrapper(BytesIO(content), "utf-8-sig").read())
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FraudError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    except OSError as error:
        raise FraudError(f"{path} cannot be read: {error.strerror}.") from None


def validate(given: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise BadSetting(*first_problem(error)) from None


def read_policy(given: Mapping[str, Any]) -> Policy:
    """Checks the other settings too, since a misspelt `[rule.NAME]` is a mistake among those."""
    validate(given)
    try:
        return Policy.model_validate(
            {one: given[one] for one in Policy.model_fields & given.keys()}
        )
    except ValidationError as error:
        raise BadSetting(*first_problem(error)) from None


def first_problem(error: ValidationError) -> tuple[str, str]:
    """Returns the dotted name of the first invalid setting, and the cause."""
    problem = error.errors()[0]
    return ".".join(map(str, problem["loc"])).removesuffix(".[key]"), problem["msg"].removeprefix(
        "Value error, "
    )
