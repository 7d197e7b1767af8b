"""The commands and their options."""

import argparse
from functools import partial
from typing import Any

from tailcheck.version import VERSION

EXIT_CODES = (
    "Exit codes: 0 passed; 1 blocked, the model is at fault; 2 invalid, the inputs are; 3 could not finish."
)
_CONFIG = "tailcheck.toml"


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError("write it as key=value")
    return key, value


def _column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("write a whole number from 1 up")
    return int(text)


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    for role in ("label", "prediction", "id"):
        parser.add_argument(
            f"--{role}", metavar="COLUMN", type=_column, help=f"the {role} column, by name or number"
        )
    parser.add_argument("--truth", metavar="TABLE", help="the labels, when they are kept apart")
    parser.add_argument("--train", metavar="TABLE", help="the training rows, for rare classes and the split")
    parser.add_argument("--exclude", metavar="CLASS", action="append", help="leave a class out of the averages")


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="show every class, confusion and finding")
    parser.add_argument(
        "--tag", metavar="KEY=VALUE", type=_pair, action="append", default=[], help="record a version or commit"
    )
    parser.add_argument("--date", metavar="YYYY-MM-DD", help="the value of {date}")
    files = parser.add_argument_group("outputs", "Each is a path, or - for standard output.")
    for kind, what in (
        ("json", "the whole result"),
        ("junit", "the checks, for CI"),
        ("markdown", "a summary"),
        ("html", "the full report"),
        ("errors", "the rows behind the failures, as CSV"),
    ):
        files.add_argument(f"--{kind}", metavar="FILE", help=what)


def _add_history_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="CONFIG", nargs="?", help="the same as --config")
    parser.add_argument("--class", dest="label", metavar="CLASS", help="follow one class's recall")
    parser.add_argument(
        "--last", metavar="N", type=_positive, default=20, help="runs to list (default: %(default)s)"
    )
    parser.add_argument("--all", action="store_true", help="list every run")
    parser.add_argument(
        "--json", metavar="FILE", nargs="?", const="-", help="write JSON to a path, or - for standard output"
    )


def _add_command(commands: Any, name: str, purpose: str, *, settings: bool = True) -> argparse.ArgumentParser:
    description = f"{purpose[0].upper()}{purpose[1:]}."
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=purpose, description=description, allow_abbrev=False
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show Prefect's logs, and the traceback of a crash"
    )
    if settings:
        parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="set any config key")
    return parser


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tailcheck", description="The release gate for classifiers.", epilog=EXIT_CODES
    )
    parser.add_argument("--version", action="version", version=f"tailcheck {VERSION}")
    command = partial(_add_command, parser.add_subparsers(dest="command", metavar="COMMAND", required=True))

    score = command("score", "score one table, with no config")
    init = command("init", "write a config with floors that today's model passes")
    for one in (score, init):
        one.add_argument("table", metavar="TABLE", help="a file, folder, glob or URL, or - for standard input")
    init.add_argument("--config", metavar="FILE", default=_CONFIG, help="where to write it (default: %(default)s)")
    init.add_argument("--force", action="store_true", help="replace the config if there is one")

    check = command("check", "run the gate as a Prefect flow")
    check.add_argument("--no-prefect", action="store_true", help="run the same steps directly")
    check.add_argument("--no-save", action="store_true", help="keep this run out of the history")
    check.add_argument("--promote", action="store_true", help="make the run the baseline if it passes")

    compare = command("compare", "apply the regression rules to two tables, with no config")
    compare.add_argument("baseline", metavar="BASELINE", help="a table, or a result JSON")
    compare.add_argument("table", metavar="CANDIDATE")

    promote = command("promote", "make a saved run the baseline")
    promote.add_argument("run", metavar="RUN", nargs="?", help="a run's id, or its end (default: the latest)")
    promote.add_argument("--force", action="store_true", help="although it failed a rule; needs --reason")

    history = command("history", "show past runs, promotions and trends")
    _add_history_options(history)

    serve = command("serve", "run checks on their schedules", settings=False)
    serve.add_argument(
        "--port", type=_positive, default=4200, help="of the local Prefect server (default: %(default)s)"
    )

    for one in (check, serve):
        one.add_argument("configs", metavar="CONFIG", nargs="*", default=[_CONFIG], help=f"default: {_CONFIG}")
    for one in (check, promote):
        one.add_argument("--reason", metavar="TEXT", help="why the run is promoted, for the record")
    for one in (promote, history):
        one.add_argument("--config", metavar="FILE", default=_CONFIG, help="default: %(default)s")
    for one in (score, init, compare):
        _add_table_options(one)
    for one in (score, check, compare):
        _add_report_options(one)
    return parser
