"""The Python interface. None of it needs Prefect."""

import datetime
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tailcheck.rows.arrays import Arrays, as_frame
from tailcheck.run.promotion import promote_run
from tailcheck.run.request import Request
from tailcheck.run.steps import begin, execute
from tailcheck.schemas.config_file import DEFAULT_FILE, ConfigLike, Settings, read_config
from tailcheck.schemas.records import History, Promotion
from tailcheck.schemas.result import EXIT_CODES, Result
from tailcheck.store.history import RUNS_SHOWN, read_history
from tailcheck.store.release import verify as verify
from tailcheck.store.store import Store

Outputs = Mapping[str, str | os.PathLike[str]]


def score(
    labels: Any,
    predictions: Any = None,
    /,
    *,
    sample_weight: Any = None,
    probabilities: Any = None,
    classes: Sequence[Any] | None = None,
    label: str | int | None = None,
    prediction: str | int | None = None,
    truth: str | os.PathLike[str] | None = None,
    exclude: Sequence[Any] | None = None,
    overrides: Settings | None = None,
    outputs: Outputs | None = None,
) -> Result:
    """Score two sequences, as `score(y_true, y_pred)`, or one table, as `score(frame_or_path)`.

    Sequences are lists, arrays, series or indicator matrices. `classes` names the columns of a matrix, or
    class numbers. `overrides` sets any config key, as in `{"columns.slices": ["language"]}`.
    """
    named = {
        "columns.label": label,
        "columns.prediction": prediction,
        "data.truth": truth,
        "labels.exclude": exclude,
    }
    named["labels.classes"] = names = None if classes is None else [str(name) for name in classes]
    table = labels
    if any(part is not None for part in (predictions, probabilities, sample_weight)):
        table = Arrays(labels, predictions, sample_weight, probabilities, names)
    settings = {**{key: value for key, value in named.items() if value is not None}, **(overrides or {})}
    result = execute(begin(Request("score", overrides=settings, predictions=table, outputs=outputs or {})))
    if result.scores is None:
        # Without this, all that the caller would see is that None has no attribute `macro`.
        warnings.warn(result.explanation(), stacklevel=2)
    return result


def check(
    config: ConfigLike = DEFAULT_FILE,
    *,
    predictions: Any = None,
    baseline: Any = None,
    date: datetime.date | str | None = None,
    tags: Mapping[str, Any] | None = None,
    overrides: Settings | None = None,
    outputs: Outputs | None = None,
    save: bool = True,
    promote: bool = False,
    reason: str | None = None,
    model: str | os.PathLike[str] | None = None,
) -> Result:
    """Run the gate directly, and return a Result whatever the verdict: see `Result.raise_for_verdict`.

    `config` is a path or a dict. `predictions` is a path or a data frame; `baseline` may be a Result too.
    With a `date` of "FROM..TO", each day is a run, and the result is the latest of those with the worst verdict.
    """
    request = Request("check", config, overrides or {}, predictions, baseline, date, tags or {}, outputs or {})
    days = replace(request, save=save, promote=promote, reason=reason, model=model).for_each_day()
    return max((execute(begin(day)) for day in days), key=lambda result: (EXIT_CODES[result.verdict], result.date))


def compare(
    baseline: Any, candidate: Any, *, overrides: Settings | None = None, outputs: Outputs | None = None
) -> Result:
    """Apply the regression rules to two paths or data frames. The baseline may be a Result too."""
    settings = {"regression": {}, **(overrides or {})}
    request = Request(
        "compare", overrides=settings, predictions=candidate, baseline=baseline, outputs=outputs or {}
    )
    return execute(begin(request))


def promote(
    run: str | Result | None = None,
    *,
    config: ConfigLike = DEFAULT_FILE,
    force: bool = False,
    reason: str | None = None,
    predictions: Any = None,
    overrides: Settings | None = None,
) -> Promotion:
    """Make a saved run, by default the latest, the baseline. Raises InputError where it may not be.

    A run that read a data frame needs it again, as `predictions`.
    """
    frame = None if predictions is None else as_frame(predictions)
    run_id = run.run_id if isinstance(run, Result) else run
    return promote_run(read_config(config, overrides), run_id, force=force, reason=reason, predictions=frame)


def history(
    config: ConfigLike = DEFAULT_FILE,
    *,
    label: str | None = None,
    last: int | None = RUNS_SHOWN,
    overrides: Settings | None = None,
) -> History:
    """The `last` runs (None for all), the promotions, and the trends of macro F1 and the weakest classes or `label`."""
    return read_history(Store(read_config(config, overrides)), last, label)
