"""`tailcheck serve`."""

from pathlib import Path

from tailcheck.cli.app import Options
from tailcheck.cli.main import abandon, report
from tailcheck.cli.options import quieten_prefect
from tailcheck.reports.terminal import make_console, say
from tailcheck.schemas.config_file import DEFAULT_FILE
from tailcheck.schemas.errors import InputError, config_error


def command(options: Options) -> int:
    quieten_prefect(verbose=options.verbose)
    from tailcheck.flows.serving import Scheduled, schedule, serve

    console, checks, code = make_console(), dict[str, Scheduled](), 0
    for path in options.configs or [DEFAULT_FILE]:
        try:
            check = schedule(Path(path))
            if check.name in checks:
                raise config_error(
                    f'{path} and {checks[check.name].path} are both named "{check.name}".', "Set name in each."
                )
            checks[check.name] = check
        except InputError as error:
            code = report(error, verbose=False)
    if not checks:
        return code

    def announce(address: str, warnings: list[str]) -> None:
        say(console, f"Prefect UI: {address}", "bold")
        for check in checks.values():
            times = ", ".join(f"{time:%Y-%m-%d %H:%M}" for time in check.next_runs)
            say(console, f"{check.name}: next at {times} ({check.timezone})", indent=2)
        for warning in warnings:
            say(console, f"WARN {warning}", "yellow", 5)
        say(console, "Ctrl+C stops serving.", "dim")

    serve(list(checks.values()), options.port, announce, abandon)
    return code
