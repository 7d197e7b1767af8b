"""The causes of a block, and a few rows for each and for each failing class."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tailcheck.count.evidence import Evidence
from tailcheck.count.label_sets import BIT, MultiLabel
from tailcheck.count.labels import SIDES, with_groups_in_buckets
from tailcheck.count.pipeline import OpenRows
from tailcheck.count.vocabulary import UNLABELLED, Vocabulary
from tailcheck.explain.features import Feature, Survey, tidied
from tailcheck.explain.mistakes import as_text, with_own_columns
from tailcheck.explain.search import Found, Search
from tailcheck.metrics.cells import Mask
from tailcheck.rows.canonical import SHOWN
from tailcheck.rows.table import LINE, RAW
from tailcheck.schemas.result import Cause, Example, Result
from tailcheck.schemas.rule import rule_of
from tailcheck.sources.workspace import Workspace
from tailcheck.text.secrets import masked
from tailcheck.text.wording import clipped

EXAMPLES, MOST_CLASSES_WITH_EXAMPLES, LONGEST_TEXT = 3, 200, 200
BYTES_IN_MEMORY = 128 << 20
# What a model says of its own answer goes with its mistakes, and is no place to look.
_OUTPUTS = re.compile(
    r"(?i)(is_)?(confidence|prob(a|ability|abilities)?(_.*)?|score|logits?|pred.*|correct|wrong|loss|margin|entropy)"
)


class _Spool:
    """Frames to be read several times, on disk once they are many."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.parts, self.size = workspace, list[Any](), 0.0

    def add(self, frame: pl.DataFrame) -> None:
        self.size += frame.estimated_size()
        if self.size > BYTES_IN_MEMORY:
            frame.write_ipc_stream(path := self.workspace.new_file())
        self.parts.append(path if self.size > BYTES_IN_MEMORY else frame)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (part if isinstance(part, pl.DataFrame) else pl.read_ipc_stream(part) for part in self.parts)


@dataclass
class _Judge:
    """Says of each row what harm it did, and keeps the first few that harmed each class."""

    vocabulary: Vocabulary
    # The classes that get examples, and those that failed by their misses or by their false alarms.
    wanted: Mask
    missed: Mask
    alarmed: Mask
    compares: bool
    examples: dict[str, list[Example]] = field(default_factory=dict)

    def outcomes(self, batch: pl.DataFrame) -> pl.DataFrame:
        """`harm` is to the table as a whole. `own harm` is to the failing classes, and null for rows of others."""
        counter = MultiLabel(
            self.vocabulary, {side: side for side in SIDES if side in batch.columns and side != "baseline_label"}
        )
        members = counter.members(batch)
        rows, classes, flags = counter.memberships(members)
        label, prediction, before = (
            flags & BIT[side] > 0 for side in ("label", "prediction", "baseline_prediction")
        )
        wrong, was_wrong = label != prediction, (label != before) & self.compares
        codes, is_own = np.zeros(batch.height, np.int32), label & self.missed[classes]
        codes[rows[label]] = classes[label]
        codes[rows[is_own]] = classes[is_own]

        def anywhere(chosen: Mask) -> Any:
            found = np.zeros(batch.height, np.int8)
            found[rows[chosen]] = 1
            return found

        is_scored = np.ones(batch.height, bool)
        is_scored[members["label"][0][members["label"][1] == UNLABELLED]] = False
        is_blamed = wrong & ~was_wrong & is_scored[rows] & self.wanted[classes] & (label != self.alarmed[classes])
        self._keep_examples(batch, rows[is_blamed], classes[is_blamed])
        own = pl.Series(anywhere(wrong & is_own) - anywhere(was_wrong & is_own))
        found = {"class": codes, "harm": anywhere(wrong) - anywhere(was_wrong)}
        found["own harm"] = pl.select(pl.when(pl.Series(anywhere(is_own) > 0)).then(own)).to_series()
        batch = batch.with_columns(pl.Series(name, values) for name, values in found.items())
        return batch if is_scored.all() else batch.filter(is_scored)

    def _keep_examples(self, batch: pl.DataFrame, rows: Any, classes: Any) -> None:
        firsts = (
            pl.DataFrame({"row": rows, "class": classes}).group_by("class", maintain_order=True).head(EXAMPLES)
        )
        for code, example in zip(firsts["class"], examples_of(batch[firsts["row"]], self.vocabulary), strict=True):
            kept = self.examples.setdefault(self.vocabulary.classes[code], [])
            kept += [example][: EXAMPLES - len(kept)]
            self.wanted[code] = len(kept) < EXAMPLES


