"""Proof that a model's very bytes passed, under the rules that are committed now."""

import datetime
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from tailcheck.schemas.config_file import ConfigLike, as_recorded, folder_of, read_config
from tailcheck.schemas.config_rules import changed_rules, rules_of
from tailcheck.schemas.errors import config_error
from tailcheck.schemas.records import Verification
from tailcheck.schemas.result import EXIT_CODES, Check
from tailcheck.schemas.rule import Rule
from tailcheck.store.history import RUNS_SHOWN, latest_summaries
from tailcheck.store.store import Store, sha256_of
from tailcheck.text.wording import clipped, listed

MODEL_DISTINCT = Rule("model.distinct")


def model_digest(model: str | os.PathLike[str], name: str) -> str:
    """Of a file's bytes, or of a folder's files and their names. Nothing is loaded."""
    path = Path(os.fspath(model).replace("{name}", name))

    def fail(error: OSError) -> None:
        raise error

    try:
        if path.is_file():
            return sha256_of(path)
        files = [
            Path(folder, file) for folder, _, own in os.walk(path, onerror=fail, followlinks=True) for file in own
        ]
        digests = sorted((file.relative_to(path).as_posix(), sha256_of(file)) for file in files)
    except OSError as error:
        raise config_error(
            f"The model {error.filename} cannot be read: {error.strerror}.", "Check --model."
        ) from None
    if not digests:
        raise config_error(f"The model's folder {path} is empty.", "Check --model.")
    return hashlib.sha256(json.dumps(["folder", digests]).encode()).hexdigest()


def check_distinct(store: Store, model: str, predictions: str | None) -> Iterator[Check]:
    for run, summary in reversed(latest_summaries(store, RUNS_SHOWN).items()):
        if (
            predictions
            and summary
            and summary.get("predictions") == predictions
            and summary.get("model") not in (model, None)
        ):
            message = f"These predictions are identical to those of another model, in run {run}."
            yield MODEL_DISTINCT.warned(message, "Check that this model wrote them.")
            return


def verify(model: str | os.PathLike[str], *, config: ConfigLike = "tailcheck.toml") -> Verification:
    """Whether this model's latest run passed under the rules that the config holds now."""
    settings = read_config(config)
    store, digest = Store(settings), model_digest(model, settings.name)
    again, what = f"Run `tailcheck check --model {model}`.", f"{model} ({digest[:12]})"
    # A run that cannot be read may be this model's latest, so reading it must fail.
    runs = [
        run for run, summary in latest_summaries(store).items() if not summary or summary.get("model") == digest
    ]
    if not runs:
        return Verification(
            code=2, model=digest, message=f"NOT VERIFIED {what} has no run in {store.describe('')}. {again}"
        )
    result = store.run(runs[-1])
    changed = changed_rules(
        rules_of(result.config, result.config_folder), rules_of(as_recorded(settings), str(folder_of(config)))
    )
    today = datetime.datetime.now(datetime.UTC).date()
    lapsed = [
        w.check
        for w in settings.waiver
        if result.created.date() <= w.expires < today and result.with_status("waived")
    ]
    code, problem = 2, ""
    if not result.passed:
        code, problem = EXIT_CODES[result.verdict], f"was {result.verdict}: {result.reasons()}."
    elif result.overridden:
        problem = f"passed with {listed(result.overridden)} overridden. {again}"
    elif changed:
        keys = [
            f"{key} was {clipped(json.dumps(then))} and is {clipped(json.dumps(now))}"
            for key, (then, now) in changed.items()
        ]
        problem = f"passed under other rules: {listed(keys)}. {again}"
    elif lapsed:
        problem = f"passed with waivers, and that of {listed(lapsed)} has expired since. {again}"
    message = (
        f"{'NOT ' * bool(problem)}VERIFIED {what}: run {result.run_id} {problem or 'passed under these rules.'}"
    )
    return Verification(code=code if problem else 0, model=digest, run_id=result.run_id, message=message)
