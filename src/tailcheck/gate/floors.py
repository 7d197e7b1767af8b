"""The `gate.*` checks: floors and ceilings on the whole table, on slices and on classes."""

from collections.abc import Iterator

import numpy as np

from tailcheck.gate.outcomes import SLACK, failed, passed
from tailcheck.gate.rare import eligible_classes
from tailcheck.gate.scope import RANKING, Scope
from tailcheck.schemas.config import ClassFloors, Config, Floors, RecallAt, SliceFloors
from tailcheck.schemas.result import Check, ClassScore, Interval
from tailcheck.schemas.wording import clipped, listed, plural, score_name, told_apart

_MORE_ROWS = "The interval spans the floor: more test rows would settle it."


def check_floors(scope: Scope, floors: Floors, config: Config) -> list[Check]:
    judge = _Judge(scope, floors, config)
    checks: list[Check] = []
    for key, limit in floors.limits().items():
        checks += (
            judge.rare(key.removeprefix("rare_"), limit)
            if key.startswith("rare_")
            else [judge.overall(key, limit)]
        )
    checks += judge.own_floors()
    too_small = isinstance(floors, SliceFloors) and scope.counts.row_count < floors.min_rows
    for check in checks:
        check.slice = scope.name
        check.message = f"{clipped(scope.name)}: {check.message}" if scope.name else check.message
        if too_small:
            check.binding = False
            if check.status == "fail" and not judge.is_conclusive(check):
                check.status, check.remedy = (
                    "warn",
                    f"With {plural(scope.counts.row_count, 'row')}, this slice is too small to block.",
                )
    return checks


