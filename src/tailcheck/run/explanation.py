"""Adds the why to a blocked result. Whatever goes wrong here, the verdict stands."""

from contextlib import suppress

import polars as pl

from tailcheck.count.evidence import Evidence
from tailcheck.count.inputs import Wanted
from tailcheck.count.pipeline import OpenRows, gather
from tailcheck.explain.causes import causes_and_examples
from tailcheck.explain.differences import differences
from tailcheck.rows.baseline import read_result
from tailcheck.rows.opening import Opener
from tailcheck.run.request import Plan
from tailcheck.schemas.errors import TailcheckError
from tailcheck.schemas.result import Result
from tailcheck.sources.workspace import Workspace
from tailcheck.store.store import Store
from tailcheck.text.secrets import masked


def explained(
    result: Result,
    plan: Plan,
    evidence: Evidence,
    rows: OpenRows,
    workspace: Workspace,
    promoted: tuple[Store, str] | None,
) -> Result:
    opener = Opener(plan.config, plan.days, workspace)
    try:
        result = result.replaced(
            differences=list(differences(result, _baseline_run(plan, opener, promoted), evidence))
        )
        if rows.tables["test"].is_precounted:
            return result
        if rows.tables["test"].is_counted_by_database:
            evidence, rows = gather(Wanted(plan.predictions, rows=True), opener)
        return result.replaced(**causes_and_examples(rows, evidence, result, workspace))
    except (Exception, pl.exceptions.PanicException) as error:
        note = masked(f"The search for causes and example rows failed, with {type(error).__name__}.")
        return result.replaced(notes=[*result.notes, note])


def _baseline_run(plan: Plan, opener: Opener, promoted: tuple[Store, str] | None) -> Result | None:
    # A store that came from git has the baseline's rows, and not its run.
    with suppress(TailcheckError):
        if isinstance(plan.baseline, str):
            return recorded.result if (recorded := read_result(plan.baseline, opener)) else None
        if plan.baseline is None and promoted:
            return promoted[0].run(promoted[1])
    return plan.baseline if isinstance(plan.baseline, Result) else None
