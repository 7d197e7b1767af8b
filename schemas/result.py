"""The record of one run, which every output renders."""

import datetime
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator
from typing_extensions import TypedDict

from tailcheck.metrics.registry import CLASS_METRICS, METRICS
from tailcheck.schemas.errors import BlockedError, InvalidError
from tailcheck.schemas.findings import Finding, findings_of, foremost
from tailcheck.text.wording import class_name, clipped, listed, plural, visible
from tailcheck.version import VERSION

FORMAT = 1
Status = Literal["pass", "warn", "fail", "waived", "skipped"]
Verdict = Literal["passed", "blocked", "invalid"]
Interval = tuple[float, float]
EXIT_CODES: dict[Verdict, int] = {"passed": 0, "blocked": 1, "invalid": 2}


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True, serialize_by_alias=True, validate_by_name=True)

    def replaced(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


def _with_scores(name: str, keys: Iterable[str]) -> Any:
    """Each is optional, so that a record from before a metric was added still opens."""
    scores: dict[str, Any] = dict.fromkeys(keys, (float | None, None))
    return create_model(name, __base__=Record, **scores)


class Check(Record):
    """One thing that was judged. A check on classes has an entry for each class that did not pass."""

    id: str
    status: Status
    # What its failure makes the run.
    verdict: Literal["blocked", "invalid"]
    class_: str | None = Field(default=None, validation_alias="class", serialization_alias="class")
    slice: str | None = None
    observed: float | None = None
    threshold: float | None = None
    message: str
    remedy: str = ""
    # A failure of the model in a few words.
    gist: str = ""
    # Whether this rule had anything to fail on, for `rules.active`.
    binding: bool = Field(default=True, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_version_0_1(cls, record: Any) -> Any:
        """Its records left the verdict to be read from the id."""
        if isinstance(record, dict) and "verdict" not in record:
            return {
                **record,
                "verdict": "blocked" if str(record.get("id")).startswith(("gate.", "regression.")) else "invalid",
            }
        return record

    @property
    def judges_model(self) -> bool:
        return self.verdict == "blocked"

    @property
    def subject(self) -> str:
        return " in ".join(clipped(part) for part in (self.class_, self.slice) if part)


class Average(_with_scores("AverageScores", (metric.score for metric in METRICS if metric.average))):  # type: ignore[misc]
    precision: float
    recall: float
    f1: float


class Scores(_with_scores("OverallScores", (metric.score for metric in METRICS if not metric.average))):  # type: ignore[misc]
    accuracy: float
    macro: Average
    micro: Average
    weighted: Average
    samples: Average | None = None

    def flat(self) -> dict[str, float]:
        """The defined scores under the names that `[gate]` uses, such as `macro_f1`."""
        flat: dict[str, float] = {}
        for key, value in self.model_dump(exclude_none=True).items():
            flat |= {f"{key}_{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
        return flat


class ClassScore(_with_scores("ClassScores", (metric.score for metric in CLASS_METRICS))):  # type: ignore[misc]
    """`support`, `hits` and `predicted` count rows, even where the scores use weights."""

    label: str
    support: int
    hits: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None
    rare: bool
    excluded: bool = False
    precision_interval: Interval | None = None
    recall_interval: Interval | None = None
    f1_interval: Interval | None = None
    recall_floor: float | None = None


class Confusion(TypedDict):
    """A null prediction is an abstention. On multi-label data, null is a missed or a surplus label."""

    label: str | None
    prediction: str | None
    count: int


class SliceScore(Record):
    slice: str
    rows: int
    scores: Scores | None
    intervals: dict[str, Interval] = {}
    classes: list[ClassScore] = []


class ClassChange(Record):
    """The rows lost and gained, where they went and their ids are known only when paired."""

    label: str
    support: int
    recall_before: float | None
    recall_after: float | None
    precision_before: float | None
    precision_after: float | None
    f1_before: float | None
    f1_after: float | None
    recall_change: float
    # The drop in recall that is tolerated; and the least fall that would show nine times in ten, if any would.
    tolerance: float | None = None
    smallest_drop: float | None = None
    lost: int | None = None
    gained: int | None = None
    lost_to: dict[str, int] = {}
    examples: list[str] = []


class Comparison(Record):
    baseline: str
    paired: bool
    method: str
    rows: int
    score: Literal["macro_f1", "macro_recall"]
    before: float
    after: float
    change: float
    standard_error: float
    classes: list[ClassChange]
    # The classes that have too few rows to show even their total loss.
    blind: list[str] = []
    # Paired rows whose label is not the baseline's.
    relabelled: int = 0


class Night(TypedDict):
    """One day's rows of each class, and how many of them were found."""

    labels: list[str]
    hits: list[int]
    support: list[int]


class Slip(Record):
    """The day on which a class's recall left its `level`, by the monitor's account, and that day's run."""

    date: datetime.date
    level: float
    run_id: str | None = None


class Example(Record):
    """`id` is "row 17" in a table without ids. `shown` has the columns of `columns.show`."""

    id: str | None
    label: str | None
    prediction: str | None
    baseline_prediction: str | None = None
    shown: dict[str, str] = {}

    def __str__(self) -> str:
        was = f", was {self.baseline_prediction}" if self.baseline_prediction else ""
        answer = f"{self.label or '(none)'} → {self.prediction or '(none)'}{was}"
        return "; ".join(
            [f"{self.id}: {answer}" if self.id else answer, *(f'{k} = "{v}"' for k, v in self.shown.items())]
        )


class Cause(Record):
    """Its `rows` and `errors`, out of all those searched: of `classes` or, if none, the table. `paired` errors are lost rows."""

    columns: list[str]
    where: str
    rows: int
    errors: int
    all_rows: int
    all_errors: int
    paired: bool
    classes: list[str] = []
    examples: list[Example] = []

    def __str__(self) -> str:
        harm, names = "lost rows" if self.paired else "mistakes", listed(list(map(class_name, self.classes)), 3)
        among = (
            (f" of {names}", "their rows" if len(self.classes) > 1 else "its rows") if names else ("", "the table")
        )
        share = self.rows / self.all_rows
        return f"{self.errors / self.all_errors:.0%} of the {harm}{among[0]} have {self.where}, which is {share:.{0 if share >= 0.02 else 2}%} of {among[1]}."


class Curves(Record):
    """One class against the rest. A point is a threshold's false-positive rate, recall and precision."""

    label: str
    points: list[tuple[float, float, float]]
    baseline: list[tuple[float, float, float]] = []
    # The model's own decisions.
    operating_point: tuple[float, float, float]


class CalibrationBin(Record):
    confidence: float
    observed: float
    rows: int


class Input(Record):
    """`location` is as configured, with secrets masked. A table in memory or in a database has no digest."""

    location: str
    files: int = 0
    bytes: int = 0
    modified: datetime.datetime | None = None
    digest: str | None = None


def _as_key(name: str) -> str:
    """Letters stay. Escapes keep two names from sharing a key, which replacing characters would not."""
    key = re.sub(
        r"[^\w ]", lambda found: "".join(f"-{byte:02X}" for byte in found[0].encode(errors="replace")), name
    )
    return key if len(key) <= 220 else f"{key[:90]}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"


class Result(Record):
    format: int = FORMAT
    version: str = VERSION
    run_id: str
    name: str
    created: datetime.datetime
    date: datetime.date
    verdict: Verdict
    tags: dict[str, str] = {}
    # The SHA-256 of the model, and the rules that the call changed from the config's.
    model: str | None = None
    overridden: list[str] = []
    rows: int = 0
    left_out: dict[str, int] = {}
    # The column behind each role, how tables were joined, and how predictions were made from scores.
    read_as: dict[str, str] = {}
    multi_label: bool = False
    weighted: bool = False
    scores: Scores | None = None
    intervals: dict[str, Interval] = {}
    notes: list[str] = []
    checks: list[Check]
    # Of a blocked run: where the damage lies, rows of each failing class, and what else differs from the baseline run.
    causes: list[Cause] = []
    examples: dict[str, list[Example]] = {}
    differences: list[str] = []
    comparison: Comparison | None = None
    classes: list[ClassScore] = []
    confusion: list[Confusion] = []
    slices: list[SliceScore] = []
    calibration: list[CalibrationBin] = []
    curves: list[Curves] = []
    # Each day of a window on its own; and the classes that the monitor finds to be down.
    nights: dict[datetime.date, Night] = {}
    slips: dict[str, Slip] = {}
    inputs: dict[str, Input] = {}
    # Where the store keeps this run's HTML report.
    report: str | None = None
    config: dict[str, Any] = {}
    config_folder: str | None = None
    # What `confusion` cannot hold (weights, slices, buckets), by column, so that this record can be a baseline.
    counts: dict[str, dict[str, list[Any]]] | None = None

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        # Otherwise `if tailcheck.check(...)` would deploy every model.
        return self.passed

    def with_status(self, *statuses: Status) -> list[Check]:
        return [check for status in statuses for check in self.checks if check.status == status]

    def raise_for_verdict(self) -> None:
        if not self.passed:
            raise (BlockedError if self.verdict == "blocked" else InvalidError)(self)

    def metrics(self) -> dict[str, float]:
        """Flat figures for an experiment tracker, under names that MLflow accepts."""
        flat = {"passed": float(self.passed), "rows": float(self.rows)}
        flat |= self.scores.flat() if self.scores else {}
        for where, classes in [
            ("", self.classes),
            *((f"/{_as_key(part.slice)}", part.classes) for part in self.slices),
        ]:
            for entry, score in product(classes, (*(metric.score for metric in CLASS_METRICS), "support")):
                if (value := getattr(entry, score)) is not None:
                    flat[f"{'slice/' * bool(where)}{score}/{_as_key(entry.label)}{where}"[:250]] = float(value)
        for part in self.slices:
            own = part.scores.flat() if part.scores else {}
            flat |= {f"slice/{key}/{_as_key(part.slice)}": value for key, value in own.items()}
        for check in self.checks:
            if check.judges_model and check.observed is not None:
                flat["/".join([check.id, *map(_as_key, filter(None, [check.class_, check.slice]))])[:250]] = (
                    check.observed
                )
        return flat | ({f"{self.comparison.score}_change": self.comparison.change} if self.comparison else {})

    @property
    def outcome(self) -> str:
        """The verdict, except that scores which no rule has judged are not called a pass."""
        judged = any(check.judges_model for check in self.checks)
        return "scored" if self.passed and not judged else self.verdict

    def headline(self) -> str:
        """The verdict and its reasons on one line."""
        return visible(f"{self.outcome.upper()} {self.name}: {self.reasons()}")

    def findings(self) -> list[Finding]:
        return findings_of(self)

    def reasons(self) -> str:
        findings, subjects = self.findings(), defaultdict[str, list[str]](list)
        for finding in findings:
            if finding.status == "fail" and finding.gist:
                subjects[finding.gist] += [finding.subject] if finding.subject else []
        parts = [f"{gist} ({listed(own, 3)})" if own else gist for gist, own in subjects.items()]
        if self.passed and self.scores:
            parts = [f"macro F1 {self.scores.macro.f1:.3f} on {plural(self.rows, 'row')}"]
        if self.passed and self.comparison and self.comparison.blind:
            parts.append(f"{plural(len(self.comparison.blind), 'class')} too small to show even a total loss")
        parts += [f"OVERRIDDEN: {listed(self.overridden, 3)}"] if self.overridden else []
        waived, warnings = self.with_status("waived"), [one for one in findings if one.status == "warn"]
        parts += [plural(len(waived), "waived failure")] if waived else []
        # One check may warn of a hundred classes, and must not bury another.
        kinds = f" ({listed(list(dict.fromkeys(one.ids[0] for one in warnings)), 3)})" if len(warnings) > 4 else ""
        return "; ".join([*parts, plural(len(warnings), "warning") + kinds] if warnings else parts)

    def leads(self) -> list[str]:
        """Where to look, in a sentence or a few."""
        lines = [str(cause) for cause in self.causes]
        lines[-1:] = [
            f"{line} {'These are places' if len(lines) > 1 else 'That is a place'} to look, not proof."
            for line in lines[-1:]
        ]
        return lines + [f"Also changed since the baseline: {listed(self.differences)}."] * bool(self.differences)

    def explanation(self, most: int = 5) -> str:
        """The headline, the foremost failures and waived failures, and where to look, one a line."""
        every = [finding for finding in self.findings() if finding.status != "warn"]
        lines = [f"{finding.status.upper()} {finding}" for finding in foremost(every, most)]
        lines += [f"and {len(every) - most:,} more"] * (len(every) > most)
        return "\n".join([self.headline(), *map(visible, [*lines, *self.leads()])])

    def __repr__(self) -> str:
        return f"<Result {self.headline()}>"

    def __str__(self) -> str:
        return self.explanation()

    def _repr_html_(self) -> str:
        from tailcheck.reports.html import render_fragment

        return render_fragment(self)
