"""The steps of a run as Prefect tasks: `gate(publish(metrics(validate(load(config)))))`.

The task that finds a fault of the inputs fails with an InvalidError. Handed that failure through Prefect's
`allow_failure`, the later tasks still score what they can and publish the verdict.
"""

import logging
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar, cast

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext, TaskRunContext
from prefect.events import emit_event

from tailcheck.flows.artifacts import publish_artifacts
from tailcheck.flows.reports import report_link
from tailcheck.run import steps
from tailcheck.run.request import Request
from tailcheck.run.steps import Run
from tailcheck.schemas.config_file import DEFAULT_FILE, ConfigLike
from tailcheck.schemas.errors import InvalidError, UnavailableError
from tailcheck.schemas.result import Result
from tailcheck.text.secrets import masked
from tailcheck.text.wording import visible
from tailcheck.validate.validation import Validation

RETRY_SECONDS = [2.0, 8.0, 20.0]
# Set by the command line, which promotes only once the server has recorded the end of the flow.
AFTER_THE_FLOW: ContextVar[list[Run]] = ContextVar("after_the_flow")
# Also set by the command line, which waits for these to be recorded before it stops a server of its own.
STARTED_TASKS: ContextVar[list[uuid.UUID]] = ContextVar("started_tasks")
F = TypeVar("F", bound=Callable[..., Any])


def _task(**options: Any) -> Callable[[F], Task[..., Any]]:
    return lambda step: Task(
        step, task_run_name=step.__name__, cache_policy=NO_CACHE, persist_result=False, **options
    )


class Handover:
    """What one task gives the next. It is opaque, because Prefect would walk through every count of a dataclass."""

    def __init__(self, run: Run) -> None:
        self.run = run


class InvalidInputsError(InvalidError):
    """The failure of `load` or `validate`, from which the later tasks can go on."""

    def __init__(self, run: Run) -> None:
        checks = Validation(steps.faults_so_far(run))
        super().__init__(cast("Result", steps.metrics(replace(run, validation=checks, stored=None)).result))
        self.run = run


def _is_outage(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, UnavailableError)


@contextmanager
def _working_on(run: Run, name: str) -> Iterator[None]:
    """Prefect logs an error with all its causes, and a library's error can quote a URL whole."""
    logging.getLogger("tailcheck.progress").info("Running the %s task", name)
    if context := TaskRunContext.get():
        STARTED_TASKS.get([]).append(context.task_run.id)
    try:
        with run.destinations.removed_on_error(run.name):
            yield
    except Exception as error:
        trace = "".join(traceback.format_exception(error))
        if masked(trace) != trace:
            replacement = (UnavailableError if isinstance(error, UnavailableError) else RuntimeError)(
                masked(str(error))
            )
            replacement.add_note(masked(trace))
            raise replacement from None
        raise


def request_in_flow(config: ConfigLike, **options: Any) -> Request:
    """A scheduled run checks the day on which it was due, even if it starts late."""
    context = FlowRunContext.get()
    due = (
        {"started": context.flow_run.expected_start_time or context.start_time}
        if context and context.flow_run
        else {}
    )
    given = {name: value for name, value in options.items() if value is not None}
    return Request("check", config, **{"save": True, **due, **given})


@_task(retries=len(RETRY_SECONDS), retry_delay_seconds=RETRY_SECONDS, retry_condition_fn=_is_outage)
def load(config: ConfigLike | Handover = DEFAULT_FILE, **options: Any) -> Handover:
    """Reads and counts the tables. The options are those of `model_check`."""
    run = config.run if isinstance(config, Handover) else steps.begin(request_in_flow(config, **options))
    with _working_on(run, "load"):
        run = steps.load(run)
    if run.evidence is None:
        raise InvalidInputsError(run)
    return Handover(run)


@_task()
def validate(loaded: Handover | InvalidInputsError) -> Handover:
    """Checks the labels, the values, the split and the baseline's rows."""
    with _working_on(loaded.run, "validate"):
        run = steps.validate(loaded.run)
    if steps.faults_so_far(run):
        raise InvalidInputsError(run)
    return Handover(run)


@_task()
def metrics(validated: Handover | InvalidInputsError) -> Handover:
    """Scores the model and applies the rules."""
    with _working_on(validated.run, "metrics"):
        return Handover(steps.metrics(validated.run))


@_task()
def publish(judged: Handover | InvalidInputsError) -> Handover:
    """Saves the run, and writes its reports, artifacts and event."""
    with _working_on(judged.run, "publish"):
        run = steps.publish(judged.run if judged.run.result is not None else steps.metrics(judged.run))
        result = cast("Result", run.result)
        link = report_link(run.store, result.run_id)
        publish_artifacts(result, run.history, link)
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
    # A run's page opens on its logs, and its header leaves out the state's message.
    get_run_logger().log(logging.INFO if result.passed else logging.ERROR, "%s", _for_the_log(result, link))
    return Handover(run)


def _for_the_log(result: Result, link: str | None) -> str:
    examples = [
        f"Example: {one}"
        for own in [*(c.examples for c in result.causes), *result.examples.values()]
        for one in own[:1]
    ]
    report = f" Report: {link or result.report}" * bool(result.report)
    return "\n".join([result.explanation(10), *map(visible, [*examples[:3], f"Run {result.run_id}.{report}"])])


@_task()
def gate(published: Handover) -> Result:
    """Fails with a BlockedError or an InvalidError unless the model has passed."""
    run = published.run
    if (later := AFTER_THE_FLOW.get(None)) is not None:
        later.append(run)
        run = replace(run, promotion=None)
    with _working_on(run, "gate"):
        result = steps.gate(run)
    # Raised, because a flow goes on past a task that only returns a Failed state.
    result.raise_for_verdict()
    return result
