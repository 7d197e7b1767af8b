"""The steps of a run in their one order. Each takes a Run and gives a later one; the flow makes each a task."""

import datetime
import uuid
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from tailcheck.count.evidence import Evidence
from tailcheck.count.inputs import Wanted
from tailcheck.count.pipeline import OpenRows, gather
from tailcheck.explain.mistakes import write_mistakes
from tailcheck.explain.places import places_of
from tailcheck.explain.snapshot import write_snapshot
from tailcheck.gate.case import Past, make_case
from tailcheck.gate.judgement import judgement_of
from tailcheck.gate.policy import apply_severities, verdict_of
from tailcheck.gate.waivers import apply_waivers
from tailcheck.rows.baseline import Baseline
from tailcheck.rows.opening import Opener
from tailcheck.run.outputs import Destinations, Renderings
from tailcheck.run.promotion import PROMOTED, as_promoted, automatic_promotion, held_back, promoted_baseline
from tailcheck.run.request import Plan, Request, make_plan
from tailcheck.run.retrains import read_retrains
from tailcheck.schemas.config_file import as_recorded, folder_of
from tailcheck.schemas.errors import InputError, config_error
from tailcheck.schemas.records import Drift, History, Promotion
from tailcheck.schemas.result import Check, Result
from tailcheck.schemas.rule import Rule, from_error
from tailcheck.sources.workspace import Workspace
from tailcheck.store.history import recent_history, stored_nights
from tailcheck.store.release import check_distinct, model_digest
from tailcheck.store.store import Store, report_of
from tailcheck.text.secrets import masked, masked_tags
from tailcheck.validate.validation import Validation, validate_evidence

RUN_FINISHED = Rule("run.finished")


@dataclass(frozen=True)
class Stored:
    """The store as the run found it: the number of its last promotion, and what that had drifted by."""

    store: Store
    promotions: int
    drift: Drift | None
    promoted_run: str | None


@dataclass(frozen=True)
class Run:
    """`plan` is None where the config is at fault. The fields after it are filled in step by step."""

    request: Request
    destinations: Destinations
    created: datetime.datetime
    workspace: Workspace
    plan: Plan | None
    validation: Validation | None = None
    stored: Stored | None = None
    evidence: Evidence | None = None
    rows: OpenRows | None = None
    model: str | None = None
    past: Past = field(default_factory=Past)
    result: Result | None = None
    history: History | None = None
    promotion: Promotion | None = None

    @property
    def name(self) -> str:
        return self.plan.config.name if self.plan else self.request.fallback_name

    @property
    def date(self) -> datetime.date:
        return self.plan.days[-1] if self.plan else self.request.fallback_date

    @property
    def store(self) -> Store | None:
        """Where this run is to be saved."""
        return self.stored.store if self.stored and self.request.save else None

    def failing(self, error: InputError) -> "Run":
        return replace(self, validation=Validation([from_error(error)]))


def begin(request: Request) -> Run:
    """Reads the config, and no data."""
    run = Run(request, Destinations(request.outputs), datetime.datetime.now(datetime.UTC), Workspace(), None)
    try:
        run = replace(run, plan=make_plan(request))
    except InputError as error:
        run = run.failing(error)
    try:
        run.destinations.protect(request.config, run.plan, run.name)
    except InputError as error:
        run = run.failing(error)
    return run


def execute(run: Run) -> Result:
    with run.workspace, run.destinations.removed_on_error(run.name):
        return gate(publish(metrics(validate(load(run)))))


def load(run: Run) -> Run:
    plan, request = run.plan, run.request
    if plan is None or run.validation:
        return run
    config, baseline = plan.config, cast("Baseline | InputError | None", plan.baseline)
    wants_promoted = request.command == "check" and config.uses_promoted_run and baseline is None
    try:
        if request.model is not None:
            run = replace(run, model=model_digest(request.model, config.name))
        if request.save or wants_promoted or config.monitor:
            # Asked now, so that a store which is not there makes an invalid run that still has its reports.
            store = Store(config)
            number, promotion = store.last_promotion()
            sound = promotion if isinstance(promotion, Promotion) else None
            run = replace(
                run, stored=Stored(store, number, sound.drift if sound else None, sound.run_id if sound else None)
            )
            if wants_promoted and (promotion or config.regression):
                baseline = promoted_baseline(store, promotion, run.workspace)
        if request.command == "check" and baseline is None and not (config.floor_keys() or config.monitor):
            remedy = "Set a floor such as gate.macro_f1, or add [regression]."
            raise config_error(f"The config of {run.name} has no rule, so it would pass any model.", remedy)
        wanted = Wanted(plan.predictions, baseline, request.promote or "errors" in request.outputs, request.save)
        opener = Opener(config, plan.days, run.workspace)
        evidence, rows = gather(wanted, opener)
        past = Past(run.stored.drift if run.stored and plan.baseline is None else None, read_retrains(opener))
    except InputError as error:
        return run.failing(error)
    if run.stored and config.monitor:
        nights, unreadable, lost = stored_nights(run.stored.store, plan.overridden)
        promotions = [one for one in run.stored.store.promotions() if isinstance(one, Promotion)]
        starts = [one.date for one in promotions if one.date and one.drift is None]
        past = replace(past, nights=nights, fresh_starts=starts, unreadable=unreadable, lost=lost)
    return replace(run, evidence=evidence, rows=rows, past=past)


