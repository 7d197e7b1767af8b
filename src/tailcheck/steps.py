"""The steps of a run in their one order, for the flow and the direct call alike."""

import datetime
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

from tailcheck.configure import as_recorded
from tailcheck.gate.blame import blames_for
from tailcheck.gate.judgement import judge
from tailcheck.gate.outcomes import failed, from_error
from tailcheck.gate.policy import verdict_of
from tailcheck.gate.validation import validate
from tailcheck.outputs import Destinations, Renderings
from tailcheck.promotion import held_back, prepare_promotion, promoted_baseline
from tailcheck.request import Plan, Request, make_plan
from tailcheck.schemas.errors import InputError, config_error
from tailcheck.schemas.records import Drift, History, Promotion
from tailcheck.schemas.result import Check, Result
from tailcheck.schemas.wording import masked, masked_tags
from tailcheck.store.history import recent_history
from tailcheck.store.store import Store, report_of
from tailcheck.tables.baseline import Baseline
from tailcheck.tables.dataset import Opener
from tailcheck.tables.load import Wanted, load
from tailcheck.tables.loaded import Loaded
from tailcheck.tables.mistakes import write_mistakes
from tailcheck.tables.workspace import Workspace

T = TypeVar("T")


class Run:
    """One run. Prefect's flow overrides `step` to make each step a task, and adds to `publish` and `gate`."""

    def __init__(self, request: Request) -> None:
        self.request, self.workspace = request, Workspace()
        self.created = datetime.datetime.now(datetime.UTC)
        self.destinations = Destinations(request.outputs)
        self.history: History | None = None
        self.plan: Plan | None = None
        self.store: Store | None = None
        self.promoted_before = 0
        self.drift: Drift | None = None
        self.promotion: Promotion | None = None
        self.problem: InputError | None = None
        try:
            self.plan = make_plan(request)
        except InputError as problem:
            self.problem = problem
        self.name = self.plan.config.name if self.plan else request.fallback_name
        self.date = self.plan.days[-1] if self.plan else self.created.date()

    def run(self) -> Result:
        with self.workspace, self.destinations.removed_on_error(self.name):
            loaded = self.step("load", self.load)
            checks, sound = self.step("validate", lambda: self.validate(loaded))
            result = self.step("metrics", lambda: self.metrics(loaded, checks, sound))
            self.step("publish", lambda: self.publish(result, loaded))
            self.step("gate", lambda: self.gate(result))
        return result

    def step(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def load(self) -> Loaded | None:
        plan, request = self.plan, self.request
        try:
            self.destinations.protect(request.config, plan, self.name)
            if plan is None:
                return None
            baseline: Baseline | InputError | None = plan.baseline
            wants_promoted = (
                request.command == "check" and plan.config.regression is not False and baseline is None
            )
            if request.save or wants_promoted:
                # Asked now, so that a store which is not there makes an invalid run that still has its reports.
                store = Store(plan.config)
                self.promoted_before, promotion = store.last_promotion()
                self.store = store if request.save else None
                self.drift = promotion.drift if isinstance(promotion, Promotion) else None
                if wants_promoted and (promotion or plan.config.regression):
                    baseline = promoted_baseline(store, promotion, self.workspace)
            if request.command == "check" and baseline is None and not plan.config.floor_keys():
                remedy = "Set a floor such as gate.macro_f1, or add [regression]."
                raise config_error(f"The config of {self.name} has no rule, so it would pass any model.", remedy)
            wanted = Wanted(
                plan.predictions,
                baseline,
                request.promote or "errors" in request.outputs,
                request.save,
            )
            return load(wanted, Opener(plan.config, plan.days, self.workspace))
        except InputError as problem:
            self.problem = problem
            return None

    def validate(self, loaded: Loaded | None) -> tuple[list[Check], bool]:
        if loaded is None or self.plan is None:
            assert self.problem
            return [from_error(self.problem)], False
        return validate(loaded, self.plan.config, gating=self.request.command == "check", as_of=self.plan.as_of)

    def metrics(self, loaded: Loaded | None, checks: list[Check], sound: bool) -> Result:
        fields: dict[str, Any] = {"checks": checks}
        if self.plan:
            fields["config"] = as_recorded(self.plan.config)
        if loaded and self.plan:
            fields |= {
                "rows": loaded.test.row_count,
                "left_out": loaded.left_out,
                "inputs": loaded.inputs,
                "notes": loaded.notes,
            }
            if sound:
                fields |= judge(
                    loaded,
                    checks,
                    self.plan.config,
                    command=self.request.command,
                    today=self.created.date(),
                    drift=self.drift if self.plan.baseline is None else None,
                )
        return Result.model_construct(
            run_id=f"{self.created:%Y%m%d-%H%M%S-%f}{uuid.uuid4().hex[:4]}",
            name=self.name,
            created=self.created,
            date=self.date,
            verdict=verdict_of(fields["checks"]),
            tags=masked_tags(self.request.tags),
            **fields,
        )

    def publish(self, result: Result, loaded: Loaded | None) -> None:
        if self.store and loaded and self.request.promote:
            self.promotion = prepare_promotion(
                self.store, result, loaded, self.workspace, self.drift, self.request.reason
            )
        self._write_reports(result)
        if self.destinations.wants("errors"):
            self._write_errors(result, loaded)

    def promote(self, result: Result) -> None:
        """The last thing that a run does, so that one which cannot finish never becomes the baseline."""
        if self.store and self.promotion and not self.store.add_promotion(self.promotion, self.promoted_before):
            result.notes = result.notes[:-1]
            result.checks.append(
                held_back("another run became the baseline meanwhile", "Check again, against that one.")
            )
            self._write_reports(result)

    def _write_reports(self, result: Result) -> None:
        store = self.store
        if store:
            result.report, self.history = store.describe(report_of(result)), recent_history(store, result)
        renderings = Renderings([result], self.history)
        if store:
            store.save(result, renderings.compact_json, renderings["html"])
        self.destinations.write(renderings, self.name)

    def _write_errors(self, result: Result, loaded: Loaded | None) -> None:
        rows, paired = self.workspace.new_file(), bool(result.comparison and result.comparison.paired)
        with rows.open("wb") as file:
            if loaded and self.plan and result.scores:
                write_mistakes(loaded, self.plan.config, blames_for(result), paired, file)
        self.destinations.put("errors", rows, self.name)

    def gate(self, result: Result) -> None:
        """A direct caller reads the verdict from the Result."""
        self.promote(result)

    def unfinished(self, error: Exception) -> Result:
        """Stands for a run that crashed in a report on several, which must not look complete without it."""
        return self.metrics(
            None, [failed("run.finished", masked(f"tailcheck could not finish: {error}"))], sound=False
        )
