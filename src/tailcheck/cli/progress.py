"""Progress on standard error, for work that takes long enough to wonder about."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich.text import Text

from tailcheck.reports.terminal import make_console
from tailcheck.text.wording import visible

QUIET_SECONDS = 1.0
SECONDS_BETWEEN_LOG_LINES = 5.0


class _Latest(logging.Handler):
    text = "Working"

    def emit(self, record: logging.LogRecord) -> None:
        self.text = visible(record.getMessage())


def _show(latest: _Latest, done: threading.Event) -> None:
    console = make_console(stderr=True)
    if not console.is_terminal:
        while not done.wait(SECONDS_BETWEEN_LOG_LINES):
            console.print(f"tailcheck: {latest.text}…", soft_wrap=True)
    elif not done.wait(QUIET_SECONDS):
        with console.status("") as status:
            while not done.wait(0.1):
                status.update(Text(latest.text))


@contextmanager
def showing_progress() -> Iterator[None]:
    logger, latest, done = logging.getLogger("tailcheck.progress"), _Latest(), threading.Event()
    logger.setLevel(logging.INFO)
    logger.propagate, logger.handlers = False, [latest]
    thread = threading.Thread(target=_show, args=(latest, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
