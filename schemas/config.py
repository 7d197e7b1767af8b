"""The config, as documented in docs/configuration.md."""

import datetime
import math
import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    create_model,
    model_validator,
)

from tailcheck.metrics.registry import CLASS_METRICS, METRICS, Metric, Needs
from tailcheck.text.wording import nearest

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def duration(text: str) -> datetime.timedelta:
    return datetime.timedelta(**{_UNITS[text[-1]]: float(text[:-1])})


def _spelled(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value  # A NumPy scalar.
    return str(value).lower() if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _duration(text: str) -> str:
    if not re.fullmatch(r"\d{1,5}(\.\d+)?[smhdw]", text):
        raise ValueError('should be a number and a unit, such as "90m", "36h" or "14d"')
    return text


def _whole_days(text: str) -> str:
    if duration(text) % datetime.timedelta(days=1) or duration(text).days > 3660:
        raise ValueError('should be whole days, such as "14d", and at most ten years')
    return text


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('should be a time zone such as "Europe/Berlin"') from None
    return name


def _row_expression(sql: str) -> str:
    """Looked at as text, because polars opens the file of a subquery as it parses it."""
    bare = re.sub(
        r"""'[^'\\]*(?:\\[^'][^'\\]*)*'|"[^"]*"|`[^`]*`|(--|/\*|\$|')""",
        lambda found: " select " if found[1] else " ",
        sql,
    )
    if re.search(r"(?i)\b(select|read_\w+\s*\()", bare):
        raise ValueError("may not hold a subquery, a comment or an open quote, or read a file")
    if found := re.search(
        r"(?i)\b(over|min|max|avg|sum|count|median|stddev|variance|first|last|lag|lead)\s*\(", bare
    ):
        raise ValueError(
            f"may look at one row only, and {found[1]}() looks at many. For one row there are least() and greatest()"
        )
    return sql


def _dotted(table: Any) -> Any:
    """`split.stratified = "warn"` without quotes is a nested table in TOML."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
    return flat


Share = Annotated[float, Field(ge=0, le=1, strict=True, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
Rows = Annotated[int, Field(ge=0, strict=True)]
Text = Annotated[str, Field(pattern=r"\S")]
Label = Annotated[str, BeforeValidator(_spelled)]
LabelList = Annotated[list[Label], BeforeValidator(_as_list)]
Heading = Text | Annotated[int, Field(ge=1, strict=True)]
Sql = Annotated[Text, AfterValidator(_row_expression)]
Duration = Annotated[str, BeforeValidator(_spelled), AfterValidator(_duration)]
Days = Annotated[Duration, AfterValidator(_whole_days)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, table: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in keys:
                hint = nearest(str(key), keys) or f"The keys here are {', '.join(keys)}."
                raise ValueError(f'has no key "{key}". {hint}'.strip())
        return table


class Expression(Section):
    sql: Sql

    def __str__(self) -> str:
        return self.sql


class NamedExpression(Expression):
    name: Text

    def __str__(self) -> str:
        return self.name


Column = Heading | Expression
ColumnList = Annotated[list[Heading | NamedExpression], BeforeValidator(_as_list)]


class Query(Section):
    url: Text
    query: Text


Location = Text | Query


class Data(Section):
    predictions: Location | None = None
    train: Location | None = None
    truth: Location | None = None
    where: Sql | None = None
    min_labelled: Share | None = None
    extra_labels: StrictBool | None = None
    min_rows: Rows | None = None
    max_age: Duration | None = None
    lag: Days | None = None
    window: Days | None = None
    encoding: Text | None = None
    sheet: Label | None = None


class ScoreColumn(Section):
    column: Column
    positive: Label
    threshold: Annotated[float, Field(strict=True, allow_inf_nan=False)] | None = None
    margin: StrictBool = False

    @model_validator(mode="after")
    def _threshold_in_range(self) -> Self:
        if not (self.margin or 0 <= (self.threshold or 0) <= 1):
            raise ValueError(
                "has a threshold outside 0 to 1. If the scores are not probabilities, add margin = true"
            )
        return self


class Columns(Section):
    label: Column | None = None
    prediction: Column | None = None
    id: Column | Literal[False] | None = None
    split: Column | Literal[False] | None = None
    count: Column | Literal[False] | None = None
    weight: Column | None = None
    slices: ColumnList = []
    probabilities: Column | None = None
    threshold: Share | None = None
    score: ScoreColumn | None = None
    group: Column | None = None
    time: Column | None = None
    show: ColumnList = []

    @property
    def has_probabilities(self) -> bool:
        return bool(self.probabilities or self.score)

    @property
    def stated_threshold(self) -> float | None:
        return self.score.threshold if self.score else self.threshold


class Labels(Section):
    classes: Annotated[list[Label], Field(min_length=1)] | Text | None = None
    unlabelled: LabelList = []
    exclude: LabelList = []
    map: dict[Label, Label] = {}
    abstain: StrictBool = False
    ignore_case: StrictBool = False
    separator: Annotated[str, Field(min_length=1)] | None = None


class Split(Section):
    train: Label = "train"
    test: Label = "test"
    shares: dict[Label, Share] | None = None
    tolerance: Amount = 0.1
    statistical: StrictBool = True
    keys: ColumnList | None = None
    max_overlap: Share = 0.0

    def value_of(self, part: str) -> str:
        """What marks a row as "train" or "test", as the split column is read."""
        return (self.train if part == "train" else self.test).strip().lower()


class Rare(Section):
    classes: LabelList | None = None
    below_share: Share | None = None
    min_support: Rows = 0


class RecallAt(Section):
    fpr: Share | None = None
    precision: Share | None = None
    min: Share

    def __str__(self) -> str:
        return (
            f"a precision of {self.precision:g}" if self.fpr is None else f"a false-positive rate of {self.fpr:g}"
        )

    @model_validator(mode="after")
    def _one_point(self) -> Self:
        if (self.fpr is None) == (self.precision is None):
            raise ValueError("needs either fpr or precision")
        return self


def _limits(name: str, metrics: dict[str, Metric]) -> Any:
    def key(metric: Metric) -> Any:
        least, most = sorted((metric.best, metric.worst))
        return (
            Annotated[
                float, Field(ge=least, le=None if most == math.inf else most, strict=True, allow_inf_nan=False)
            ]
            | None
        )

    keys: dict[str, Any] = {limit: (key(metric), None) for limit, metric in metrics.items()}
    return create_model(name, __base__=Section, **keys)


# The keys under [gate], and under [gate.classes.NAME], each with the metric that it limits.
OVERALL_LIMITS = {metric.limit_key: metric for metric in METRICS}
RARE_LIMITS = {f"rare_{metric.key}": metric for metric in CLASS_METRICS if not metric.has_ceiling}
CLASS_LIMITS = {metric.limit_key: metric for metric in CLASS_METRICS}


class ClassFloors(_limits("ClassLimits", CLASS_LIMITS)):  # type: ignore[misc]
    recall_at: RecallAt | None = None


class Floors(_limits("Limits", OVERALL_LIMITS | RARE_LIMITS)):  # type: ignore[misc]
    classes: dict[Label, ClassFloors] = {}

    def limits(self) -> dict[str, float]:
        """The floors and ceilings that are set, apart from single classes'."""
        return {key: value for key in OVERALL_LIMITS | RARE_LIMITS if (value := getattr(self, key)) is not None}

    def needs(self) -> dict[str, Needs | None]:
        """For each key that is set, what a table must have to be judged by it."""
        needs = {key: (OVERALL_LIMITS | RARE_LIMITS)[key].needs for key in self.limits()}
        own = {key for floors in self.classes.values() for key, value in floors if value is not None}
        return needs | {
            f"class_{key}": CLASS_LIMITS[key].needs if key in CLASS_LIMITS else "probabilities" for key in own
        }


class SliceFloors(Floors):
    min_rows: Rows = 30


class Gate(Floors):
    slices: dict[str, SliceFloors] = {}


class ClassDrops(Section):
    recall_drop: Share | None = None
    precision_drop: Share | None = None


class Regression(Section):
    baseline: Location | None = None
    macro_f1_drop: Share = 0.01
    recall_drop: Share = 0.05
    precision_drop: Share | None = None
    classes: dict[Label, ClassDrops] = {}
    rare_recall_drop: Share = 0.02
    roc_auc_drop: Share = 0.005
    average_precision_drop: Share = 0.02
    recall_at_drop: Share = 0.05
    log_loss_rise: Amount | None = None
    retrains: Annotated[list[Text], BeforeValidator(_as_list)] | None = None
    must_detect: Annotated[Share, Field(gt=0)] | None = None
    paired: StrictBool | None = None
    max_lost: Share = 0.0
    statistical: StrictBool = True


class Monitor(Section):
    reference: Days = "28d"
    false_alarms: Annotated[Amount, Field(gt=0, le=52)] = 1.0


class Waiver(Section):
    check: Text
    class_: Label | None = Field(None, alias="class")
    slice: Text | None = None
    reason: Text
    expires: Annotated[datetime.date, BeforeValidator(lambda day: str(day)[:10])]

    @model_validator(mode="after")
    def _no_blanket(self) -> Self:
        if "*" in self.check and self.class_ is None and self.slice is None:
            raise ValueError('needs a class or a slice when its check holds "*"')
        return self


class Schedule(Section):
    cron: Text = "0 2 * * *"
    timezone: Annotated[str, AfterValidator(_time_zone)] = "UTC"


class Cluster(Section):
    address: Text


class Config(Section):
    name: Annotated[Text, BeforeValidator(_spelled), Field(max_length=100)] = "model"
    store: Text = ".tailcheck"
    notify: Annotated[str, Field(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")] | None = None
    data: Data = Field(default_factory=Data)
    columns: Columns = Field(default_factory=Columns)
    labels: Labels = Field(default_factory=Labels)
    split: Split = Field(default_factory=Split)
    rare: Rare = Field(default_factory=Rare)
    gate: Gate = Field(default_factory=Gate)
    regression: Regression | Literal[False] | None = None
    monitor: Monitor | None = None
    severity: Annotated[dict[str, Literal["warn", "off"]], BeforeValidator(_dotted)] = {}
    waiver: list[Waiver] = []
    schedule: Schedule = Field(default_factory=Schedule)
    cluster: Cluster | None = None

    @property
    def regression_rules(self) -> Regression:
        """A promoted run is compared with by the default rules, where the config states none."""
        return self.regression or Regression()

    @property
    def uses_promoted_run(self) -> bool:
        """Beside a monitor only where asked for, because one night is a noisy baseline for another."""
        is_wanted = bool(self.regression) or (self.regression is None and not self.monitor)
        return is_wanted and not self.regression_rules.baseline

    def all_floors(self) -> list[Floors]:
        return [self.gate, *self.gate.slices.values()]

    def floor_keys(self) -> dict[str, Needs | None]:
        return {key: needs for floors in self.all_floors() for key, needs in floors.needs().items()}

    def named_classes(self) -> dict[str, str]:
        """Each class that a rule names, and the key that names it."""
        return {
            **{name: "gate.classes" for floors in self.all_floors() for name in floors.classes},
            **dict.fromkeys(self.rare.classes or [], "rare.classes"),
            **dict.fromkeys(self.regression.classes if self.regression else [], "regression.classes"),
        }
