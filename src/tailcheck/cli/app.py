"""The commands and their options. Each does its work in the module that `WORK` names."""

import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option, Typer

from tailcheck.version import VERSION

EXIT_CODES_HELP = (
    "Exit codes: 0 passed; 1 blocked, the model is at fault; 2 invalid, the inputs are; 3 could not finish."
)
CONFIG = "tailcheck.toml"
WORK = {"score": "judge", "check": "judge", "compare": "judge"}


def _text(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help)


Text = str | None
Texts = list[str] | None
TableArgument = Annotated[
    str, Argument(metavar="TABLE", help="A file, folder, glob or URL, or - for standard input.")
]
Configs = Annotated[Texts, Argument(metavar="[CONFIG]...", help=f"Default: {CONFIG}.")]
ConfigFile = Annotated[str, _text("--config", "FILE", "The config.")]
Set = Annotated[Texts, _text("--set", "KEY=VALUE", "Set any config key.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show Prefect's logs, and the traceback of a crash.")]
LabelColumn = Annotated[Text, _text("--label", "COLUMN", "The label column, by name or number.")]
PredictionColumn = Annotated[Text, _text("--prediction", "COLUMN", "The prediction column.")]
IdColumn = Annotated[Text, _text("--id", "COLUMN", "The id column.")]
Where = Annotated[Text, _text("--where", "SQL", "Score only these rows.")]
Show = Annotated[Texts, _text("--show", "COLUMN", "Show this column in example rows.")]
Truth = Annotated[Text, _text("--truth", "TABLE", "The labels, when they are kept apart.")]
Train = Annotated[Text, _text("--train", "TABLE", "The training rows, for rare classes and the split.")]
Exclude = Annotated[Texts, _text("--exclude", "CLASS", "Leave a class out of the averages.")]
All = Annotated[bool, Option("--all", help="Show every class, confusion, finding or run.")]
Tags = Annotated[Texts, _text("--tag", "KEY=VALUE", "Record a version or commit.")]
Date = Annotated[Text, _text("--date", "YYYY-MM-DD", "The run's day. `check` also takes FROM..TO.")]
Reason = Annotated[Text, _text("--reason", "TEXT", "Why the run is promoted, for the record.")]
Json = Annotated[Text, _text("--json", "FILE", "Write the whole result. For each output, - is standard output.")]
Junit = Annotated[Text, _text("--junit", "FILE", "Write the checks, for CI.")]
Markdown = Annotated[Text, _text("--markdown", "FILE", "Write a summary.")]
Html = Annotated[Text, _text("--html", "FILE", "Write the full report.")]
Errors = Annotated[Text, _text("--errors", "FILE", "Write the rows behind the failures, as CSV.")]

