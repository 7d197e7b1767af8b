"""The `model_check` flow."""

import datetime
import logging
import os
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from prefect import Flow, Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.states import Completed, Failed

from tailcheck.configure import DEFAULT_FILE, without_secrets
from tailcheck.flows.artifacts import publish_artifacts
from tailcheck.flows.notify import notify_of
from tailcheck.request import Request
from tailcheck.schemas.errors import UnavailableError, VerdictError
from tailcheck.schemas.result import Result
from tailcheck.schemas.wording import masked, masked_tags, visible
from tailcheck.steps import Run
from tailcheck.tables.loaded import Loaded

T = TypeVar("T")
RETRY_SECONDS = [2.0, 8.0, 20.0]
# Set by `tailcheck serve`, whose runs are other processes and would leave its terminal silent.
ECHO = "TAILCHECK_ECHO_VERDICTS"
_ROUTINE = ("Finished in state Completed", "Task run failed with state")


# Set by the command line, which promotes only once the server has recorded the end of the flow.
AFTER_THE_FLOW: ContextVar[list[Callable[[], None]]] = ContextVar("after_the_flow")


def _is_outage(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, UnavailableError)


def _with_secrets_masked(work: Callable[[], T]) -> T:
    """Prefect logs an error with all its causes, and a library's error can quote a URL whole."""
    try:
        return work()
    except Exception as error:
        trace = "".join(traceback.format_exception(error))
        if masked(trace) == trace:
            raise
        kind = UnavailableError if isinstance(error, UnavailableError) else RuntimeError
        replacement = kind(masked(str(error)))
        replacement.add_note(masked(trace))
    raise replacement


@contextmanager
def _without_routine_lines() -> Iterator[None]:
    """Prefect's lines on tasks' states would push the verdict off the first screen of the run's page."""
    logger, thread = logging.getLogger("prefect.task_runs"), threading.get_ident()

    def is_news(record: logging.LogRecord) -> bool:
        return record.thread != thread or not record.getMessage().startswith(_ROUTINE)

    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


class _FlowRun(Run):
    """Steps hand over their data in closures, because Prefect would hash and walk a task's arguments."""

    outcome: State[Any]

    def step(self, name: str, work: Callable[[], T]) -> T:
        logging.getLogger("tailcheck.progress").info("Running the %s task", name)
        retries: dict[str, Any] = {"retries": 0}
        if name == "load":
            retries = {
                "retries": len(RETRY_SECONDS),
                "retry_delay_seconds": RETRY_SECONDS,
                "retry_condition_fn": _is_outage,
            }
        values: list[T] = []

        def perform() -> State[Any] | None:
            values.append(_with_secrets_masked(work))
            return self.outcome if name == "gate" else None

        task = Task(perform, name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, **retries)
        with _without_routine_lines():
            state = task(return_state=True)
        if not values:
            state.result()
        return values[-1]

    def publish(self, result: Result, loaded: Loaded | None) -> None:
        super().publish(result, loaded)
        publish_artifacts(result, self.history)
        resource = {"prefect.resource.id": f"tailcheck.model.{result.name}", "prefect.resource.name": result.name}
        payload = {
            "run_id": result.run_id,
            "date": str(result.date),
            "headline": result.headline(),
            "tags": result.tags,
        }
        emit_event(
            f"tailcheck.{result.verdict}",
            resource,
            payload={**payload, "scores": result.scores and result.scores.flat()},
        )

    def gate(self, result: Result) -> None:
        if (later := AFTER_THE_FLOW.get(None)) is None:
            self.promote(result)
        else:
            later.append(lambda: self.promote(result))
        # A run's page opens on its logs, and its header leaves out the state's message.
        get_run_logger().log(logging.INFO if result.passed else logging.ERROR, "%s", result.explanation(10))
        self.outcome = _state_of(result)
        if os.environ.get(ECHO):
            print(f"{result.created:%Y-%m-%d %H:%M} UTC {result.headline()}", flush=True)


def _state_of(result: Result) -> State[Any]:
    """Returned, not raised, so that Prefect logs no traceback. Automations know a failure only as Failed."""
    try:
        result.raise_for_verdict()
    except VerdictError as error:
        return Failed(message=result.headline(), data=error.with_traceback(None))
    return Completed(message=result.headline(), data=result)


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
) -> Result:
    """Score a classifier's predictions, and fail unless they pass every rule of the config.

    Args:
        config: The path of a tailcheck.toml.
        predictions: A path or a data frame, in place of the config's.
        baseline: A path, a data frame or a Result, in place of the config's.
        date: The value of {date}, to run a past day again.
        tags: The model's version or commit, for the record.
        overrides: Config keys to set, such as {"gate.macro_f1": 0.8}.
        outputs: Paths for "json", "junit", "markdown", "html" or "errors".
        save: Whether the run joins the history.
        promote: Whether a passing run becomes the baseline.
        reason: Why it does, for the record.
    """
    context = FlowRunContext.get()
    assert context and context.flow_run, "Call the flow itself, or else tailcheck.check()."
    due = context.flow_run.expected_start_time or context.start_time
    request = Request("check", config, overrides or {}, predictions, baseline, date, tags or {}, outputs or {})
    run = _FlowRun(replace(request, save=save, promote=promote, reason=reason, started=due))
    labels = {
        *context.flow_run.tags,
        "tailcheck",
        run.name,
        *(f"{key}={value}" for key, value in masked_tags(tags or {}).items()),
    }
    context.flow_run.name = visible(f"{run.name} {run.date}")
    context.client.update_flow_run(
        context.flow_run.id, name=context.flow_run.name, tags=sorted(map(visible, labels))
    )
    return _state_of(run.run())  # type: ignore[return-value]


class _Discreet(Flow[..., Result]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Parameters are stored and shown in clear, so neither secrets nor rows go with them."""
        plain = (type(None), str, bool, Path, datetime.date)
        shown = {
            name: value
            if isinstance(value, plain) or (isinstance(value, Mapping) and name not in ("predictions", "baseline"))
            else f"<{type(value).__name__}>"
            for name, value in parameters.items()
        }
        shown |= {"tags": masked_tags(tags)} if isinstance(tags := shown.get("tags"), Mapping) else {}
        return super().serialize_parameters(without_secrets(shown))


# A deployment finds a flow by its function's name.
_model_check.__name__ = _model_check.__qualname__ = "model_check"
model_check = _Discreet(
    _model_check,
    name="model_check",
    validate_parameters=False,
    persist_result=False,
    retries=0,
    on_failure=[notify_of],
    on_crashed=[notify_of],
    on_cancellation=[notify_of],
)
