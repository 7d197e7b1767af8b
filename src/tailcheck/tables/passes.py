"""The passes over the rows, and the point at which spellings become classes."""

import numpy as np
import polars as pl

from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import InputError
from tailcheck.tables.baseline import BASELINE_COLUMNS, BaselineError, Recorded, Snapshot
from tailcheck.tables.canonical import texts
from tailcheck.tables.coded import Coded, encode
from tailcheck.tables.counting import SIDES, SingleLabel, slice_columns
from tailcheck.tables.counting_probabilities import WithProbabilities
from tailcheck.tables.counting_sets import MultiLabel, count_spellings
from tailcheck.tables.engine import Count, Engine, Transform
from tailcheck.tables.ids import join, only_ids
from tailcheck.tables.loaded import Origin, Pairing
from tailcheck.tables.sides import Side, for_pairing, refuse_mixed_kinds
from tailcheck.tables.vocabulary import Spellings, Vocabulary

_EXTREMES = pl.Schema({"column": pl.String(), "low": pl.Float64(), "high": pl.Float64(), "missing": pl.Int64()})


class Passes:
    vocabulary: Vocabulary

    def __init__(
        self,
        engine: Engine,
        config: Config,
        test: Side,
        train: Side | None,
        baseline: Side | None,
        stored: Recorded | Snapshot | None,
    ) -> None:
        self.engine, self.config, self.stored = engine, config, stored
        self.test, self.train, self.baseline = test, train, baseline
        self.sides = [side for side in (test, train, baseline) if side]
        self.multi_label = test.table.is_multi_label
        self._faulty_indicators: dict[str, int] = {}
        self.set_sizes: dict[str, tuple[int, int]] = {}
        refuse_mixed_kinds(test, train, baseline, stored)
        if train:
            train.table = engine.map(
                train.table,
                lambda batch: batch.drop(
                    "prediction", "weight", "probabilities", "day", *slice_columns(batch.columns), strict=False
                ),
            )
        if baseline:
            # Probabilities stay only to be checked, where the predictions come from them.
            unused = ["probabilities"] * ("prediction" in baseline.dataset) + ["weight"] * (
                "weight" not in test.table
            )
            baseline.table = engine.map(baseline.table, lambda batch: batch.drop(unused, strict=False))

    def count(self, *, pairs_by_id: bool, compares_ids: bool) -> None:
        # Sets and probabilities cannot be counted by spelling, so they cost a first pass for the vocabulary.
        early = self.multi_label or "probabilities" in self.test.table
        if early:
            self._decide_vocabulary({k: v for side in self.sides for k, v in self._first_pass(side).items()})
        for side in self.sides:
            keep = only_ids if compares_ids and side.name != "baseline" else None
            with side.blame():
                self._count(side, for_pairing(side.name, "id") if pairs_by_id and side.name != "train" else keep)
        if not early:
            self._decide_vocabulary({k: v for side in self.sides for k, v in _spellings_in_cells(side).items()})

    def coded(self, side: Side) -> Coded:
        return encode(side.counts, self.vocabulary, {} if self.multi_label else side.columns)

    def pairs(self, pairing: Pairing) -> Coded:
        assert self.baseline
        sides = self.test, self.baseline
        if pairing == "position":
            for side in sides:
                side.keyed = self.engine.read(
                    self.engine.numbered(side.table), keep=for_pairing(side.name, "row")
                )[1]
        columns = dict(zip(SIDES, SIDES, strict=True))
        count = MultiLabel(self.vocabulary, columns) if self.multi_label else SingleLabel()
        counts = self.engine.read(join(self.engine, self.test.keyed, self.baseline.keyed), count)[0]
        return encode(counts, self.vocabulary, {} if self.multi_label else columns)

    def extremes(self) -> pl.DataFrame:
        frames = [pl.DataFrame(schema=_EXTREMES)]
        for side in self.sides:
            found = side.counts.frames.get("extremes", frames[0])
            frames.append(found.with_columns(column=_prefix(side) + pl.col("column")))
        indicators = self._faulty_indicators
        frames.append(pl.DataFrame({"column": list(indicators), "missing": list(indicators.values())}))
        return pl.concat(frames, how="diagonal_relaxed").cast(_EXTREMES)

    def origins(self) -> dict[str, Origin]:
        found: dict[str, Origin] = {}
        for side in self.sides:
            scores = next((role for role in ("probabilities", "score") if role in side.dataset), "prediction")
            roles = {name: role if role in side.dataset else scores for role, name in side.columns.items()}
            roles |= {_prefix(side) + name: name for name in ("n", "weight")}
            roles |= {_prefix(side) + name: scores for name in ("probabilities", "sum") if scores != "prediction"}
            part = "train" if side is self.train else "test"
            found |= {
                name: Origin(side.dataset.owner(role), role, part)
                for name, role in roles.items()
                if role in side.dataset
            }
        return found

    def _count(self, side: Side, keep: Transform | None) -> None:
        if self.multi_label and side is not self.train and "id" not in side.table:
            side.table = self.engine.numbered(side.table)
        if side is self.train:
            side.counts, side.keyed = self.engine.read(side.table, self._counter(side), keep)
        else:
            side.counts, side.keyed = side.dataset.read(self.engine, side.table, self._counter(side), keep)
        counted = side.counts.frames.get("rows", side.counts["cells"])
        if not counted.height:
            raise InputError(
                "table.rows",
                f"{side.table.name} has no {'training ' * (side is self.train)}rows.",
                "Check the export.",
            )
        if not self.multi_label:
            side.dataset.refuse_if_counted_elsewhere(counted)

    def _counter(self, side: Side) -> Count:
        if self.multi_label:
            return MultiLabel(self.vocabulary, side.columns)
        if side is not self.test or "probabilities" not in side.table:
            return SingleLabel()
        main = side.dataset.main
        narrow = main.types("probabilities") | main.types("score") == {pl.Float32()}
        return WithProbabilities(
            self.vocabulary, main.probability_classes, float(np.finfo("f4" if narrow else "f8").eps)
        )

    def _first_pass(self, side: Side) -> dict[str, Spellings]:
        with side.blame():
            found = self.engine.read(side.table.needing(*side.columns), count_spellings)[0]
        for role, name in side.columns.items():
            if f"{role} indicators" in found.frames:
                self._faulty_indicators[name] = found[f"{role} indicators"].item()
            if f"{role} sizes" in found.frames:
                self.set_sizes[name] = found[f"{role} sizes"].fill_null(0).row(0)
        return {name: dict(found[role].rows()) for role, name in side.columns.items()}

    def _decide_vocabulary(self, spellings: dict[str, Spellings]) -> None:
        if isinstance(self.stored, Recorded):
            spellings |= self.stored.spellings()
        if "probabilities" in self.test.table:
            spellings["probabilities"] = dict.fromkeys(self.test.dataset.main.probability_classes, 0)
        self.vocabulary = Vocabulary(spellings, self.config, self.stored.label_map if self.stored else {})
        if isinstance(self.stored, Recorded) and self.multi_label:
            names = {name: self.vocabulary.names[column] for name, column in BASELINE_COLUMNS.items()}
            renames = names["label"] | names["prediction"]
            if len(set(renames.values())) < len(renames):
                message = (
                    f"{self.stored.name} holds multi-label counts, whose classes cannot be merged afterwards."
                )
                raise BaselineError(
                    "baseline.present", message, "Use its table, or a promoted run, as the baseline."
                )


def _prefix(side: Side) -> str:
    return "" if side.name == "test" else f"{side.name}_"


def _spellings_in_cells(side: Side) -> dict[str, Spellings]:
    found = {}
    for role, name in side.columns.items():
        counts = side.counts["cells"].filter(pl.col("n").ne_missing(0)).group_by(role).agg(pl.sum("n"))
        found[name] = dict(zip(texts(counts[role]).to_list(), counts["n"].to_list(), strict=True))
    return found
