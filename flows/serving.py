"""A deployment for each config, and the process that runs them on schedule."""

import datetime
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from uuid import UUID
from zoneinfo import ZoneInfo

import prefect
from prefect import get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from tailcheck.flows.check import model_check
from tailcheck.flows.internals import cron_times
from tailcheck.flows.notify import BLOCK_TAG, ECHO, ui_address
from tailcheck.flows.reports import serving_reports
from tailcheck.flows.server import prefect_api
from tailcheck.run.request import Request, make_plan
from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import UnavailableError
from tailcheck.store.store import Store


@dataclass(frozen=True)
class Scheduled:
    name: str
    path: Path
    timezone: str
    next_runs: list[datetime.datetime]
    deployment: RunnerDeployment
    config: Config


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
    return Scheduled(name, path, timezone, next_runs, deployment, config)


def _switch_on(check: Scheduled) -> None:
    """Prefect remembers a schedule that was switched off in the UI, even when the deployment is made again."""
    deployment = cast("UUID", check.deployment.apply())
    with get_client(sync_client=True) as client:
        for own in client.read_deployment_schedules(deployment):
            if not own.active:
                client.update_deployment_schedule(deployment, own.id, active=True)


def _missing_blocks(checks: list[Scheduled]) -> Iterator[str]:
    with get_client(sync_client=True) as client:
        for check in checks:
            try:
                if check.config.notify:
                    kind, name = check.config.notify.split("/")
                    client.read_block_document_by_name(name, kind, include_secrets=False)
            except ObjectNotFound:
                yield f"{check.name}: nobody will be told, since there is no block {check.config.notify}. Add it under Blocks."


def _take_hang_ups() -> None:
    """A closed terminal must reach this process alone, which then cancels each run and tells of it once."""
    signal.signal(signal.SIGHUP, _hang_up)
    # The runs inherit this thread's mask. The signal arrives through another thread, which is started without it.
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})


def _hang_up(*_: object) -> None:
    """The terminal has gone, and writing to it would break the gentle stop."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    _stop_gently()


def _stop_gently(*_: object) -> None:
    """Prefect cancels the runs under way on SIGTERM, but on Ctrl+C leaves them Running. A second Ctrl+C is blunt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGTERM)


def serve(
    checks: list[Scheduled],
    port: int,
    announce: Callable[[str, list[str]], None],
    on_lost: Callable[[UnavailableError], None],
) -> None:
    """Returns when interrupted, with the schedules paused and any server of our own stopped."""
    # Prefect's runner answers a signal with SystemExit while it is starting or already stopping.
    reports = serving_reports([Store(check.config) for check in checks], port + 1)
    with suppress(KeyboardInterrupt, SystemExit), reports, prefect_api(on_lost, ui_port=port):
        for check in checks:
            _switch_on(check)
        os.environ[ECHO] = "1"
        signal.signal(signal.SIGINT, _stop_gently)
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            _take_hang_ups()
        announce(ui_address(), list(_missing_blocks(checks)))
        prefect.serve(*(check.deployment for check in checks), print_starting_message=False)
