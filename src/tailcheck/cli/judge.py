"""`tailcheck score`, `check` and `compare`."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from tailcheck.cli.app import Options
from tailcheck.cli.main import abandon, report
from tailcheck.cli.options import quieten_prefect, settings_from, tags_from
from tailcheck.cli.progress import showing_progress
from tailcheck.reports import terminal
from tailcheck.run.outputs import REPORTS, Destinations, Renderings
from tailcheck.run.request import Request
from tailcheck.run.steps import Run, begin, execute, unfinished
from tailcheck.schemas.config_file import DEFAULT_FILE
from tailcheck.schemas.errors import UnavailableError, config_error
from tailcheck.schemas.result import EXIT_CODES, Result
from tailcheck.sources.files import shown


def command(options: Options) -> int:
    paths = {kind: path for kind in (*REPORTS, "errors") if (path := getattr(options, kind))}
    configs: list[Any] = (options.configs or [DEFAULT_FILE]) if options.command == "check" else [{}]
    is_range = options.command == "check" and ".." in (options.date or "")
    # Several runs share each output, unless its path holds {name}.
    shared = {
        kind: path for kind, path in paths.items() if (is_range or len(configs) > 1) and "{name}" not in path
    }
    if "errors" in shared or (is_range and paths != shared):
        message = "With several configs, --errors needs {name} in its path."
        raise config_error("Several days cannot have --errors, or {name} in a path." if is_range else message)
    own = {kind: path for kind, path in paths.items() if kind not in shared}
    models = [_request(options, config, own) for config in configs]
    days = [request.for_each_day() if is_range else [request] for request in models]
    requests, latest = [request for own_days in days for request in own_days], [own_days[-1] for own_days in days]
    to_stderr, results, codes = "-" in paths.values(), [], []
    together = Destinations(shared)
    previews = [begin(request) for request in latest] if len(requests) > 1 else []
    for run in previews:
        together.protect(run.request.config, run.plan, run.name)
    _refuse_namesakes(previews)
    with together.removed_on_error(""), ExitStack() as cleanup:
        runner = _runner(options, latest, cleanup)
        for request in requests:
            try:
                with showing_progress():
                    results.append(runner(request))
            except Exception as error:
                codes.append(report(error, verbose=options.verbose))
                results += [unfinished(begin(request), error)] if shared else []
            else:
                codes.append(EXIT_CODES[results[-1].verdict])
                if is_range:
                    with _console(to_stderr=to_stderr) as console:
                        last = results[-1]
                        terminal.say(console, f"{last.date} {last.headline()}", terminal.STYLES[last.verdict], 11)
                if any(request is last_day for last_day in latest):
                    _show(results[-1], options, to_stderr=to_stderr)
                if is_range and not shared:
                    # Years of results would fill the memory, and nothing will read them.
                    results.clear()
        together.write(Renderings(results), "")
    if len(results) > 1 and not is_range:
        with _console(to_stderr=to_stderr) as console:
            console.print()
            for result in results:
                terminal.say(console, result.headline(), terminal.STYLES[result.verdict], 2)
    return max(codes)


def _refuse_namesakes(runs: list[Run]) -> None:
    """A name picks a model's output files and its baseline, so two models must not share one."""
    by_outputs, by_store = dict[str, Run](), dict[tuple[str, str], Run]()
    for run in runs:
        config, read = run.plan and run.plan.config, run.plan and run.plan.predictions
        other = by_outputs.setdefault(run.name, run) if run.request.outputs else run
        shared = "output files"
        if other is run and config and (config.uses_promoted_run or config.monitor):
            first = by_store.setdefault((run.name, os.path.normpath(config.store)), run)
            other = first if first.plan and first.plan.predictions != read else run
            shared = f"baseline in {shown(os.path.normpath(config.store))}"
        if other is not run:
            message = f'{other.request.config} and {run.request.config} are both named "{run.name}", so they would share their {shared}.'
            raise config_error(message, "Set name in each.")


def _request(options: Options, config: str, outputs: dict[str, str]) -> Request:
    is_check = options.command == "check"
    return Request(
        options.command,
        config,
        settings_from(options),
        predictions=getattr(options, "table", None),
        baseline=getattr(options, "baseline", None),
        date=options.date,
        tags=tags_from(options),
        outputs=outputs,
        save=is_check and not options.no_save,
        promote=is_check and options.promote,
        reason=options.reason if is_check else None,
        model=options.model if is_check else None,
    )


def _runner(options: Options, requests: list[Request], cleanup: ExitStack) -> Callable[[Request], Result]:
    # Someone in the wrong folder should not wait for a server to hear so.
    if (
        options.command != "check"
        or options.no_prefect
        or (not options.configs and not Path(DEFAULT_FILE).exists())
    ):
        return lambda request: execute(begin(request))
    quieten_prefect(verbose=options.verbose)

    def remove_reports() -> None:
        for run in map(begin, requests):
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


def _show(result: Result, options: Options, *, to_stderr: bool) -> None:
    with _console(to_stderr=to_stderr) as console:
        terminal.show(console, result, everything=options.all, gating=options.command == "check")
    if _on_github():
        from tailcheck.reports import github, markdown

        for line in github.annotations(result):
            console.out(line, highlight=False)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as page:
                page.write(markdown.render([result]) + "\n")
