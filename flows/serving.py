"""A deployment for each config, and the process that runs them on schedule."""

import datetime
import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import prefect
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from tailcheck.flows.check import ECHO, model_check
from tailcheck.flows.internals import cron_times
from tailcheck.flows.notify import BLOCK_TAG, ui_address
from tailcheck.flows.server import prefect_api
from tailcheck.run.request import Request, make_plan
from tailcheck.schemas.errors import UnavailableError


@dataclass(frozen=True)
class Scheduled:
    name: str
    path: Path
    timezone: str
    next_runs: list[datetime.datetime]
    deployment: RunnerDeployment


def schedule(path: Path) -> Scheduled:
    """Each run reads the config again, so only a new name or schedule needs a restart."""
    config = make_plan(Request("check", path)).config
    cron, timezone = config.schedule.cron, config.schedule.timezone
    next_runs = cron_times(config.schedule, datetime.datetime.now(ZoneInfo(timezone)), 2)
    name = re.sub(r"[/%&<>]", "-", config.name)
    deployment = RunnerDeployment.from_flow(
        model_check,
        name=name,
        schedule=Cron(cron, timezone=timezone),
        parameters={"config": str(path.absolute())},
        tags=["tailcheck", name, *([f"{BLOCK_TAG}{config.notify}"] if config.notify else [])],
        description="Runs the gate on its schedule. To check a past day, start a custom run and set `date`.",
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return Scheduled(name, path, timezone, next_runs, deployment)


def _stop_gently(*_: object) -> None:
    """Prefect cancels the runs under way on SIGTERM, but on Ctrl+C leaves them Running. A second Ctrl+C is blunt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGTERM)


def serve(
    checks: list[Scheduled],
    port: int,
    announce: Callable[[str], None],
    on_lost: Callable[[UnavailableError], None],
) -> None:
    """Returns when interrupted, with the schedules paused and any server of our own stopped."""
    # Prefect's runner answers a signal with SystemExit while it is starting or already stopping.
    with suppress(KeyboardInterrupt, SystemExit), prefect_api(on_lost, ui_port=port):
        for check in checks:
            check.deployment.apply()
        os.environ[ECHO] = "1"
        signal.signal(signal.SIGINT, _stop_gently)
        announce(ui_address())
        prefect.serve(*(check.deployment for check in checks), print_starting_message=False)
