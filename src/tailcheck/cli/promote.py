"""`tailcheck promote`."""

from collections.abc import Iterator
from contextlib import suppress

from tailcheck.api import promote
from tailcheck.cli.app import Options
from tailcheck.cli.progress import showing_progress
from tailcheck.reports import grids
from tailcheck.reports.terminal import make_console, say
from tailcheck.run.promotion import waived_regressions
from tailcheck.schemas.config_file import parse_settings, read_config
from tailcheck.schemas.errors import config_error
from tailcheck.schemas.result import Result
from tailcheck.store.seal import DamagedError
from tailcheck.store.store import Store
from tailcheck.text.wording import listed


def command(options: Options) -> int:
    if (options.run or "").endswith(".toml"):
        raise config_error(f"{options.run} is a config, not a run.", f"Write --config {options.run}.")
    settings, console = parse_settings(options.set), make_console()
    with showing_progress():
        done = promote(
            options.run, config=options.config, force=options.force, reason=options.reason, overrides=settings
        )
    config = read_config(options.config, settings)
    how = " again" if done.rollback else ", by force" if done.forced else ""
    say(console, f"Run {done.run_id} is the baseline of {config.name}{how}.")
    # A rollback needs only the promotion's own copy, so the run's record may be gone.
    with suppress(DamagedError):
        for line in _described(Store(config).run(done.run_id)):
            say(console, line)
    if config.regression is False:
        say(console, "No check uses it while the config has regression = false.")
    elif config.regression_rules.baseline:
        say(console, "No check uses it while regression.baseline is set.")
    return 0


def _described(run: Result) -> Iterator[str]:
    yield f"{run.date}: macro F1 {grids.number(run.scores.macro.f1 if run.scores else None)}; {grids.subtitle(run)}."
    if any(check.id == "baseline.present" for check in run.with_status("fail")):
        yield "It was not compared with any earlier baseline."
    if waived := waived_regressions(run):
        yield f"Its waived regressions are the norm from now on, and will not fail again: {listed(waived)}."
