"""The `gate.*` checks: floors and ceilings on the whole table, on slices and on classes."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tailcheck.gate.case import Case, judge
from tailcheck.metrics.registry import Metric
from tailcheck.schemas.config import (
    CLASS_LIMITS,
    OVERALL_LIMITS,
    RARE_LIMITS,
    ClassFloors,
    Floors,
    RecallAt,
    SliceFloors,
)
from tailcheck.schemas.result import Check, ClassScore, Interval
from tailcheck.schemas.rule import SLACK, Rule, model_rule
from tailcheck.scoring.rare import eligible_classes
from tailcheck.scoring.scorecard import Scorecard, optional
from tailcheck.text.wording import clipped, listed, plural, shares_of, told_apart


def _rule(key: str, metric: Metric) -> Rule:
    gist = f"{metric.name} {'over its ceiling' if metric.has_ceiling else 'under its floor'}"
    return model_rule(f"gate.{key}", gist, metric.blames)


_RULES = {key: _rule(key, metric) for key, metric in (OVERALL_LIMITS | RARE_LIMITS).items()}
_RULES |= {f"class_{key}": _rule(f"class_{key}", metric) for key, metric in CLASS_LIMITS.items()}
_RULES["class_recall_at"] = model_rule("gate.class_recall_at", "recall under its floor")
_MORE_ROWS = "The interval spans the floor: more test rows would settle it."


@judge
def floors(case: Case) -> Iterator[Check]:
    gate = case.config.gate
    yield from _Floors(case.whole, gate, case).checks()
    for column, card in case.slices:
        for check in _Floors(card, gate.slices[column], case).checks() if column in gate.slices else ():
            yield check.replaced(slice=card.name, message=f"{clipped(card.name or '')}: {check.message}")


@judge
def classes_in_no_slice(case: Case) -> Iterator[Check]:
    """A floor on a class holds in the slices that have the class. In none at all, it must not pass."""
    tested = {entry.label for entry in case.whole.classes if entry.support} if case.config.gate.slices else set()
    for column, own in case.config.gate.slices.items():
        for spelling, limits in own.classes.items():
            if (name := case.evidence.vocabulary.name_of(spelling)) not in tested:
                message = f"{name}: no slice of {column} has any test rows of it."
                yield from (
                    _RULES[f"class_{key}"].failed(message, "Add test rows.", class_=name)
                    for key, limit in limits
                    if limit is not None
                )


def with_recall_floors(card: Scorecard, limits: Floors | None) -> list[ClassScore]:
    """The classes, each with the floor on recall that covers it."""
    if limits is None or (limits.rare_recall is None and not limits.classes):
        return card.classes
    own = {
        card.vocabulary.name_of(name): floors.recall
        for name, floors in limits.classes.items()
        if floors.recall is not None
    }
    covered = eligible_classes(card.vocabulary)[card.codes] & (card.rare | (not card.any_rare))
    found = [
        own.get(entry.label, limits.rare_recall if covered[at] else None) for at, entry in enumerate(card.classes)
    ]
    return [
        entry if floor is None else entry.replaced(recall_floor=floor)
        for entry, floor in zip(card.classes, found, strict=True)
    ]


@dataclass(frozen=True)
class _Floors:
    """One table of limits, on the whole table or on one slice."""

    card: Scorecard
    limits: Floors
    case: Case

    def checks(self) -> Iterator[Check]:
        for key, limit in self.limits.limits().items():
            yield from self._rare(key, limit) if key in RARE_LIMITS else [self._overall(key, limit)]
        positions = {name: at for at, name in enumerate(self.card.names)} if self.limits.classes else {}
        for name, own in self._own.items():
            yield from self._own_floors(positions[name], own) if name in positions else ()

    @cached_property
    def _own(self) -> dict[str, ClassFloors]:
        return {self.card.vocabulary.name_of(name): own for name, own in self.limits.classes.items()}

    @property
    def _is_small(self) -> bool:
        return isinstance(self.limits, SliceFloors) and self.card.counts.row_count < self.limits.min_rows

    def _met(
        self, key: str, metric: Metric, message: str, limit: float, *, binding: bool = True, **details: Any
    ) -> Check:
        binding = binding and limit != metric.worst and not self._is_small
        return _RULES[key].passed(message, threshold=limit, binding=binding, **details)

    def _missed(
        self,
        key: str,
        message: str,
        remedy: str,
        limit: float,
        interval: Interval | None,
        *,
        too_few: str = "",
        **details: Any,
    ) -> Check:
        """Too few rows excuse only what more rows could overturn."""
        if self._is_small:
            too_few = f"With {plural(self.card.counts.row_count, 'row')}, this slice is too small to block."
        if too_few and not (interval and interval[1] < limit):
            return _RULES[key].warned(message, f"{remedy} {too_few}", threshold=limit, binding=False, **details)
        return _RULES[key].failed(message, remedy, threshold=limit, **details)

    def _overall(self, key: str, limit: float) -> Check:
        card, metric = self.card, OVERALL_LIMITS[key]
        value = card.scores.flat().get(metric.key) if card.has_weight else None
        if value is None or (metric.average and not card.scored.any()):
            # A slice's floors cover the classes in it, so one of excluded classes alone escapes them.
            excuse = "This slice has only excluded classes." if card.name and not card.scored.any() else ""
            return self._missed(
                key,
                f"{metric.name} is undefined: no class has the rows to score it.",
                "Add test rows.",
                limit,
                None,
                too_few=excuse,
            )
        shown, limit_shown = told_apart(value, limit)
        if _meets(metric, value, limit):
            return self._met(key, metric, f"{metric.name} {shown} meets {limit_shown}.", limit, observed=value)
        interval, fact = card.intervals.get(key), {"accuracy": "right", "max_abstain": "abstained"}.get(key)
        rows = (f"{card.counts.count_of(fact):,} of " if fact else "") + plural(card.counts.row_count, "row")
        message = f"{metric.name} {shown} is {_side(metric)} {limit_shown} ({rows}{self._uncertainty(interval)})."
        weakest = heapq.nsmallest(
            3, (c for c in card.classes if c.f1 is not None and not c.excluded), key=lambda c: c.f1 or 0
        )
        named = [f"{clipped(c.label)} ({c.f1:.2f} on {plural(c.support, 'row')})" for c in weakest]
        remedy = f"The weakest classes by F1 are {listed(named)}."
        if metric.has_ceiling:
            remedy = "See why the model gave no known class." if fact else "Recalibrate or retrain the model."
        return self._missed(
            key,
            message,
            f"{remedy} {_MORE_ROWS}" if _spans(interval, limit) else remedy,
            limit,
            interval,
            observed=value,
        )

    def _rare(self, key: str, floor: float) -> list[Check]:
        card, metric, least = self.card, RARE_LIMITS[key], self.case.config.rare.min_support
        checks, judged, binding = [], [], False
        for at in np.flatnonzero(eligible_classes(card.vocabulary)[card.codes]).tolist():
            entry, is_covered = card.classes[at], card.rare[at] or not card.any_rare
            if getattr(self._own.get(entry.label), metric.key, None) is not None or self._escapes(entry, metric):
                continue
            value, binding = getattr(entry, metric.key), binding or entry.support >= least
            judged += [value] if is_covered else []
            if _meets(metric, value, floor):
                continue
            check = self._class_missed(
                key,
                metric,
                at,
                floor,
                f"It has under rare.min_support = {least} test rows." if entry.support < least else "",
            )
            if not is_covered and _meets(metric, value, floor / 2):
                check = check.replaced(
                    status="warn", remedy=f"{check.remedy} It is not rare, so it fails only under half the floor."
                )
            checks.append(
                check
                if card.any_rare
                else check.replaced(remedy=f"{check.remedy} No class is rare, so the floor covers every class.")
            )
        if any(check.status == "fail" for check in checks) or not all(
            _meets(metric, value, floor) for value in judged
        ):
            return [
                check.replaced(binding=binding and not self._is_small)
                for check in sorted(checks, key=lambda check: check.observed or 0)
            ]
        who = (
            plural(len(judged), "rare class")
            if card.any_rare
            else f"all {plural(len(judged), 'class')} (none is rare)"
        )
        message = f"{metric.name} meets {floor:.3f} in {who}."
        return [
            self._met(key, metric, message, floor, binding=binding, observed=min(judged, default=None)),
            *checks,
        ]

    def _escapes(self, entry: ClassScore, metric: Metric | None) -> bool:
        """A class that is only predicted in a slice has nothing there to find."""
        return bool(self.card.name) and not entry.support and (metric is None or metric.blames != "false alarms")

    def _own_floors(self, at: int, own: ClassFloors) -> Iterator[Check]:
        entry = self.card.classes[at]
        for key, limit in own:
            if limit is None or self._escapes(entry, CLASS_LIMITS.get(key)):
                continue
            if isinstance(limit, RecallAt):
                yield self._recall_at(at, limit)
            elif _meets(metric := CLASS_LIMITS[key], value := getattr(entry, metric.key), limit):
                message = f"{clipped(entry.label)}: {metric.name} {value:.3f} meets {limit:.3f}."
                yield self._met(f"class_{key}", metric, message, limit, class_=entry.label, observed=value)
            else:
                yield self._class_missed(f"class_{key}", metric, at, limit)

    def _recall_at(self, at: int, point: RecallAt) -> Check:
        entry, curves, recall = self.card.classes[at], self.card.totals.curves, CLASS_LIMITS["recall"]
        curve = curves[at] if curves else None
        recalls = curve.recalls_within(point.fpr, point.precision) if curve else np.array([np.nan])
        value, where = optional(recalls.max(keepdims=True))[0], str(point)
        if value and curve and curve.odds is not None:
            odds, score = float(curve.odds[recalls.argmax()]), self.case.config.columns.score
            threshold = (
                math.sinh(math.log(odds)) if score and score.margin and 0 < odds < math.inf else 1 - 1 / (1 + odds)
            )
            where += f" (a threshold of {threshold:.6g})"
        shown, floor = told_apart(value, point.min) if value is not None else ("undefined", f"{point.min:.3f}")
        message = f"{clipped(entry.label)}: recall at {where} is {shown}, against a floor of {floor} ({plural(entry.support, 'row')})."
        details: dict[str, Any] = {"class_": entry.label, "observed": value}
        if _meets(recall, value, point.min):
            return self._met("class_recall_at", recall, message, point.min, **details)
        return self._missed(
            "class_recall_at",
            message,
            "No threshold on these scores reaches it. Retrain.",
            point.min,
            None,
            **details,
        )

    def _class_missed(self, key: str, metric: Metric, at: int, limit: float, too_few: str = "") -> Check:
        entry = self.card.classes[at]
        value, interval = getattr(entry, metric.key), getattr(entry, f"{metric.key}_interval", None)
        name, is_alarms = f"{clipped(entry.label)}: {metric.name}", metric.blames == "false alarms"
        if value is None:
            cause, remedy = _why_undefined(entry, metric)
            message = f"{name} is undefined, because {cause}; the floor is {limit:.3f}."
        else:
            rows = (
                plural(entry.predicted, "prediction") if is_alarms and interval else plural(entry.support, "row")
            )
            rows = plural(entry.predicted - entry.hits, "false alarm") if metric.has_ceiling else rows
            shown, limit_shown = told_apart(value, limit)
            message = f"{name} {shown} is {_side(metric)} {limit_shown} ({f'{entry.hits:,} of ' if interval else ''}{rows}{self._uncertainty(interval)})."
            partners = (self.card.false_alarms_were if is_alarms else self.card.misses_went_to).get(at, [])
            remedy = f"Its {'false alarms were' if is_alarms else 'misses went to'} {shares_of(partners, (entry.predicted if is_alarms else entry.support) - entry.hits)}."
            remedy = remedy if partners and not self.case.evidence.multi_label else "See its rows with --errors."
            # Of a class that is never found, that would read as "probably noise".
            remedy += f" {_MORE_ROWS}" if _spans(interval, limit) and (entry.hits or entry.support < 5) else ""
        return self._missed(
            key, message, remedy, limit, interval, too_few=too_few, class_=entry.label, observed=value
        )

    def _uncertainty(self, interval: Interval | None) -> str:
        weighted = ", weighted" if self.case.config.columns.weight else ""
        return f"{weighted}, 95% interval {interval[0]:.2f} to {interval[1]:.2f}" if interval else weighted


def _why_undefined(entry: ClassScore, metric: Metric) -> tuple[str, str]:
    if metric.has_ceiling:
        return "no test row has another label", "Add test rows of other classes."
    if metric.blames == "false alarms" and not entry.predicted:
        return "it is never predicted", "Retrain with more of it."
    if not entry.support:
        way_out = "remove its floor from [gate.classes]" if entry.excluded else "exclude the class"
        return "it has no test rows", f"Add test rows, or {way_out}."
    if entry.recall is not None and metric.needs:
        return "no test row has another label", "Add test rows of other classes."
    return "its rows weigh zero", "Give them weight."


def _meets(metric: Metric, value: float | None, limit: float) -> bool:
    return value is not None and (limit - value if metric.has_ceiling else value - limit) >= -SLACK


def _side(metric: Metric) -> str:
    return "above" if metric.has_ceiling else "below"


def _spans(interval: Interval | None, floor: float) -> bool:
    return interval is not None and interval[0] <= floor <= interval[1]
