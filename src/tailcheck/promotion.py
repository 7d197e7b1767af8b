"""Making a run the baseline, and finding the baseline again."""

import datetime
import getpass
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from tailcheck.configure import as_recorded
from tailcheck.gate.judgement import confusion_of
from tailcheck.gate.outcomes import warned
from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.records import Promotion
from tailcheck.schemas.result import Result
from tailcheck.schemas.wording import listed
from tailcheck.store.seal import DamagedError
from tailcheck.store.store import Store
from tailcheck.tables.baseline import Snapshot
from tailcheck.tables.dataset import Opener, Place
from tailcheck.tables.load import Wanted, load
from tailcheck.tables.loaded import Loaded
from tailcheck.tables.snapshot import write_snapshot
from tailcheck.tables.source import IN_MEMORY, STANDARD_INPUT, days_to
from tailcheck.tables.workspace import Workspace


class NothingPromotedError(InputError):
    def __init__(self, store: Store) -> None:
        message = f"There is no baseline: no run of {store.name} has been promoted in {store.describe('')}."
        super().__init__(
            "baseline.present",
            message,
            "Run `tailcheck promote` to make this run the baseline, or set regression.baseline.",
        )


def promoted_baseline(store: Store, workspace: Workspace) -> Snapshot | InputError:
    """A damaged baseline is a problem to report; an older one never takes its place."""
    latest = store.promotions(last=1)
    if not latest:
        return NothingPromotedError(store)
    try:
        if isinstance(promotion := latest[0], DamagedError):
            raise promotion
        name = f"run {promotion.run_id}, promoted on {promotion.created:%Y-%m-%d} by {promotion.who}"
        return Snapshot(name, store.snapshot(promotion, workspace.new_file()), promotion.label_map, promotion.date)
    except DamagedError as error:
        return InputError(
            "baseline.present",
            f"The baseline cannot be used: {error.message}",
            f"{error.remedy} Or promote a run again.",
        )


def prepare_promotion(
    store: Store, result: Result, loaded: Loaded, workspace: Workspace, promoted_before: str | None
) -> dict[str, Any] | None:
    """What `check --promote` will record, if it takes this run. The result is told either way."""
    is_first, failures = isinstance(loaded.baseline_problem, NothingPromotedError), result.with_status("fail")
    if not all(is_first and check.id == "baseline.present" for check in failures):
        result.notes = [*result.notes, "This run was not promoted."]
        return None
    if waived_regressions(result):
        _hold_back(
            result,
            "its waived regressions would become the norm",
            "To accept them for good, run `tailcheck promote`.",
        )
        return None
    rows = write_snapshot(loaded, workspace)
    if "regression" in result.config and store.last_promotion() != promoted_before and not _ties(store, result):
        _hold_back(result, "another run became the baseline meanwhile", "Check again, against that one.")
        return None
    fields = _with_snapshot(store, result, rows)
    for check in failures:
        check.message = "There was no baseline to compare with, so this first run cannot pass."
        check.remedy = "It is the baseline from now on, and the next run will be judged against it."
    result.notes = [*result.notes, "This run is now the baseline."]
    return fields


def _ties(store: Store, result: Result) -> bool:
    """Whether the baseline has this run's very counts, as when one commit is checked twice."""
    [latest] = store.promotions(last=1)
    with suppress(DamagedError):
        return isinstance(latest, Promotion) and store.run(latest.run_id).confusion == result.confusion
    return False


def _hold_back(result: Result, cause: str, remedy: str) -> None:
    result.checks.append(warned("promotion.allowed", f"This run was not promoted: {cause}.", remedy))


def waived_regressions(result: Result) -> list[str]:
    waived = (check for check in result.with_status("waived") if check.id.startswith("regression."))
    return list(dict.fromkeys(check.subject or check.id for check in waived))


def _with_snapshot(store: Store, result: Result, rows: Path) -> dict[str, Any]:
    snapshot = store.add_snapshot(result.run_id, rows)
    return {"run_id": result.run_id, "date": result.date, "label_map": result.config["labels"]["map"], **snapshot}


