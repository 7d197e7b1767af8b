"""Making a run the baseline, and finding the baseline again."""

import datetime
import getpass
import os
from pathlib import Path
from typing import Any

from tailcheck.count.classify import confusion_of
from tailcheck.count.inputs import Wanted
from tailcheck.count.pipeline import gather
from tailcheck.explain.snapshot import write_snapshot
from tailcheck.gate.erosion import drift_after
from tailcheck.rows.baseline import Snapshot
from tailcheck.rows.opening import Opener, Place
from tailcheck.schemas.config import Config
from tailcheck.schemas.config_file import as_recorded
from tailcheck.schemas.config_rules import JUDGING_KEYS
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.records import Drift, Promotion
from tailcheck.schemas.result import Result
from tailcheck.schemas.rule import Rule, rule_of
from tailcheck.sources.source import IN_MEMORY, STANDARD_INPUT, days_to
from tailcheck.sources.workspace import Workspace
from tailcheck.store.seal import DamagedError
from tailcheck.store.store import Store
from tailcheck.text.secrets import masked
from tailcheck.text.wording import listed
from tailcheck.validate.rules import BASELINE_PRESENT

PROMOTION_ALLOWED = Rule("promotion.allowed")
PROMOTED = "This run is now the baseline."
_BY_FORCE = 'To promote it all the same, run `tailcheck promote --force --reason "…"`.'


def promoted_baseline(
    store: Store, promotion: Promotion | DamagedError | None, workspace: Workspace
) -> Snapshot | InputError:
    """A damaged baseline is a problem to report; an older one never takes its place."""
    if promotion is None:
        message = f"There is no baseline: no run of {store.name} has been promoted in {store.describe('')}."
        remedy = "If the store was lost, restore it. Otherwise run `tailcheck promote` to make this run the first baseline."
        return InputError("baseline.present", message, remedy)
    try:
        if isinstance(promotion, DamagedError):
            raise promotion
        name = f"run {promotion.run_id}, promoted on {promotion.created:%Y-%m-%d} by {promotion.who}"
        return Snapshot(name, store.snapshot(promotion, workspace.new_file()), promotion.label_map, promotion.date)
    except DamagedError as error:
        return InputError(
            "baseline.present",
            f"The baseline cannot be used: {error.message}",
            f"{error.remedy} Or promote a run again.",
        )


def as_promoted(result: Result, *, is_first: bool) -> Result:
    """The result of a run with `--promote`, which says whether it becomes the baseline."""
    if not result.passed:
        return result.replaced(notes=[*result.notes, "This run was not promoted."])
    if waived_regressions(result):
        return held_back(
            result,
            "its waived regressions would become the norm",
            "To accept them for good, run `tailcheck promote`.",
        )
    if not is_first and (keys := _overridden_judgement(result)):
        return held_back(result, f"it passed with {listed(keys)} overridden", _BY_FORCE)
    return result.replaced(notes=[*result.notes, PROMOTED])


def _overridden_judgement(result: Result) -> list[str]:
    """A model that the config blocks must not replace the baseline unremarked: it would then pass against itself."""
    return [key for key in result.overridden if key.startswith(JUDGING_KEYS)]


def held_back(result: Result, cause: str, remedy: str) -> Result:
    warning = PROMOTION_ALLOWED.warned(f"This run was not promoted: {cause}.", remedy)
    return result.replaced(
        checks=[*result.checks, warning], notes=[note for note in result.notes if note != PROMOTED]
    )


def automatic_promotion(
    store: Store, result: Result, rows: Path, drift: Drift | None, reason: str | None
) -> Promotion:
    if result.comparison and "baseline" not in (result.config.get("regression") or {}):
        drift = drift_after(drift, result.comparison)
    return new_promotion(
        **_with_snapshot(store, result, rows), drift=drift or Drift(), reason=reason or "check --promote"
    )


def waived_regressions(result: Result) -> list[str]:
    waived = (check for check in result.with_status("waived") if rule_of(check).compares)
    return list(dict.fromkeys(check.subject or check.id for check in waived))


def _with_snapshot(store: Store, result: Result, rows: Path) -> dict[str, Any]:
    snapshot = store.add_snapshot(result.run_id, rows)
    return {"run_id": result.run_id, "date": result.date, "label_map": result.config["labels"]["map"], **snapshot}


def promote_run(
    config: Config, run: str | None, *, force: bool, reason: str | None, predictions: Place | None
) -> Promotion:
    store = Store(config)
    run_id, (number, _) = store.find_run(run), store.last_promotion()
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
            return _record(store, new_promotion(**kept, reason=reason, rollback=True), number)
        result = store.run(run_id)
        forced = _needs_force(result, allowed=force or bool(earlier), is_first=not number)
        fields = _with_snapshot(store, result, _snapshot_again(result, config, predictions, workspace))
        return _record(store, new_promotion(**fields, reason=reason, forced=forced), number)


def _record(store: Store, promotion: Promotion, after: int) -> Promotion:
    if not store.add_promotion(promotion, after):
        raise _refusal("Another run became the baseline meanwhile.", "See `tailcheck history`, and promote again.")
    return promotion


def _refusal(message: str, remedy: str) -> InputError:
    return InputError("promotion.allowed", message, remedy)


def _needs_force(result: Result, *, allowed: bool, is_first: bool) -> bool:
    failures = sorted({check.id for check in result.with_status("fail")} - {BASELINE_PRESENT.id})
    untrusted = sorted({check.id for check in result.with_status("fail") if not rule_of(check).forceable})
    if untrusted or result.scores is None:
        message = f"Run {result.run_id} failed {listed(untrusted or failures)}, so its scores cannot be trusted."
        raise _refusal(message, "That cannot be forced. Fix the inputs and check again.")
    overridden = [] if is_first else _overridden_judgement(result)
    if (failures or overridden) and not allowed:
        cause = f"failed {listed(failures)}" if failures else f"passed with {listed(overridden)} overridden"
        raise _refusal(f"Run {result.run_id} {cause}.", _BY_FORCE)
    return bool(failures or overridden)


def _snapshot_again(result: Result, current: Config, predictions: Place | None, workspace: Workspace) -> Path:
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
        evidence, rows = gather(
            Wanted(place, rows=True, digest=True), Opener(config, days_to(result.date, config), workspace)
        )
    except InputError as error:
        raise _refusal(f"{changed}: {error.message}", "Check again, and promote that run.") from None
    now = {role: source for role, source in evidence.inputs.items() if role in ("predictions", "truth")}
    altered = [
        source.location for role, source in now.items() if result.inputs[role].digest not in (source.digest, None)
    ]
    if altered or confusion_of(evidence.test, evidence.vocabulary.classes) != result.confusion:
        message = f"{changed}: {listed(altered) or evidence.name} is not what was judged."
        raise _refusal(message, "Check again, and promote that run.")
    return write_snapshot(rows, evidence.vocabulary, workspace)


def new_promotion(reason: str | None, **fields: Any) -> Promotion:
    return Promotion(
        created=datetime.datetime.now(datetime.UTC), who=_who(), reason=reason and masked(reason), **fields
    )


def _who() -> str:
    if name := os.environ.get("GITHUB_ACTOR") or os.environ.get("GITLAB_USER_LOGIN"):
        return name
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user who has no name.
        return "unknown"
