"""`tailcheck promote`."""

from argparse import Namespace

from tailcheck.api import promote
from tailcheck.cli.progress import showing_progress
from tailcheck.configure import parse_settings, read_config
from tailcheck.reports.terminal import make_console, say


def command(options: Namespace) -> int:
    settings, console = parse_settings(options.set), make_console()
    with showing_progress():
        done = promote(
            options.run, config=options.config, force=options.force, reason=options.reason, overrides=settings
        )
    config = read_config(options.config, settings)
    how = " again" if done.rollback else ", by force" if done.forced else ""
    say(console, f"Run {done.run_id} is the baseline of {config.name}{how}.")
    if config.regression is None:
        say(console, "No check uses it until the config has a [regression] table.")
    elif config.regression.baseline:
        say(console, "No check uses it while regression.baseline is set.")
    return 0
