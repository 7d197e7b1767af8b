"""`tailcheck score`, `check` and `compare`."""

import os
import uuid
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rich.console import Console

from tailcheck.cli.main import abandon, report
from tailcheck.cli.options import quieten_prefect, settings_from
from tailcheck.cli.progress import showing_progress
from tailcheck.configure import DEFAULT_FILE
from tailcheck.outputs import REPORTS, Destinations, Renderings
from tailcheck.reports import terminal
from tailcheck.request import Request
from tailcheck.schemas.errors import InputError, UnavailableError, config_error
from tailcheck.schemas.result import EXIT_CODES, Result
from tailcheck.steps import Run
from tailcheck.tables.files import shown


def command(options: Namespace) -> int:
    paths = {kind: path for kind in (*REPORTS, "errors") if (path := getattr(options, kind))}
    configs = getattr(options, "configs", [{}])
    # Several configs share each output, unless its path holds {name}.
    shared = {kind: path for kind, path in paths.items() if len(configs) > 1 and "{name}" not in path}
    if "errors" in shared:
        raise config_error("With several configs, --errors needs {name} in its path.")
    own = {kind: path for kind, path in paths.items() if kind not in shared}
    requests = [_request(options, config, own) for config in configs]
    to_stderr, results, codes = "-" in paths.values(), [], []
    together = Destinations(shared)
    previews = [Run(request) for request in requests] if len(requests) > 1 else []
    for run in previews:
        together.protect(run.request.config, run.plan, run.name)
    _refuse_namesakes(previews)
    with together.removed_on_error(""), ExitStack() as cleanup:
        runner = _runner(options, requests, cleanup)
        for request in requests:
            try:
                with showing_progress():
                    results.append(runner(request))
            except Exception as error:
                codes.append(report(error, verbose=options.verbose))
                results += [Run(request).unfinished(error)] if shared else []
            else:
                codes.append(EXIT_CODES[results[-1].verdict])
                _show(results[-1], options, to_stderr=to_stderr)
        together.write(Renderings(results), "")
    if len(results) > 1:
        with _console(to_stderr=to_stderr) as console:
            console.print()
            for result in results:
                terminal.say(console, result.headline(), terminal.STYLES[result.verdict], 2)
    return max(codes)


def _refuse_namesakes(runs: list[Run]) -> None:
    """A name picks a model's output files and its baseline, so two models must not share one."""
    first: dict[tuple[str, str], Run] = {}
    for run in runs:
        config, claims = run.plan and run.plan.config, ["output files"] * bool(run.request.outputs)
        if config and config.regression and not config.regression.baseline:
            claims.append(f"baseline in {shown(os.path.normpath(config.store))}")
        for claim in claims:
            if (other := first.setdefault((run.name, claim), run)) is not run and (
                claim == "output files" or _reads(other) != _reads(run)
            ):
                message = f'{other.request.config} and {run.request.config} are both named "{run.name}", so they would share their {claim}.'
                raise config_error(message, "Set name in each.")


def _reads(run: Run) -> object:
    return run.plan and run.plan.predictions


def _request(options: Namespace, config: str, outputs: dict[str, str]) -> Request:
    is_check = options.command == "check"
    return Request(
        options.command,
        config,
        settings_from(options),
        predictions=getattr(options, "table", None),
        baseline=getattr(options, "baseline", None),
        date=options.date,
        tags=dict(options.tag),
        outputs=outputs,
        save=is_check and not options.no_save,
        promote=is_check and options.promote,
        reason=options.reason if is_check else None,
    )


def _runner(options: Namespace, requests: list[Request], cleanup: ExitStack) -> Callable[[Request], Result]:
    # Someone in the wrong folder should not wait for a server to hear so.
    if (
        options.command != "check"
        or options.no_prefect
        or (options.configs == [DEFAULT_FILE] and not Path(DEFAULT_FILE).exists())
    ):
        return lambda request: Run(request).run()
    quieten_prefect(verbose=options.verbose)

    def remove_reports() -> None:
        for run in map(Run, requests):
            with suppress(InputError):
                run.destinations.protect(run.request.config, run.plan, run.name)
            run.destinations.remove(run.name)

    def on_lost(error: UnavailableError) -> None:
        remove_reports()
        abandon(error)

    try:
        with showing_progress():
            from tailcheck.flows.launch import flow_runner

            return cleanup.enter_context(flow_runner(on_lost))
    except BaseException:
        remove_reports()
        raise


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextmanager
def _console(*, to_stderr: bool) -> Iterator[Console]:
    """GitHub's runner obeys commands in any line of output, and a label can look like one."""
    console, token = terminal.make_console(stderr=to_stderr), uuid.uuid4().hex
    if _on_github():
        console.out(f"::stop-commands::{token}", highlight=False)
    yield console
    if _on_github():
        console.out(f"::{token}::", highlight=False)


def _show(result: Result, options: Namespace, *, to_stderr: bool) -> None:
    with _console(to_stderr=to_stderr) as console:
        terminal.show(console, result, everything=options.all, gating=options.command == "check")
    if _on_github():
        from tailcheck.reports import github, markdown

        for line in github.annotations(result):
            console.out(line, highlight=False)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as page:
                page.write(markdown.render([result]) + "\n")
