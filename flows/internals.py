"""Every use of what Prefect does not promise to keep. pyproject.toml bounds its version for these."""

import asyncio
import datetime
import logging
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import Flow
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from tailcheck.schemas.config import Schedule
from tailcheck.schemas.errors import VerdictError, config_error
from tailcheck.schemas.result import Result
from tailcheck.text.secrets import masked_tags, without_secrets
from tailcheck.text.wording import quoted

SECONDS_TO_RECORD = 120
_ROUTINE_LINES = re.compile(
    r"Finished in state Completed|.*\b(Blocked|Invalid|InvalidInputs)Error\b|.*`retry_condition_fn`"
)


class FlowWithMaskedParameters(Flow[..., Result]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Parameters are stored and shown in clear, so neither secrets nor rows go with them."""

        def shown(name: str, value: Any) -> Any:
            if isinstance(value, Mapping) and name not in ("predictions", "baseline"):
                return masked_tags(value) if name == "tags" else value
            return (
                value
                if isinstance(value, str | bool | Path | datetime.date | None)
                else f"<{type(value).__name__}>"
            )

        return super().serialize_parameters(
            without_secrets({name: shown(name, value) for name, value in parameters.items()})
        )


def send_what_is_queued() -> None:
    """Logs and events go out from background threads, which need the server to be there still."""
    APILogWorker.drain_all(timeout=SECONDS_TO_RECORD)
    EventsWorker.drain_all(timeout=SECONDS_TO_RECORD)


@contextmanager
def without_routine_lines() -> Iterator[None]:
    """Prefect's lines on tasks' states would push the verdict off the first screen of the run's page."""
    logger, thread = logging.getLogger("prefect.task_runs"), threading.get_ident()

    def is_news(record: logging.LogRecord) -> bool:
        is_verdict = record.exc_info and isinstance(record.exc_info[1], VerdictError)
        return record.thread != thread or not (is_verdict or _ROUTINE_LINES.match(record.getMessage()))

    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


def _is_news(record: logging.LogRecord) -> bool:
    is_verdict = record.exc_info and isinstance(record.exc_info[1], VerdictError)
    return not (is_verdict or re.search(r"Finished in state \w+\(.(BLOCKED|INVALID) ", record.getMessage()))


def without_verdicts_as_crashes() -> None:
    """The process of a served run ends by raising the flow's failure, which Prefect logs as unexpected."""
    for name in ("prefect.engine", "prefect.flow_runs"):
        logging.getLogger(name).addFilter(_is_news)


def cron_times(schedule: Schedule, start: datetime.datetime, count: int) -> list[datetime.datetime]:
    """When Prefect's scheduler will run it."""
    from prefect.server.schemas.schedules import CronSchedule

    try:
        return list(
            asyncio.run(CronSchedule(cron=schedule.cron, timezone=schedule.timezone).get_dates(count, start))
        )
    except ValueError:
        raise config_error(
            f"schedule.cron {quoted(schedule.cron)} is not valid.", 'Write five fields, as in "0 2 * * *".'
        ) from None
