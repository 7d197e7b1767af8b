"""The `model_check` flow."""

import datetime
from pathlib import Path
from typing import Any, cast

from prefect import allow_failure
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.states import Completed, Failed

from tailcheck.flows.internals import FlowWithMaskedParameters, without_routine_lines, without_verdicts_as_crashes
from tailcheck.flows.notify import echo, notify_of
from tailcheck.flows.tasks import AFTER_THE_FLOW, Handover, gate, load, metrics, publish, request_in_flow, validate
from tailcheck.run.steps import Run, begin
from tailcheck.schemas.config_file import DEFAULT_FILE
from tailcheck.schemas.errors import VerdictError
from tailcheck.schemas.result import Result
from tailcheck.text.secrets import masked_tags
from tailcheck.text.wording import visible


def _model_check(
    config: str | Path | dict[str, Any] = DEFAULT_FILE,
    predictions: Any = None,
    baseline: Any = None,
    date: datetime.date | None = None,
    tags: dict[str, str] | None = None,
    overrides: dict[str, Any] | None = None,
    outputs: dict[str, str] | None = None,
    save: bool = True,
    promote: bool = False,
    reason: str | None = None,
    model: str | Path | None = None,
) -> Result:
    """Score a classifier's predictions, and fail unless they pass every rule of the config.

    Args:
        config: The path of a tailcheck.toml.
        predictions: A path or a data frame, in place of the config's.
        baseline: A path, a data frame or a Result, in place of the config's.
        date: The run's day, to run a past day again.
        tags: The model's version or commit, for the record.
        overrides: Config keys to set, such as {"gate.macro_f1": 0.8}.
        outputs: Paths for "json", "junit", "markdown", "html" or "errors".
        save: Whether the run joins the history.
        promote: Whether a passing run becomes the baseline.
        reason: Why it does, for the record.
        model: The model's file or folder, whose digest `tailcheck verify` looks for.
    """
    context = FlowRunContext.get()
    assert context and context.flow_run, "Call the flow itself, or else tailcheck.check()."
    options = {
        "predictions": predictions,
        "baseline": baseline,
        "date": date,
        "tags": tags,
        "overrides": overrides,
    }
    run = begin(
        request_in_flow(config, **options, outputs=outputs, save=save, promote=promote, reason=reason, model=model)
    )
    labels = {
        *context.flow_run.tags,
        "tailcheck",
        run.name,
        *(f"{k}={v}" for k, v in masked_tags(tags or {}).items()),
    }
    flow_run = context.flow_run

    def call_it(*verdict: str) -> None:
        flow_run.name = visible(" ".join([*map(str.upper, verdict), run.name, str(run.date)]))
        context.client.update_flow_run(
            flow_run.id, name=flow_run.name, tags=sorted(map(visible, {*labels, *verdict}))
        )

    call_it()
    with run.workspace, run.destinations.removed_on_error(run.name), without_routine_lines():
        result = _through_the_tasks(run)
    call_it(result.verdict)
    echo(result.headline())
    without_verdicts_as_crashes()
    try:
        result.raise_for_verdict()
    except VerdictError as error:
        # Returned, so that Prefect logs no traceback. Automations know a failure only as Failed.
        return cast("Result", Failed(message=result.headline(), data=error.with_traceback(None)))
    # Prefect walks all that a flow returns, which takes seconds of a large Result. The command line has its own copy.
    return cast("Result", Completed(message=result.headline(), data=None if AFTER_THE_FLOW.get(None) else result))


def _through_the_tasks(run: Run) -> Result:
    """After a task has found a fault of the inputs, only those run that have something to do."""
    state: Any = load(Handover(run), return_state=True)
    if _value(state).run.evidence:
        state = validate(state, return_state=True)
    is_valid = state.is_completed()
    if _value(state).run.validation.can_be_scored:
        state = metrics(allow_failure(state), return_state=True)
        _value(state)
    state = publish(allow_failure(state), return_state=True)
    published = _value(state)
    outcome = _value(gate(state, return_state=True)) if is_valid else published.run.result
    return outcome.result if isinstance(outcome, VerdictError) else outcome


def _value(state: State[Any]) -> Any:
    """A verdict is a value here. Any other failure ends the flow."""
    value = state.result(raise_on_failure=False)
    return value if isinstance(value, VerdictError) else state.result()


# A deployment finds a flow by its function's name.
_model_check.__name__ = _model_check.__qualname__ = "model_check"
model_check = FlowWithMaskedParameters(
    _model_check,
    name="model_check",
    validate_parameters=False,
    persist_result=False,
    retries=0,
    on_failure=[notify_of],
    on_crashed=[notify_of],
    on_cancellation=[notify_of],
)