def promote_run(
    config: Config, run: str | None, *, force: bool, reason: str | None, predictions: Place | None
) -> Promotion:
    store = Store(config)
    run_id = store.find_run(run)
    if force and not (reason or "").strip():
        raise _refusal("--force needs a reason.", 'Add --reason "…".')
    with Workspace() as workspace:
        earlier = [p for p in store.promotions() if isinstance(p, Promotion) and p.run_id == run_id]
        for promotion in reversed(earlier):
            try:
                store.snapshot(promotion, workspace.new_file())
            except DamagedError:
                continue
            kept = promotion.model_dump(
                include={"run_id", "date", "snapshot", "snapshot_sha256", "label_map", "forced"}
            )
            return record_promotion(store, **kept, reason=reason, rollback=True)
        result = store.run(run_id)
        forced = _needs_force(result, allowed=force or bool(earlier))
        loaded = _read_again(result, config, predictions, workspace)
        fields = _with_snapshot(store, result, write_snapshot(loaded, workspace))
        return record_promotion(store, **fields, reason=reason, forced=forced)


def _refusal(message: str, remedy: str) -> InputError:
    return InputError("promotion.allowed", message, remedy)


def _needs_force(result: Result, *, allowed: bool) -> bool:
    failures = sorted({check.id for check in result.with_status("fail")} - {"baseline.present"})
    untrusted = [key for key in failures if not key.startswith(("gate.", "regression.", "baseline."))]
    if untrusted or result.scores is None:
        message = f"Run {result.run_id} failed {listed(untrusted or failures)}, so its scores cannot be trusted."
        raise _refusal(message, "That cannot be forced. Fix the inputs and check again.")
    if failures and not allowed:
        raise _refusal(
            f"Run {result.run_id} failed {listed(failures)}.",
            'To promote it all the same, add --force --reason "…".',
        )
    return bool(failures)


def _read_again(result: Result, current: Config, predictions: Place | None, workspace: Workspace) -> Loaded:
    """The run's rows, read with the config that it had."""
    data, recorded = dict(result.config["data"]), as_recorded(current)["data"]
    # A recorded source has its secrets masked; the current config holds the same source whole.
    data |= {key: getattr(current.data, key) for key in data if data[key] == recorded.get(key)}
    config = Config.model_validate({**result.config, "data": data, "regression": None, "cluster": current.cluster})
    if predictions is None and result.inputs["predictions"].location in (IN_MEMORY, STANDARD_INPUT):
        message = f"Run {result.run_id} read {result.inputs['predictions'].location}, which is gone."
        raise _refusal(message, "Promote as you check, with --promote or promote=True.")
    place = config.data.predictions if predictions is None else predictions
    assert place is not None
    changed = f"The input of run {result.run_id} has changed since it ran"
    try:
        loaded = load(
            Wanted(place, rows=True, digest=True), Opener(config, days_to(result.date, config), workspace)
        )
    except InputError as error:
        raise _refusal(f"{changed}: {error.message}", "Check again, and promote that run.") from None
    now = {role: source for role, source in loaded.inputs.items() if role in ("predictions", "truth")}
    altered = [source.location for role, source in now.items() if source.digest != result.inputs[role].digest]
    if altered or confusion_of(loaded) != result.confusion:
        message = f"{changed}: {listed(altered) or loaded.table.name} is not what was judged."
        raise _refusal(message, "Check again, and promote that run.")
    return loaded


def record_promotion(store: Store, **fields: Any) -> Promotion:
    promotion = Promotion(created=datetime.datetime.now(datetime.UTC), who=_who(), **fields)
    store.add_promotion(promotion)
    return promotion


def _who() -> str:
    if name := os.environ.get("GITHUB_ACTOR") or os.environ.get("GITLAB_USER_LOGIN"):
        return name
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user who has no name.
        return "unknown"
