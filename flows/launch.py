"""Run the flow for the command line, and get a Result back whatever the verdict."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId

from tailcheck.flows.check import AFTER_THE_FLOW, model_check
from tailcheck.flows.server import SECONDS_TO_RECORD, prefect_api, send_what_is_queued
from tailcheck.request import Request
from tailcheck.schemas.errors import UnavailableError, VerdictError
from tailcheck.schemas.result import Result

_TASKS = ("load", "validate", "metrics", "publish", "gate")
_PARAMETERS = ("config", "date", "tags", "overrides", "outputs", "save", "promote", "reason")


@contextmanager
def flow_runner(on_lost: Callable[[UnavailableError], None]) -> Iterator[Callable[[Request], Result]]:
    runs: list[UUID | None] = []

    def run(request: Request) -> Result:
        later: list[Callable[[], None]] = []
        AFTER_THE_FLOW.set(later)
        state: Any = model_check(**{name: getattr(request, name) for name in _PARAMETERS}, return_state=True)
        runs.append(state.state_details.flow_run_id)
        outcome: Any = state.result(raise_on_failure=False)
        if isinstance(outcome, VerdictError):
            return outcome.result
        if isinstance(outcome, Result) and state.is_completed():
            for promote in later:
                promote()
            return outcome
        if isinstance(outcome, BaseException):
            raise outcome
        raise UnavailableError(f"The flow run ended {state.name}.")

    with prefect_api(on_lost) as temporary:
        try:
            yield run
        finally:
            if temporary:
                _wait_until_recorded([run_id for run_id in runs if run_id])


def _wait_until_recorded(flow_runs: list[UUID]) -> None:
    """Tasks report through events, which the server records a little later; stopping it sooner loses them."""
    send_what_is_queued()
    deadline = time.monotonic() + SECONDS_TO_RECORD
    with get_client(sync_client=True) as client:
        for run_id in flow_runs:
            while time.monotonic() < deadline:
                tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[run_id])))
                ended = {task.name: task.state for task in tasks if task.state and task.state.is_final()}
                # A later task may be recorded before an earlier one.
                states = list(takewhile(bool, map(ended.get, _TASKS)))
                if len(states) == len(_TASKS) or any(state and not state.is_completed() for state in states):
                    break
                time.sleep(0.1)
