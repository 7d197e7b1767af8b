"""Run the flow for the command line, and get a Result back whatever the verdict."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId

from tailcheck.flows.check import model_check
from tailcheck.flows.internals import SECONDS_TO_RECORD, send_what_is_queued
from tailcheck.flows.server import prefect_api
from tailcheck.flows.tasks import AFTER_THE_FLOW, STARTED_TASKS
from tailcheck.run import steps
from tailcheck.run.request import Request
from tailcheck.run.steps import Run
from tailcheck.schemas.errors import UnavailableError, VerdictError
from tailcheck.schemas.result import Result

_PARAMETERS = ("config", "date", "tags", "overrides", "outputs", "save", "promote", "reason", "model")


@contextmanager
def flow_runner(on_lost: Callable[[UnavailableError], None]) -> Iterator[Callable[[Request], Result]]:
    STARTED_TASKS.set(started := list[UUID]())

    def run(request: Request) -> Result:
        token = AFTER_THE_FLOW.set(later := list[Run]())
        try:
            state: Any = model_check(**{name: getattr(request, name) for name in _PARAMETERS}, return_state=True)
        finally:
            AFTER_THE_FLOW.reset(token)
        outcome: Any = state.result(raise_on_failure=False)
        if isinstance(outcome, VerdictError):
            return outcome.result
        if later and state.is_completed():
            with later[0].destinations.removed_on_error(later[0].name):
                return steps.gate(later[0])
        if isinstance(outcome, BaseException):
            raise outcome
        raise UnavailableError(f"The flow run ended {state.name}.")

    with prefect_api(on_lost) as temporary:
        try:
            yield run
        finally:
            if temporary:
                _wait_until_recorded(started)


def _wait_until_recorded(task_runs: list[UUID]) -> None:
    """Tasks report through events, which the server records a little later; stopping it sooner loses them."""
    send_what_is_queued()
    deadline = time.monotonic() + SECONDS_TO_RECORD
    with get_client(sync_client=True) as client:
        while task_runs and time.monotonic() < deadline:
            found = client.read_task_runs(task_run_filter=TaskRunFilter(id=TaskRunFilterId(any_=task_runs[:100])))
            ended = {task.id for task in found if task.state and task.state.is_final()}
            task_runs = [task for task in task_runs if task not in ended]
            time.sleep(0 if ended else 0.05)