class _Judge:
    def __init__(self, scope: Scope, floors: Floors, config: Config) -> None:
        self.scope, self.config = scope, config
        self.own = {scope.vocabulary.name_of(name): own for name, own in floors.classes.items()}
        self.weighted = config.columns.weight is not None

    def is_conclusive(self, check: Check) -> bool:
        """Whether even the top of the score's interval is under the floor, so that more rows would not help."""
        score = check.id.removeprefix("gate.")
        if check.class_ is None:
            interval = self.scope.intervals.get(score)
        else:
            entry = self.scope.classes[self.scope.names.index(check.class_)]
            interval = getattr(entry, f"{score.partition('_')[2]}_interval", None)
        return interval is not None and check.threshold is not None and interval[1] < check.threshold

    def overall(self, key: str, limit: float) -> Check:
        scope, is_ceiling = self.scope, key.startswith("max_")
        name = "the share of abstentions" if key == "max_abstain" else score_name(key.removeprefix("max_"))
        value = scope.scores.flat().get(key.removeprefix("max_")) if scope.has_weight else None
        if value is None or not (scope.scored.any() or key == "accuracy" or is_ceiling):
            message = f"{name} is undefined: no class has the rows to score it."
            # A slice's floors cover the classes in it, so one of excluded classes alone escapes them.
            binding = scope.name is None or bool(scope.scored.any())
            return failed(
                f"gate.{key}", message, "Add test rows.", threshold=limit, fatal=binding, binding=binding
            )
        shown, limit_shown = told_apart(value, limit)
        if (limit - value if is_ceiling else value - limit) >= -SLACK:
            return passed(f"gate.{key}", f"{name} {shown} meets {limit_shown}.", observed=value, threshold=limit)
        interval, rows = scope.intervals.get(key), scope.counts.row_count
        fact = {"accuracy": "right", "max_abstain": "abstained"}.get(key)
        counted = f"{scope.counts.rows.filter(fact)['n'].sum():,} of " if fact else ""
        message = f"{name} {shown} is {'above' if is_ceiling else 'below'} {limit_shown} ({counted}{plural(rows, 'row')}{self._doubt(interval)})."
        weakest = sorted(
            (c for c in scope.classes if c.f1 is not None and not c.excluded), key=lambda c: c.f1 or 0
        )[:3]
        named = [f"{clipped(c.label)} ({c.f1:.2f} on {plural(c.support, 'row')})" for c in weakest]
        remedy = f"The weakest classes by F1 are {listed(named)}."
        if is_ceiling:
            remedy = "See why the model gave no known class." if fact else "Recalibrate or retrain the model."
        return failed(
            f"gate.{key}",
            message,
            f"{remedy} {_MORE_ROWS}" if _spans(interval, limit) else remedy,
            observed=value,
            threshold=limit,
        )

    def rare(self, score: str, floor: float) -> list[Check]:
        scope, key = self.scope, f"gate.rare_{score}"
        eligible = eligible_classes(scope.vocabulary)[scope.codes]
        if scope.name and score != "precision":
            # A class that is only predicted in a slice has nothing there to recall.
            eligible &= scope.rows.support > 0
        covered = scope.rare if scope.any_rare else eligible
        checks, judged, binding = [], [], False
        for at in np.flatnonzero(eligible).tolist():
            entry, value = scope.classes[at], getattr(scope.classes[at], score)
            if getattr(self.own.get(entry.label), score, None) is not None:
                continue
            enough = entry.support >= self.config.rare.min_support
            binding |= enough
            if covered[at]:
                judged.append(value)
                entry.recall_floor = floor if score == "recall" else entry.recall_floor
            if not _meets(value, floor):
                checks.append(self._under(key, at, score, floor))
                if not enough and not self.is_conclusive(checks[-1]):
                    _soften(
                        checks[-1], f"It has under rare.min_support = {self.config.rare.min_support} test rows."
                    )
                elif not covered[at] and _meets(value, floor / 2):
                    _soften(checks[-1], "It is not rare, so it fails only under half the floor.")
        for check in checks:
            check.binding = binding
            check.remedy += "" if scope.any_rare else " No class is rare, so the floor covers every class."
        if any(check.status == "fail" for check in checks) or not all(_meets(value, floor) for value in judged):
            return sorted(checks, key=lambda check: check.observed or 0)
        who = (
            plural(len(judged), "rare class")
            if scope.any_rare
            else f"all {plural(len(judged), 'class')} (none is rare)"
        )
        message = f"{score_name(score)} meets {floor:.3f} in {who}."
        return [
            passed(key, message, observed=min(judged, default=None), threshold=floor, binding=binding),
            *checks,
        ]

    def own_floors(self) -> Iterator[Check]:
        positions = {name: at for at, name in enumerate(self.scope.names)} if self.own else {}
        for name, floors in self.own.items():
            if name in positions:
                yield from self._own(positions[name], floors)

    def _own(self, at: int, floors: ClassFloors) -> Iterator[Check]:
        entry = self.scope.classes[at]
        for score, floor in floors:
            if floor is None or (self.scope.name and score != "precision" and not entry.support):
                continue
            if isinstance(floor, RecallAt):
                yield self._recall_at(at, floor)
            elif _meets(value := getattr(entry, score), floor):
                message = f"{clipped(entry.label)}: {score_name(score)} {value:.3f} meets {floor:.3f}."
                yield passed(f"gate.class_{score}", message, class_=entry.label, observed=value, threshold=floor)
            else:
                yield self._under(f"gate.class_{score}", at, score, floor)
        entry.recall_floor = entry.recall_floor if floors.recall is None else floors.recall

    def _recall_at(self, at: int, point: RecallAt) -> Check:
        entry, curve = self.scope.classes[at], self.scope.curves.get(at)
        if point.fpr is not None:
            value, where = (
                curve.recall_at_fpr(point.fpr) if curve else None,
                f"a false-positive rate of {point.fpr:g}",
            )
        else:
            value, where = (
                curve.recall_at_precision(point.precision or 0) if curve else None,
                f"a precision of {point.precision:g}",
            )
        shown, floor = told_apart(value, point.min) if value is not None else ("undefined", f"{point.min:.3f}")
        message = f"{clipped(entry.label)}: recall at {where} is {shown}, against a floor of {floor} ({plural(entry.support, 'row')})."
        check = failed(
            "gate.class_recall_at",
            message,
            "No threshold on these scores reaches it. Retrain.",
            class_=entry.label,
            observed=value,
            threshold=point.min,
        )
        return check.model_copy(update={"status": "pass", "remedy": ""}) if _meets(value, point.min) else check

    def _under(self, key: str, at: int, score: str, floor: float) -> Check:
        entry: ClassScore = self.scope.classes[at]
        value, name = getattr(entry, score), f"{clipped(entry.label)}: {score_name(score)}"
        if value is None:
            cause, remedy = _why_undefined(entry, score)
            return failed(
                key,
                f"{name} is undefined, because {cause}; the floor is {floor:.3f}.",
                remedy,
                class_=entry.label,
                threshold=floor,
            )
        interval, (shown, floor_shown) = getattr(entry, f"{score}_interval", None), told_apart(value, floor)
        counts = f"{entry.hits:,} of {plural(entry.predicted, 'prediction') if score == 'precision' else plural(entry.support, 'row')}"
        counts = counts if interval else plural(entry.support, "row")
        partners = listed(
            [f"{clipped(other)} ({n:,})" for other, n in self.scope.commonest(at, misses=score != "precision")]
        )
        remedy = (
            f"Its false alarms were {partners}." if score == "precision" else f"Its misses went to {partners}."
        )
        remedy = remedy if partners else "See its rows with --errors."
        message = f"{name} {shown} is below {floor_shown} ({counts}{self._doubt(interval)})."
        return failed(
            key,
            message,
            # Of a class that is never found, that would read as "probably noise".
            f"{remedy} {_MORE_ROWS}" if _spans(interval, floor) and (entry.hits or entry.support < 5) else remedy,
            class_=entry.label,
            observed=value,
            threshold=floor,
        )

    def _doubt(self, interval: Interval | None) -> str:
        return ", weighted" * self.weighted + (
            f", 95% interval {interval[0]:.2f} to {interval[1]:.2f}" if interval else ""
        )


def _why_undefined(entry: ClassScore, score: str) -> tuple[str, str]:
    if score == "precision" and not entry.predicted:
        return "it is never predicted", "Retrain with more of it."
    if not entry.support:
        way_out = "remove its floor from [gate.classes]" if entry.excluded else "exclude the class"
        return "it has no test rows", f"Add test rows, or {way_out}."
    if score in RANKING and entry.recall is not None:
        return "no test row has another label", "Add test rows of other classes."
    return "its rows weigh zero", "Give them weight."


def _meets(value: float | None, floor: float) -> bool:
    return value is not None and value >= floor - SLACK


def _spans(interval: Interval | None, floor: float) -> bool:
    return interval is not None and interval[0] <= floor <= interval[1]


def _soften(check: Check, reason: str) -> None:
    check.status, check.remedy = "warn", f"{check.remedy} {reason}"