def examples_of(rows: pl.DataFrame, vocabulary: Vocabulary) -> list[Example]:
    sides = [side for side in ("label", "prediction", "baseline_prediction") if side in rows.columns]
    place = (
        pl.format("row {}", LINE)
        if LINE in rows.columns
        else pl.col("id")
        if "id" in rows.columns
        else pl.lit(None)
    )
    texts = rows.select(
        *(as_text(pl.col(side), rows.schema[side], vocabulary.names[side]).alias(side) for side in sides),
        place.cast(pl.String).alias("id"),
        pl.col(f"^{SHOWN}.*$"),
    )
    return [
        Example(
            shown={
                key.removeprefix(SHOWN): clipped(masked(row.pop(key) or ""), LONGEST_TEXT)
                for key in list(row)
                if key.startswith(SHOWN)
            },
            **{key: value and clipped(value, LONGEST_TEXT) for key, value in row.items()},
        )
        for row in texts.to_dicts()
    ]


def causes_and_examples(
    rows: OpenRows, evidence: Evidence, result: Result, workspace: Workspace
) -> dict[str, Any]:
    vocabulary, failures = (
        evidence.vocabulary,
        [check for check in result.with_status("fail") if check.judges_model],
    )
    pairing = (
        evidence.baseline.pairing if evidence.baseline and result.comparison and result.comparison.paired else None
    )
    missed, alarmed = (
        {check.class_ for check in failures if check.class_ and (rule_of(check).blames == "false alarms") == flag}
        for flag in (False, True)
    )
    named = list(dict.fromkeys(check.class_ for check in failures if check.class_)) or _weakest(result)
    masks = (
        vocabulary.mask(names) for names in (set(named[:MOST_CLASSES_WITH_EXAMPLES]), missed, alarmed - missed)
    )
    wanted, is_missed, is_alarmed = masks
    judge = _Judge(
        vocabulary,
        wanted,
        is_missed,
        is_alarmed,
        bool(pairing) and any(rule_of(check).compares for check in failures),
    )
    stream = with_own_columns(rows, pairing, "spare")
    shown = [name.removeprefix(SHOWN) for name in stream.schema if name.startswith(SHOWN)]
    surveys = {
        name: Survey(column, dtype, is_shown=column in shown)
        for name, dtype in stream.schema.items()
        if name.startswith(RAW) and not _OUTPUTS.fullmatch(column := name.removeprefix(RAW))
    }
    spool = _Spool(workspace)
    for batch in rows.engine.batches(stream):
        batch = judge.outcomes(with_groups_in_buckets(batch) if "group" in stream else batch)
        batch = batch.with_columns(tidied(batch[name]) for name in surveys)
        for name, survey in surveys.items():
            survey.add(batch[name], batch["harm"].to_numpy() > 0)
        if surveys:
            spool.add(batch)
        elif not wanted.any():
            break
    features, coded = [survey.feature() for survey in surveys.values()], _Spool(workspace)
    for batch in spool:
        bins = (feature.encode(batch[RAW + feature.column]).alias(str(at)) for at, feature in enumerate(features))
        coded.add(batch.with_columns(bins).drop(surveys))
    scopes = [sorted(missed)] * bool(missed) + [[]]
    if any(check.class_ is None for check in failures):
        scopes.reverse()
    searches = (_causes(features, coded, scope, vocabulary, is_paired=judge.compares) for scope in scopes)
    return {"causes": next(filter(None, searches), []), "examples": judge.examples}


def _weakest(result: Result) -> list[str]:
    if result.comparison:
        return [change.label for change in result.comparison.classes[:EXAMPLES] if change.recall_change < 0]
    return [entry.label for entry in sorted(result.classes, key=lambda entry: entry.f1 or 0) if entry.support][
        :EXAMPLES
    ]


def _causes(
    features: Sequence[Feature], coded: _Spool, classes: list[str], vocabulary: Vocabulary, *, is_paired: bool
) -> list[Cause]:
    def batches(*, whole: bool = False) -> Iterator[pl.DataFrame]:
        for batch in coded:
            batch = batch.drop_nulls("own harm").with_columns(harm="own harm") if classes else batch
            yield batch if whole else batch.select(pl.col(r"^(\d+|class|harm|group)$"))

    def described(found: Found) -> Cause:
        totals, examples = np.zeros(4, np.int64), list[Example]()
        for batch in batches(whole=True):
            inside, harmed = found.holds(batch), batch["harm"].to_numpy() > 0
            totals += [inside.sum(), (inside & harmed).sum(), batch.height, harmed.sum()]
            examples += examples_of(batch[np.flatnonzero(inside & harmed)[: EXAMPLES - len(examples)]], vocabulary)
        parts = sorted(
            (features[one.feature].column, features[one.feature].sql(one.first, one.last))
            for one in found.conditions
        )
        return Cause(
            columns=sorted({column for column, _ in parts}),
            where=" and ".join(sql for _, sql in parts),
            **dict(zip(("rows", "errors", "all_rows", "all_errors"), totals.tolist(), strict=True)),
            paired=is_paired,
            classes=classes,
            examples=examples,
        )

    return list(map(described, Search(features, batches, len(vocabulary.classes)).causes()))
