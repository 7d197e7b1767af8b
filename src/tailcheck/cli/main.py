"""The entry point: whatever goes wrong, the exit code is never that of a verdict on the model."""

import gc
import io
import os
import signal
import sys
import traceback
import weakref
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from tailcheck.cli.app import WORK, parse
from tailcheck.schemas.errors import InputError, UnavailableError
from tailcheck.text.secrets import masked
from tailcheck.text.wording import visible

INVALID, UNFINISHED = 2, 3


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if arguments is None else arguments)
    if isinstance(options, int):
        return options
    try:
        if arguments is None and options.command == "check" and not options.no_prefect:
            import_module("tailcheck.run.server_process").head_start()
        # Each command imports only what it needs.
        module = import_module(f"tailcheck.cli.{WORK.get(options.command, options.command)}")
        return int(module.command(options))
    except BaseException as error:  # Even SystemExit(0) from a library is not a pass.
        return report(error, verbose=options.verbose)


def report(error: BaseException, *, verbose: bool) -> int:
    """Say what stopped a command, and give its exit code."""
    if verbose:
        print(masked("".join(traceback.format_exception(error))), file=sys.stderr)
    if isinstance(error, InputError):
        text = str(error)
    elif isinstance(error, UnavailableError | OSError):
        text = f"could not finish: {error}"
    elif isinstance(error, KeyboardInterrupt):
        text = "stopped before it finished."
    else:
        text = f"could not finish: {type(error).__name__}: {error}. This may be a bug; --verbose shows where."
    print(f"tailcheck: {visible(masked(text))}", file=sys.stderr)
    return INVALID if isinstance(error, InputError) else UNFINISHED


def abandon(error: UnavailableError) -> NoReturn:
    """End the process from another thread, while the main one is stuck in a library's retries."""
    code = report(error, verbose=False)
    sys.stdout.flush()
    # Removes the temporary folders, as a normal exit would.
    weakref.finalize._exitfunc()  # type: ignore[attr-defined]
    os._exit(code)


def run() -> NoReturn:
    # Imports make many objects and no garbage, and collecting among them is a tenth of a small run.
    gc.set_threshold(500_000, 10, 10)
    # The little linear algebra here gains nothing from threads that take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = main()
    gc.freeze()
    sys.exit(code)
