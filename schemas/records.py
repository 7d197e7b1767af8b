"""What the store keeps beside results, and the history that is read from it."""

import datetime
from typing import Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from tailcheck.schemas.result import FORMAT, Night, Record, Slip, Verdict


class Summary(TypedDict):
    """The little of a run that a history needs. It is only a cache of the run's own record, of `size` bytes."""

    format: int
    size: int
    run_id: str
    created: str
    date: str
    verdict: Verdict
    tags: dict[str, str]
    rows: int
    macro_f1: float | None
    failed: list[str]
    waived: list[str]
    labels: list[str]
    recall: list[float | None]
    support: list[int]
    rare: list[int]
    model: NotRequired[str | None]
    overridden: NotRequired[list[str]]
    # The digest of the predictions.
    predictions: NotRequired[str | None]
    # By day, for a run whose rows were chosen by date.
    nights: NotRequired[dict[str, Night]]
    slips: NotRequired[dict[str, dict[str, Any]]]


class Fall(Record):
    drop: float = 0.0
    variance: float = 0.0

    def plus(self, drop: float, variance: float) -> "Fall":
        return Fall(drop=self.drop + drop, variance=self.variance + variance)


class Drift(Record):
    """What the automatic promotions since a person's last one have added up to."""

    steps: int = 0
    # The share of rows whose label was changed.
    relabelled: float = 0.0
    macro_f1: Fall = Fall()
    recall: dict[str, Fall] = {}


class Promotion(Record):
    """`snapshot` is the file of the run's rows, and `label_map` the `labels.map` that they went through."""

    format: int = FORMAT
    run_id: str
    created: datetime.datetime
    who: str
    reason: str | None = None
    forced: bool = False
    rollback: bool = False
    snapshot: str
    snapshot_sha256: str
    label_map: dict[str, str] = {}
    # The run's {date}.
    date: datetime.date | None = None
    # Null where a person promoted.
    drift: Drift | None = None


class PastRun(Record):
    run_id: str
    created: datetime.datetime | None = None
    date: datetime.date | None = None
    verdict: Verdict | Literal["damaged"]
    tags: dict[str, str] = {}
    rows: int = 0
    macro_f1: float | None = None
    failed: list[str] = []
    waived: list[str] = []
    model: str | None = None
    overridden: list[str] = []


class Verification(Record):
    """`code` is the command's exit code. It is false unless the model may be deployed."""

    code: int
    model: str
    run_id: str | None = None
    message: str

    def __bool__(self) -> bool:
        return self.code == 0


class ModelStatus(Record):
    """`code` is its share of the command's exit code, and `waivers` are those that expire within two weeks."""

    name: str
    config: str
    code: int
    verdict: Verdict | Literal["no run", "unreadable"]
    reason: str
    run_id: str | None = None
    created: datetime.datetime | None = None
    overdue_since: datetime.datetime | None = None
    baseline: str | None = None
    waivers: list[str] = []
    report: str | None = None


class Trend(Record):
    """A class's recall, or macro F1 where `label` is null, for each run listed. `slip` is the monitor's."""

    label: str | None
    values: list[float | None]
    support: list[int | None]
    slip: Slip | None = None


class History(Record):
    """`runs` holds the latest of `total_runs`, in the order of their dates."""

    format: int = FORMAT
    name: str
    total_runs: int
    baseline: str | None
    runs: list[PastRun]
    promotions: list[Promotion]
    trends: list[Trend]
    damaged: list[str]
    # For a report: each class's recall in the runs listed.
    recalls: dict[str, list[float | None]] = Field(default={}, exclude=True, repr=False)