app = Typer(
    help="The release gate for classifiers.",
    epilog=EXIT_CODES_HELP,
    add_completion=False,
    rich_markup_mode=None,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Options(SimpleNamespace):
    """What a command was given."""


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"tailcheck {VERSION}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


# fmt: off
@app.command()
def score(
    table: TableArgument, label: LabelColumn = None, prediction: PredictionColumn = None, id: IdColumn = None,
    where: Where = None, show: Show = None, truth: Truth = None, train: Train = None, exclude: Exclude = None, set: Set = None, tag: Tags = None,
    date: Date = None, json: Json = None, junit: Junit = None, markdown: Markdown = None, html: Html = None,
    errors: Errors = None, all: All = False, verbose: Verbose = False,
) -> Options:
    """Score one table, with no config."""
    return Options(command="score", **locals())


@app.command()
def init(
    table: TableArgument, label: LabelColumn = None, prediction: PredictionColumn = None, id: IdColumn = None,
    where: Where = None, show: Show = None, truth: Truth = None, train: Train = None, exclude: Exclude = None, set: Set = None,
    config: ConfigFile = CONFIG, verbose: Verbose = False,
    time: Annotated[Text, _text("--time", "COLUMN", "For nightly checks: the column that dates each row.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the config if there is one.")] = False,
) -> Options:
    """Write a config that today's model passes, and make it the baseline."""
    return Options(command="init", **locals())


@app.command()
def check(
    configs: Configs = None,
    no_prefect: Annotated[bool, Option("--no-prefect", help="Run the same steps directly.")] = False,
    no_save: Annotated[bool, Option("--no-save", help="Keep this run out of the history.")] = False,
    promote: Annotated[bool, Option("--promote", help="Make the run the baseline if it passes.")] = False,
    model: Annotated[Text, _text("--model", "PATH", "Record the digest of the model's file or folder.")] = None,
    reason: Reason = None, set: Set = None, tag: Tags = None, date: Date = None, json: Json = None,
    junit: Junit = None, markdown: Markdown = None, html: Html = None, errors: Errors = None, all: All = False,
    verbose: Verbose = False,
) -> Options:
    """Run the gate as a Prefect flow."""
    return Options(command="check", **locals())


@app.command()
def compare(
    baseline: Annotated[str, Argument(metavar="BASELINE", help="A table, or a result JSON.")],
    table: Annotated[str, Argument(metavar="CANDIDATE")],
    label: LabelColumn = None, prediction: PredictionColumn = None, id: IdColumn = None,
    where: Where = None, show: Show = None, truth: Truth = None, train: Train = None, exclude: Exclude = None, set: Set = None, tag: Tags = None,
    date: Date = None, json: Json = None, junit: Junit = None, markdown: Markdown = None, html: Html = None,
    errors: Errors = None, all: All = False, verbose: Verbose = False,
) -> Options:
    """Apply the regression rules to two tables, with no config."""
    return Options(command="compare", **locals())


@app.command()
def promote(
    run: Annotated[Text, Argument(metavar="[RUN]", help="A run's id, or its end. Default: the latest.")] = None,
    force: Annotated[bool, Option("--force", help="Although it failed a rule. Needs --reason.")] = False,
    reason: Reason = None, config: ConfigFile = CONFIG, set: Set = None, verbose: Verbose = False,
) -> Options:
    """Make a saved run the baseline."""
    return Options(command="promote", **locals())


@app.command()
def history(
    file: Annotated[Text, Argument(metavar="[CONFIG]", help="The same as --config.")] = None,
    label: Annotated[Text, _text("--class", "CLASS", "Follow one class's recall.")] = None,
    last: Annotated[int, Option(metavar="N", min=1, help="Runs to list.")] = 20,
    config: ConfigFile = CONFIG, set: Set = None, json: Json = None, all: All = False, verbose: Verbose = False,
) -> Options:
    """Show past runs, promotions and trends."""
    return Options(command="history", **locals())


@app.command()
def verify(
    model: Annotated[str, _text("--model", "PATH", "The model's file or folder.")],
    config: ConfigFile = CONFIG, verbose: Verbose = False,
) -> Options:
    """Prove that this very model passed, under today's rules."""
    return Options(command="verify", **locals())


@app.command()
def status(
    configs: Configs = None, json: Json = None, markdown: Markdown = None, html: Html = None, verbose: Verbose = False,
) -> Options:
    """Show each model's latest verdict, worst first."""
    return Options(command="status", **locals())


@app.command()
def serve(
    configs: Configs = None, verbose: Verbose = False,
    port: Annotated[int, Option(min=1, help="The port of the local Prefect server.")] = 4200,
) -> Options:
    """Run checks on their schedules."""
    return Options(command="serve", **locals())
# fmt: on


def parse(arguments: Sequence[str]) -> Options | int:
    """The options; or the exit code, once help or a fault of usage has been printed."""
    words = list(arguments)
    # `history --json` may stand alone, and typer has no option whose value is optional.
    if (
        words[:1] == ["history"]
        and "--json" in words
        and re.match("--|$", [*words, ""][after := words.index("--json") + 1])
    ):
        words.insert(after, "-")
    try:
        return cast("Options | int", typer.main.get_command(app).main(words, "tailcheck", standalone_mode=False))
    except typer.TyperException as error:
        cast("Any", error).show()
        return 2
