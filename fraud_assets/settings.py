"""One typed model of fraud.toml."""

import re
import tomllib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from fraud_assets import schema
from fraud_assets.errors import FraudError, did_you_mean

UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if text in (0, "0"):
        return timedelta()
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([dhms])", str(text))):
        raise ValueError('write a number and a unit (d, h, m or s) in quotes, such as "7d"')
    return timedelta(seconds=float(match[1]) * UNIT_SECONDS[match[2]])


def spell_duration(duration: timedelta) -> str:
    seconds = round(duration.total_seconds())
    return next(f"{seconds // n}{unit}" for unit, n in UNIT_SECONDS.items() if seconds % n == 0)


def _listed(value: object) -> object:
    values = value if isinstance(value, list) else [value]
    return [str(one) if isinstance(one, int) else one for one in values]


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Words = Annotated[list[str], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_settings(cls, given: object) -> object:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                hint = did_you_mean(name, cls.model_fields)
                homes = [title for title, kind in SECTIONS.items() if name in kind.model_fields]
                hint = f" here: it belongs {homes[0]}" if homes else hint
                raise ValueError(f'there is no setting "{name}"{hint}')
        return given


class FileMapping(Section):
    fields: ClassVar[Mapping[str, schema.Field]]

    columns: dict[str, Annotated[Words, Field(min_length=1)]] = {}
    """`ours = "theirs"`. A list joins several columns into one time or one id."""
    time_format: str | None = None
    """A strftime pattern. Needed only where the file leaves day and month ambiguous."""
    time_origin: datetime | None = None
    """For times that are counted from an origin, such as `1970-01-01T00:00:00Z`."""
    time_unit: Literal["d", "h", "m", "s", "ms"] = "s"
    """What those times count."""
    fraud_words: Words = []
    """Labels that mean fraud, besides 1, true, yes and fraud."""
    genuine_words: Words = []
    """Labels that mean genuine, besides 0, false, no and genuine."""

    @field_validator("time_format")
    @classmethod
    def _check_time_format(cls, pattern: str) -> str:
        if "%" not in pattern:
            raise ValueError('write a strftime pattern, such as "%d/%m/%Y %H:%M"')
        if "%Z" in pattern:
            raise ValueError("a zone's abbreviation (%Z) fixes no offset; export with offsets")
        return pattern

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for ours, theirs in self.columns.items():
            if ours in type(self).model_fields:
                raise ValueError(f'"{ours}" is a setting, so it belongs above the columns\' table')
            if ours not in self.fields:
                raise ValueError(f'we have no column "{ours}"{did_you_mean(ours, self.fields)}')
            if len(theirs) > 1 and self.fields[ours].kind not in ("id", "time", "date", "secret"):
                raise ValueError(f"{ours} takes one column; only times and ids take several")
        return self


class TransactionMapping(FileMapping):
    fields = schema.TRANSACTION_FIELDS

    extra: Words = []
    """Further columns to store and give to the model."""
    categorical: Words = []
    """Those of `extra` that hold codes, though they look like numbers."""
    decimal_mark: Literal[".", ","] | None = None
    """Needed only where every amount is as ambiguous as 1.234."""
    minor_units: int = Field(0, ge=0, le=3)
    """Digits of money that are decimals: 2 where the file counts cents."""
    debits_are_negative: bool = False
    """Whether the file writes a purchase as a negative amount."""
    currency_rates: dict[str, Annotated[float, Field(gt=0)]] = {}
    """What one unit of each currency is worth in yours, where amounts mix currencies."""
    purchase_words: Words = []
    """Values of `type` that mean a purchase, besides purchase, sale and debit."""
    reversal_words: Words = []
    """Values of `type` that mean a reversal, besides reversal."""
    reversals_share_ids: bool = False
    """Whether a reversal has the id of what it reverses. Its own then ends in `-reversal`."""

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if {"card_id", "card_number"} <= self.columns.keys():
            raise ValueError("map card_id or card_number, not both")
        if ("cvv" in self.columns) != ("entered_cvv" in self.columns):
            raise ValueError("map both cvv and entered_cvv, or neither")
        labels = {schema.plain_name(name) for name in self.columns.get("is_fraud", [])}
        if labels & {schema.plain_name(name) for name in self.extra}:
            raise ValueError("the label cannot also be in extra: the model would see the answer")
        return self


class ReportMapping(FileMapping):
    fields = schema.REPORT_FIELDS

    fraud_reasons: Words = []
    """Values of `reason` that mean fraud. Other reports are disputes, and label nothing."""

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if self.columns and not {"transaction_id", "known_at"} <= self.columns.keys():
            raise ValueError("map both transaction_id and known_at")
        if self.columns and ("reason" in self.columns) != bool(self.fraud_reasons):
            raise ValueError("the reason column and fraud_reasons go together: set both")
        return self


class ThresholdPolicy(Section):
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

    @model_validator(mode="after")
    def _check_one_policy(self) -> Self:
        if len(chosen := self.model_dump(exclude_none=True)) > 1:
            raise ValueError(f"choose one policy, not {' and '.join(chosen)}")
        return self


class Settings(Section):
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
    """How many days of transactions a model is fitted on, at most."""
    nightly_hour: int = Field(2, ge=0, le=23)
    """The hour of the nightly run."""
    auto_promote: bool = True
    """If false, a model that passes the gate waits for `fraud promote`."""
    promotion_tolerance: float = Field(0.01, ge=0, le=1)
    """How much average precision a newer model may lose, since that much is noise."""
    drift_threshold: float = Field(0.25, gt=0)
    """The population stability index above which a feature or the score has drifted."""
    max_data_age: Duration = timedelta(days=2)
    """The data is stale when its newest transaction is older than this."""
    webhook_url: str | None = Field(None, pattern="^https?://")
    """Hears of failed runs, refused files, drift, a fall in performance, and promotions."""
    threshold: ThresholdPolicy = Field(default_factory=ThresholdPolicy)
    transactions: TransactionMapping = Field(default_factory=TransactionMapping)
    labels: ReportMapping = Field(default_factory=ReportMapping)

    def in_utc(self, text: str) -> datetime:
        """A time that the user typed: in `timezone`, unless it has an offset."""
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise FraudError(
                f'"{text}" is not a time. Write it as 2024-03-31 or "2024-03-31 14:30".'
            ) from None
        zoned = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.timezone))
        return zoned.astimezone(UTC).replace(tzinfo=None)

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        if name != "UTC" and name not in (zones := available_timezones()):
            raise ValueError(f'there is no time zone "{name}"{did_you_mean(name, zones)}')
        return name

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f'there is no encoding "{name}"; try "cp1252" or "utf-16"') from None
        return name


SECTIONS: dict[str, type[Section]] = {
    "at the top, above every [section]": Settings,
    "under [transactions]": TransactionMapping,
    "under [labels]": ReportMapping,
    "under [threshold]": ThresholdPolicy,
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FraudError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def validate(given: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        raise FraudError(f"Fix fraud.toml{place and ', at '}{place}: {cause}.") from None
