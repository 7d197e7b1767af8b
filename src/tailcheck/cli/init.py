"""`tailcheck init`."""

import datetime
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tailcheck.api import promote
from tailcheck.cli.app import Options
from tailcheck.cli.init_nightly import recent_days, start_nightly
from tailcheck.cli.options import settings_from, sources_of
from tailcheck.cli.progress import showing_progress
from tailcheck.gate.advice import Advice, advise, beats_chance, rows_to_label
from tailcheck.gate.nightly_advice import ordinary
from tailcheck.reports import terminal
from tailcheck.reports.starter import render_config
from tailcheck.rows.table import Table
from tailcheck.run.request import Request
from tailcheck.run.steps import Run, begin, execute, load, metrics, validate
from tailcheck.schemas.config import Monitor, duration
from tailcheck.schemas.config_file import DEFAULT_FILE, default_name, read_config
from tailcheck.schemas.errors import config_error
from tailcheck.schemas.result import Result
from tailcheck.schemas.rule import rule_of
from tailcheck.sources.remote import is_url
from tailcheck.store.folder import write_whole
from tailcheck.store.store import Store
from tailcheck.text.wording import listed, plural

OFTEN = 0.05


def command(options: Options) -> int:
    path, console = Path(options.config), terminal.make_console()
    if path.exists() and not options.force:
        raise config_error(
            f"{path} exists already.", "Add --force to replace it, or name another file with --config."
        )
    if options.table == "-":
        raise config_error("A config cannot point at standard input.", "Give init a path.")
    settings = {"name": default_name(path), **settings_from(options)}
    with showing_progress():
        days = recent_days(options.table, settings) if "columns.time" in settings else []
        scored = [_scored(options.table, settings, day) for day in days] or [
            _scored(options.table, settings, None)
        ]
    # The latest days may still be waiting for their labels.
    sound = [pair for pair in scored if pair[1].scores and sum(c.support > 0 for c in pair[1].classes) > 1]
    usual = {night.date for night in ordinary([night for _, night, _ in sound])} if sound else set()
    run, result, text_column = max(
        sound, key=lambda pair: (pair[1].date in usual, pair[1].rows), default=scored[-1]
    )
    faults = [check for check in result.with_status("fail") if not rule_of(check).adjustable]
    if faults or run.plan is None:
        terminal.show(console, result, gating=False)
        return 2
    if sum(entry.support > 0 for entry in result.classes) < 2:
        raise config_error(
            "Every row has the same label, so no floor could prove anything.", "Test on at least two classes."
        )
    if not beats_chance(result):
        terminal.show(console, result, gating=False)
        raise config_error(
            "This model is no better than chance, so floors that it passes would guard nothing.",
            "Check the columns and the order of the classes.",
        )
    chosen = run.plan.config.model_dump(mode="json", exclude_defaults=True)
    if days:
        nights = [night for _, night, _ in sound][
            -duration((run.plan.config.monitor or Monitor()).reference).days :
        ]
        return start_nightly(
            options, _relative(chosen, path.absolute().parent), nights, run.plan.config, text_column
        )
    advice = advise(result)
    write_whole(
        path, render_config(result, advice, _relative(chosen, path.absolute().parent), text_column).encode()
    )
    for line in _summary(result, advice, path):
        terminal.say(console, line)
    with showing_progress():
        outcome = _first_baseline(path, settings_from(options), options.table)
    terminal.say(console, outcome)
    terminal.say(console, "Next: tailcheck check" + ("" if options.config == DEFAULT_FILE else f" {path}"))
    return 0