def validate(run: Run) -> Run:
    if not (run.plan and run.evidence and run.rows):
        return run
    gating, locate = run.request.command == "check", partial(places_of, run.rows)
    return replace(
        run,
        validation=validate_evidence(run.evidence, run.plan.config, locate, gating=gating, as_of=run.plan.as_of),
    )


def faults_so_far(run: Run) -> list[Check]:
    """The failures of the inputs that no severity or waiver excuses."""
    checks = run.validation.checks if run.validation else []
    if run.plan and run.evidence:
        config = run.plan.config
        checks = apply_waivers(
            apply_severities(checks, config), config.waiver, run.created.date(), run.evidence.vocabulary
        )
    return [check for check in checks if check.status == "fail"]


def metrics(run: Run) -> Run:
    plan, evidence, validation, request = run.plan, run.evidence, run.validation, run.request
    assert validation, "The validate step comes first."
    found: dict[str, Any] = {"checks": validation.checks, "config": as_recorded(plan.config) if plan else {}}
    if evidence:
        found |= {
            "rows": evidence.test.row_count,
            "left_out": evidence.left_out,
            "read_as": evidence.read_as,
            "inputs": evidence.inputs,
            "notes": evidence.notes,
        }
    if plan and evidence and validation.can_be_scored:
        case = make_case(evidence, validation.match, plan.config, run.past)
        found |= judgement_of(
            case, validation.checks, needs_a_rule=request.command != "score", today=run.created.date()
        )
    if run.stored and run.model and evidence:
        found["checks"] = [
            *found["checks"],
            *check_distinct(run.stored.store, run.model, evidence.inputs["predictions"].digest),
        ]
    run_id = f"{run.created:%Y%m%d-%H%M%S-%f}{uuid.uuid4().hex[:4]}"
    result = Result.model_construct(
        run_id=run_id,
        name=run.name,
        created=run.created,
        date=run.date,
        verdict=verdict_of(found["checks"]),
        tags=masked_tags(request.tags),
        model=run.model,
        overridden=plan.overridden if plan else [],
        config_folder=str(folder_of(request.config)) if request.command == "check" else None,
        report=run.store.describe(report_of(run_id)) if run.store else None,
        **found,
    )
    if result.verdict == "blocked" and plan and evidence and run.rows:
        from tailcheck.run.explanation import explained

        stored = run.stored if result.comparison else None
        promoted = (stored.store, stored.promoted_run) if stored and stored.promoted_run else None
        result = explained(result, plan, evidence, run.rows, run.workspace, promoted)
    if request.promote:
        result = as_promoted(result, is_first=not (run.stored and run.stored.promotions))
    return replace(run, result=result)


def publish(run: Run) -> Run:
    """Writes every output. Nothing reads rows after this."""
    result, evidence, rows = run.result, run.evidence, run.rows
    assert result is not None, "The metrics step comes first."
    with run.workspace:
        if run.stored and evidence and rows and PROMOTED in result.notes:
            snapshot = write_snapshot(rows, evidence.vocabulary, run.workspace)
            run = replace(
                run,
                promotion=automatic_promotion(
                    run.stored.store, result, snapshot, run.stored.drift, run.request.reason
                ),
            )
        run = replace(run, history=recent_history(run.store, result) if run.store else None)
        _write_reports(run, result)
        if run.destinations.wants("errors"):
            with (path := run.workspace.new_file()).open("wb") as file:
                if evidence and rows and result.scores:
                    write_mistakes(rows, evidence, result, file)
            run.destinations.put("errors", path, run.name)
    return run


def gate(run: Run) -> Result:
    """Promotes, last of all, so that a run which cannot finish never becomes the baseline."""
    result = run.result
    assert result is not None, "The publish step comes first."
    if run.stored and run.promotion and not run.stored.store.add_promotion(run.promotion, run.stored.promotions):
        result = held_back(result, "another run became the baseline meanwhile", "Check again, against that one.")
        _write_reports(run, result)
    return result


def _write_reports(run: Run, result: Result) -> None:
    renderings = Renderings([result], run.history)
    if run.store:
        run.store.save(result, renderings.compact_json, renderings["html"])
    run.destinations.write(renderings, run.name)


def unfinished(run: Run, error: Exception) -> Result:
    """Stands for a run that crashed in a report on several, which must not look complete without it."""
    crashed = RUN_FINISHED.failed(masked(f"tailcheck could not finish: {error}"))
    return cast("Result", metrics(replace(run, validation=Validation([crashed]))).result)
