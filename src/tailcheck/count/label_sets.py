"""Count a batch of multi-label rows into the same cells as single labels have."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.count.counts import Counts, slice_keys
from tailcheck.count.labels import BUCKETS, SIDES, buckets_of, cells_of, numbers_in, weighed
from tailcheck.count.parts import CellCounts, Extremes, Span, span_of
from tailcheck.count.vocabulary import PREDICTED, UNLABELLED, Vocabulary
from tailcheck.engine.tally import Tally, tallied
from tailcheck.metrics.cells import NO_CLASS, Ints, Mask
from tailcheck.sources.spelling import texts

BIT = {side: 1 << place for place, side in enumerate(SIDES)}


def count_spellings(table: str, batch: pl.DataFrame) -> Counts:
    """The first pass: how often each spelling occurs in the label and prediction columns."""
    frames, spans = [], {}
    for side in sorted({"label", "prediction"} & set(batch.columns)):
        values = batch[side]
        if isinstance(values.dtype, pl.Struct):
            flags = values.struct.unnest()
            counts = pl.DataFrame({"spelling": flags.columns, "n": flags.sum().row(0)})
            spans[side] = Span(missing=flags.select(pl.any_horizontal(pl.all().is_null()).sum()).item())
        else:
            members = values.explode(empty_as_null=False) if values.dtype == pl.List else values
            members = members.cast(pl.Categorical) if members.dtype == pl.String else members
            counts = tallied(members.to_frame("spelling"), ["spelling"])
            counts = counts.with_columns(texts(counts["spelling"]).alias("spelling"))
            if values.dtype == pl.List:
                spans[f"{side} sizes"] = span_of(values.list.len().drop_nulls().cast(pl.Float64).to_numpy())
                # Splitting an empty cell gives one empty member; the cell is the empty set.
                counts = counts.filter(pl.col("spelling").str.strip_chars().ne_missing(""))
        frames.append(counts.cast({"spelling": pl.String, "n": pl.Int64}).with_columns(column=pl.lit(side)))
    return Counts(CellCounts(pl.concat(frames), ("column", "spelling"), table), extremes=Extremes(spans))


@dataclass(frozen=True)
class MultiLabel:
    """`columns` says under which name the vocabulary knows each of the batch's columns."""

    vocabulary: Vocabulary
    columns: Mapping[str, str]
    table: str = ""

    def __call__(self, batch: pl.DataFrame) -> Counts:
        members = self.members(batch)
        left_out = {side: _rows_with(*members[side], UNLABELLED, batch.height) for side in members}
        rows, classes, flags = self.memberships(members)
        groups = self._groups(batch, left_out)
        keys = [name for name in groups.columns if name not in ("weight", "baseline_weight", "id")]
        sides = [pl.when(pl.col("flags") & BIT[s] > 0).then("class").otherwise(NO_CLASS).alias(s) for s in members]
        cells = groups[rows].with_columns(pl.Series("class", classes, pl.Int32), pl.Series("flags", flags))
        counted = cells_of(cells.with_columns(sides), [*keys, *members], self.table)
        facts = self._row_facts(batch, members, rows, classes, flags) if "prediction" in members else []
        row_keys = [key for key in keys if key != "bucket"] + [fact.name for fact in facts]
        return Counts(
            counted, Tally(weighed(groups.with_columns(facts), row_keys), tuple(row_keys)), **numbers_in(batch)
        )

    def members(self, batch: pl.DataFrame) -> dict[str, tuple[Ints, Ints]]:
        """For each side, the row and the class number of every member of every set."""
        return {side: self._members(side, batch[side]) for side in self.columns}

    def _members(self, side: str, values: pl.Series) -> tuple[Ints, Ints]:
        column = self.columns[side]
        if isinstance(values.dtype, pl.Struct):
            flags = values.struct.unnest().fill_null(False)
            having = [np.flatnonzero(flag.to_numpy()) for flag in flags]
            return np.concatenate(having), np.repeat(
                self.vocabulary.encode(column, pl.Series(flags.columns)), list(map(len, having))
            )
        rows = np.arange(len(values))
        if values.dtype != pl.List:
            return rows, self.vocabulary.encode(column, values)
        rows = np.repeat(rows, values.list.len().fill_null(1).to_numpy())
        members = values.explode(empty_as_null=False)
        codes = self.vocabulary.encode(column, members)
        if column in PREDICTED and len(nothing := np.flatnonzero(codes == NO_CLASS)):
            blank = nothing[members[nothing].str.strip_chars().eq_missing("").to_numpy()]
            return np.delete(rows, blank), np.delete(codes, blank)
        return rows, codes

    def memberships(self, members: dict[str, tuple[Ints, Ints]]) -> tuple[Ints, Ints, np.ndarray]:
        """Each distinct pair of a row and a class, with a bit for each side that holds it."""
        bits = len(self.vocabulary.classes).bit_length()
        packed = [((rows << bits | codes) << 4 | BIT[side])[codes >= 0] for side, (rows, codes) in members.items()]
        # Narrow numbers sort three times as fast.
        is_narrow = max(side.max(initial=0) for side in packed) < 2**31
        ordered: Ints = np.concatenate(packed, dtype=np.int32 if is_narrow else np.int64)
        ordered.sort()
        pairs, is_first = ordered >> 4, np.ones(len(ordered), bool)
        np.not_equal(pairs[1:], pairs[:-1], out=is_first[1:])
        starts = np.flatnonzero(is_first)
        flags = np.bitwise_or.reduceat(ordered.astype(np.uint8) & 15, starts)
        distinct = pairs.take(starts).astype(np.int64)
        return distinct >> bits, distinct & ((1 << bits) - 1), flags

    def _groups(self, batch: pl.DataFrame, left_out: dict[str, Mask]) -> pl.DataFrame:
        """For each row, what it is counted under apart from its classes."""
        kept = [
            pl.col(name)
            for name in (*slice_keys(batch.columns), "weight", "baseline_weight", "day", "group")
            if name in batch.columns
        ]
        groups = batch.with_columns(unlabelled=left_out["label"])
        if "prediction" in self.columns and "group" not in batch.columns:
            groups = groups.with_columns(buckets_of(batch["id" if "id" in batch.columns else "row"], BUCKETS))
            kept.append(pl.col("bucket"))
        if "baseline_label" in self.columns:
            groups = groups.with_columns(baseline_unlabelled=left_out["baseline_label"])
            kept += [pl.col("id"), pl.col("side"), pl.col("baseline_unlabelled")]
        return groups.select(*kept, "unlabelled")

    def _row_facts(
        self,
        batch: pl.DataFrame,
        members: dict[str, tuple[Ints, Ints]],
        rows: Ints,
        classes: Ints,
        flags: np.ndarray,
    ) -> list[pl.Series]:
        def sizes(chosen: Mask) -> Ints:
            return np.bincount(rows, chosen, batch.height).astype(np.int64)

        has = {side: flags & bit > 0 for side, bit in BIT.items() if side in self.columns}
        scored = ~self.vocabulary.excluded[classes]
        abstained = {side: _rows_with(*members[side], NO_CLASS, batch.height) for side in PREDICTED if side in has}
        facts = {
            side.replace("prediction", "right"): (sizes(has["label"] != has[side]) == 0) & ~abstained[side]
            for side in abstained
        }
        if "baseline_label" in has:
            gone = self.vocabulary.gone[classes]
            facts["retired"] = (sizes(has["baseline_label"] & gone) > 0) & (
                sizes(has["baseline_label"] & ~gone) == 0
            )
            facts["relabelled"] = sizes((has["label"] != has["baseline_label"]) & scored) > 0
        else:
            sets = {
                "hits": has["label"] & has["prediction"],
                "support": has["label"],
                "predicted": has["prediction"],
            }
            facts |= {
                "abstained": abstained["prediction"],
                **{name: sizes(chosen & scored) for name, chosen in sets.items()},
            }
        return pl.DataFrame(facts).get_columns()


def _rows_with(rows: Ints, codes: Ints, code: int, height: int) -> Mask:
    found = np.zeros(height, dtype=bool)
    found[rows[codes == code]] = True
    return found