def _scored(table: str, settings: dict[str, Any], day: datetime.date | None) -> tuple[Run, Result, str | None]:
    """Without an id, rows pair only by position. So a column such as `sample_id` becomes the id, if it can."""
    run = begin(Request("score", overrides=settings, predictions=table, date=day))
    with run.workspace:
        loaded = load(run)
        result = metrics(validate(loaded)).result
        text_column = _text_column(loaded.rows.tables["test"]) if loaded.rows else None
    assert result is not None
    is_open = not day and "id" not in result.read_as and "columns.id" not in settings
    for name in loaded.rows.tables["test"].shards[0].header if loaded.rows and is_open else ():
        if re.search(r"(?i:(^|[\W_])(u?u?id|guid|key))$|[a-z]I[Dd]$", name):
            keyed, again, _ = _scored(table, {**settings, "columns.id": name}, day)
            if again.verdict == result.verdict and again.scores == result.scores:
                return keyed, again, text_column
    return run, result, text_column


def _text_column(table: Table) -> str | None:
    """The spare column with the most words to a row, if it has a few."""
    shard = table.shards[0]
    spare = [at for at, dtype in enumerate(shard.reader.types) if dtype == pl.String and at not in table.used][
        :100
    ]
    gaps = (
        shard.sample(spare).select(pl.all().str.count_matches(r"\w \w").mean().fill_null(0)).row(0)
        if spare
        else ()
    )
    return next(
        (shard.header[at] for gap, at in sorted(zip(gaps, spare, strict=False), reverse=True) if gap >= 2), None
    )


def _first_baseline(path: Path, settings: dict[str, Any], table: str) -> str:
    sources = sources_of(settings, table)
    config = read_config(path, sources)
    store = Store(config)
    if config.regression is False or config.regression_rules.baseline:
        return "Nothing was promoted, since the config does not use a promoted run."
    if store.last_promotion()[0]:
        return "The baseline that was promoted earlier stays. To replace it, check and then `tailcheck promote`."
    run = begin(Request("check", path, {**sources, "regression": False}, save=True))
    # There is nothing to compare with yet, so the user has overridden nothing.
    result = execute(replace(run, plan=run.plan and replace(run.plan, overridden=[])))
    if not result.passed:
        return "Nothing was promoted. Once the inputs are valid, run `tailcheck check` and `tailcheck promote`."
    promote(result, config=path, overrides=sources, reason="init")
    return (
        f"This table is now the baseline. To share it, commit {store.describe('')}; git will leave out the runs."
    )


def _summary(result: Result, advice: Advice, path: Path) -> Iterator[str]:
    assert result.scores
    macro = f"macro F1 at least {advice.macro_f1:g} (now {result.scores.macro.f1:.3f})"
    yield f"Wrote {path}: {macro}, and rare-class recall at least {advice.rare_recall:g}."
    if advice.weak:
        yield f"[gate.classes] gives a lower floor to {plural(len(advice.weak), 'weak or small class')}."
    if advice.too_small:
        yield f"Too few rows to gate, so a miss of the floor only warns: {listed(advice.too_small)}. Label more of them."
    if advice.never_found:
        yield f"This model never finds {listed(advice.never_found)}. A waiver in the config accepts that for a while."
    for wanted, more in zip(("their total loss", "a fall of 0.5 in recall"), rows_to_label(result), strict=True):
        if more:
            rows = listed([f"{name} (+{rows:,})" for name, rows in sorted(more.items(), key=lambda one: -one[1])])
            yield f"Label about {plural(sum(more.values()), 'more row')} so that these classes would show {wanted}: {rows}."
    yield f"About {advice.false_blocks:.1%} of fresh samples of {plural(result.rows, 'row')} would miss a floor."
    if (advice.false_blocks or 0) > OFTEN:
        yield "More test rows for the weakest classes would lower that."
    yield from (note for note in result.notes if "labels.unlabelled" in note)
    if failures := listed(sorted({check.id for check in result.with_status("fail")})):
        yield f"`tailcheck check` will fail {failures} until you fix the split or accept it: see [severity]."


def _relative(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Paths in a config are relative to it."""
    settings.pop("store", None) if settings.get("store") == str(Path.cwd() / ".tailcheck") else None
    for key in ("predictions", "train", "truth"):
        place = settings["data"].get(key)
        if isinstance(place, str) and not is_url(place) and Path(place).is_relative_to(Path.cwd()):
            settings["data"][key] = Path(os.path.relpath(place, folder)).as_posix()
    return settings
