"""The one way from Tables to Evidence: survey, count, classify, and pair."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeVar, cast

import numpy as np
import polars as pl

from tailcheck.count.account import confirm_usable, digest_of_rows, facts_of, left_out
from tailcheck.count.classify import classified, from_the_record, spellings_in
from tailcheck.count.counts import Counts, slice_keys
from tailcheck.count.evidence import BaselineEvidence, Evidence
from tailcheck.count.in_step import count_in_step
from tailcheck.count.inputs import Inputs, Wanted, about_the_baseline, engine_for, open_inputs
from tailcheck.count.label_sets import MultiLabel, count_spellings
from tailcheck.count.labels import SIDES, count_labels, with_groups_in_buckets
from tailcheck.count.leakage import Overlap, key_overlaps, labels_agree, overlap
from tailcheck.count.parts import CellCounts
from tailcheck.count.probabilities import WithProbabilities
from tailcheck.count.score_changes import ScoresByBucket
from tailcheck.count.vocabulary import UNLABELLED, Spellings, Vocabulary
from tailcheck.engine.join import join
from tailcheck.engine.local import Engine
from tailcheck.engine.stream import Stream
from tailcheck.engine.tally import add, tallied
from tailcheck.engine.unique import only_ids, read_unique
from tailcheck.rows.baseline import Recorded, Snapshot
from tailcheck.rows.opening import Opener
from tailcheck.rows.table import CLASS_COLUMNS, Part, Table
from tailcheck.rows.truth import labelled_rows
from tailcheck.schemas.config import Config
from tailcheck.schemas.conflicts import is_dated
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import Input

T = TypeVar("T")
PAIRED: tuple[Part, Part] = ("test", "baseline")


@dataclass(frozen=True)
class OpenRows:
    """The rows behind some Evidence, for `explain/`. They last as long as the run's workspace."""

    engine: Engine
    tables: Mapping[Part, Table]
    # Each table's own split.
    streams: Mapping[Part, Stream]


class _Tables:
    """Applies one step to every table. A fault of the baseline only takes the baseline out."""

    def __init__(self, inputs: Inputs) -> None:
        self.remaining, self.baseline_problem = dict(inputs.tables), inputs.baseline_problem

    def each(self, step: Callable[[Table], T]) -> dict[Part, T]:
        found = {}
        for part, table in list(self.remaining.items()):
            try:
                found[part] = step(table)
            except InputError as error:
                if part != "baseline":
                    raise
                self.baseline_problem = about_the_baseline(error)
                del self.remaining[part]
        return found


def gather(wanted: Wanted, opener: Opener) -> tuple[Evidence, OpenRows]:
    """Raises InputError where there is nothing to score."""
    inputs = open_inputs(wanted, opener)
    try:
        return _gather(inputs, wanted, opener, engine_for(inputs, opener))
    finally:
        # Also after a failure, which a file that was being written would explain.
        for table in chain.from_iterable(table.inputs for table in inputs.tables.values()):
            table.source.confirm_unchanged()


def _gather(inputs: Inputs, wanted: Wanted, opener: Opener, engine: Engine) -> tuple[Evidence, OpenRows]:
    tables, test = _Tables(inputs), inputs.tables["test"]
    test_rows, unmatched = labelled_rows(test, engine)
    streams = tables.each(lambda table: _to_count(table, test, test_rows, engine))
    # Sets and probabilities cannot be counted by spelling, so they cost a first pass for the vocabulary.
    is_surveyed = test.is_multi_label or bool(test.probability_classes)
    surveys = (
        tables.each(lambda table: _survey(table, streams[table.part], test.is_multi_label, engine))
        if is_surveyed
        else {}
    )
    early = _vocabulary(surveys, inputs, wanted) if surveys else None
    in_step, ids = (not is_surveyed and count_in_step(streams, inputs, engine)) or ((), test_rows)
    read = tables.each(
        lambda table: (
            (in_step[PAIRED.index(table.part)], ids)
            if in_step and table.part in PAIRED
            else _count(table, streams[table.part], early, inputs, engine)
        )
    )
    spelled = {part: counts for part, (counts, _) in read.items() if (counts.sets or counts.cells).size}
    vocabulary = early or _vocabulary(spelled, inputs, wanted)
    counts = {
        part: classified(found, vocabulary, {} if found.sets else CLASS_COLUMNS[part])
        for part, found in spelled.items()
    }
    rows = OpenRows(
        engine, inputs.tables, {part: engine.map(streams[part], inputs.tables[part].chosen) for part in counts}
    )
    keyed = {part: stream for part, (_, stream) in read.items()}
    baseline, problem = None, tables.baseline_problem
    if inputs.recorded:
        baseline, problem = _recorded(inputs.recorded, vocabulary)
    elif "baseline" in counts:
        pairs = classified(in_step[2], vocabulary, {side: side for side in SIDES}) if in_step else None
        pairs = pairs or (_pairs(rows, keyed, inputs, vocabulary) if inputs.pairing else None)
        baseline = _baseline(rows, counts["baseline"], pairs, inputs, wanted, opener)
        if inputs.compares_scores and (baseline.is_of_another_day or not pairs):
            baseline = replace(baseline, scores_apart=_scores_apart(rows, vocabulary))
    extremes = {
        part: found.extremes.merge([surveys[part].extremes] if surveys else []) for part, found in spelled.items()
    }
    return Evidence(
        name=test.source.name,
        vocabulary=vocabulary,
        test=counts["test"],
        train=counts.get("train"),
        baseline=baseline,
        baseline_problem=problem,
        columns={
            name: facts for part in counts for name, facts in facts_of(rows.tables[part], extremes[part]).items()
        },
        overlaps=_overlaps(rows, keyed, inputs, vocabulary) if "train" in counts else {},
        left_out=left_out(spelled["test"], counts["test"], unmatched, test),
        read_as=test.read_as(),
        inputs=_identities(rows, inputs, wanted),
        notes=[s.note for table in rows.tables.values() for one in table.inputs for s in one.shards if s.note][:3],
        days=opener.days if "day" in test or "time" in test else opener.days[-1:],
        has_ids=inputs.has_ids,
        has_truth=test.truth is not None,
        is_stored=bool(test.source.database or test.source.files),
        multi_label=test.is_multi_label,
    ), rows


def _to_count(table: Table, test: Table, test_rows: Stream, engine: Engine) -> Stream:
    """The table's rows of every split, without the columns that its part has no use for."""
    rows = test_rows if table.source is test.source else labelled_rows(table, engine)[0]
    unused = []
    if table.part == "train":
        unused = ["prediction", "weight", "probabilities", "day", "group", *slice_keys(rows.schema)]
    elif table.part == "baseline" and "weight" not in test:
        unused = ["weight"]
    if "group" in rows and table.part != "train":
        rows = engine.map(rows, with_groups_in_buckets)
    if test.is_multi_label and table.part != "train" and "id" not in rows:
        rows = engine.numbered(rows)
    return (
        engine.map(rows, lambda batch: batch.drop(unused, strict=False))
        if set(unused) & set(rows.schema)
        else rows
    )


def _survey(table: Table, rows: Stream, has_sets: bool, engine: Engine) -> Counts:
    count, sides = (
        count_spellings if has_sets else count_labels,
        [side for side in ("label", "prediction") if side in rows],
    )
    return engine.count(
        rows.needing(*sides, "split", "kept"), lambda batch: count(rows.name, table.chosen(batch).select(sides))
    )


def _in_cells(part: Part, counts: Counts) -> dict[str, Spellings]:
    if "spelling" not in counts.cells.keys:
        return {name: spellings_in(counts, side) for side, name in CLASS_COLUMNS[part].items()}
    frame = counts.cells.frame
    return {
        name: dict(frame.filter(column=side).select("spelling", "n").rows())
        for side, name in CLASS_COLUMNS[part].items()
    }


def _vocabulary(found: dict[Part, Counts], inputs: Inputs, wanted: Wanted) -> Vocabulary:
    test, spellings = inputs.tables["test"], dict[str, Spellings]()
    for part, counts in found.items():
        own = _in_cells(part, counts) if counts.cells.size or part != "train" else {}
        if test.config.labels.unlabelled and "prediction" in counts.cells.keys:
            # What was predicted for a row that is left out names no class.
            label, predicted = CLASS_COLUMNS[part].values()
            marks = Vocabulary({label: own[label]}, Config(labels=test.config.labels), {})
            is_labelled = pl.lit(pl.Series(marks.encode(label, counts.cells.frame["label"]) != UNLABELLED))
            own[predicted] = spellings_in(replace(counts, cells=counts.cells.where(is_labelled)), "prediction")
        spellings |= own
    if inputs.recorded:
        recorded = _in_cells("baseline", from_the_record(inputs.recorded.result))
        spellings |= {name: {s: n for s, n in rows.items() if s is not None} for name, rows in recorded.items()}
    if test.probability_classes:
        spellings["probabilities"] = dict.fromkeys(test.probability_classes, 0)
    if inputs.compares_scores and "baseline" in found:
        spellings["baseline_probabilities"] = dict.fromkeys(inputs.tables["baseline"].probability_classes, 0)
    stored = inputs.recorded or wanted.baseline
    return Vocabulary(spellings, test.config, stored.label_map if isinstance(stored, Recorded | Snapshot) else {})


def _count(
    table: Table, rows: Stream, vocabulary: Vocabulary | None, inputs: Inputs, engine: Engine
) -> tuple[Counts, Stream]:
    """One pass counts the rows, checks their ids, and partitions what a join will need of them."""
    counter: Callable[[pl.DataFrame], Counts] = partial(count_labels, rows.name)
    if vocabulary and inputs.tables["test"].is_multi_label:
        counter = MultiLabel(vocabulary, CLASS_COLUMNS[table.part], rows.name)
    if vocabulary and table.part == "test" and table.probability_classes:
        is_narrow, score = (
            table.types("probabilities") | table.types("score") == {pl.Float32()},
            table.config.columns.score,
        )
        epsilon = (
            None
            if table.is_multi_label or (score and score.margin)
            else float(np.finfo("f4" if is_narrow else "f8").eps)
        )
        scores = rows.needing("label", "probabilities", "split", "kept")
        counter = WithProbabilities(counter, vocabulary, table.probability_classes, epsilon).for_rows(
            sum(shard.rows for shard in table.shards),
            lambda step: engine.count(scores, lambda batch: step(table.chosen(batch))),
        )
    chosen, selectors = table.chosen, tuple(name for name in ("split", "kept") if name in rows)

    def count(batch: pl.DataFrame) -> Counts:
        splits = CellCounts(tallied(batch, selectors), selectors, rows.name) if selectors else None
        return replace(counter(chosen(batch)), splits=splits)

    keep = only_ids if inputs.compares_ids and table.part != "baseline" else None
    keep = (
        partial(for_pairing, table.part, "id", inputs.compares_scores)
        if inputs.pairing == "id" and table.part != "train"
        else keep
    )
    if "id" in rows and table.part != "train":
        counts, keyed = read_unique(engine, rows, table.heading("id"), count, keep, chosen)
    else:
        counts, keyed = engine.read(rows, count, keep and (lambda batch: keep(chosen(batch))))
    confirm_usable(table, counts)
    return counts, keyed


def for_pairing(part: Part, key: str, with_scores: bool, batch: pl.DataFrame) -> pl.DataFrame:
    """The columns that a table brings to the join, with `key` as the id."""
    own = pl.col(name for name in ("label", "prediction", "weight") if name in batch.columns)
    columns = (
        [own.name.prefix("baseline_")] if part == "baseline" else [own, *map(pl.col, slice_keys(batch.columns))]
    )
    if part == "test" and "group" in batch.columns:
        columns.append(pl.col("group"))
    if with_scores:
        # A promoted run keeps this precision, and both models must be ranked at the same.
        narrow = pl.Array(pl.Float32, cast("pl.Array", batch.schema["probabilities"]).size)
        columns.append(pl.col("probabilities").cast(narrow).alias(f"{part} scores"))
    return batch.select(pl.col(key).alias("id"), *columns)


def _score_counter(rows: OpenRows, vocabulary: Vocabulary) -> ScoresByBucket:
    spellings = {part: rows.tables[part].probability_classes for part in PAIRED}
    return ScoresByBucket(vocabulary, spellings, rows.tables["test"].is_multi_label)


def _scores_apart(rows: OpenRows, vocabulary: Vocabulary) -> Counts:
    counter, engine = _score_counter(rows, vocabulary), rows.engine
    return add(
        engine.count(engine.numbered(rows.streams[part]), partial(counter.of, part, CLASS_COLUMNS[part]["label"]))
        for part in PAIRED
    )


def _pairs(rows: OpenRows, keyed: dict[Part, Stream], inputs: Inputs, vocabulary: Vocabulary) -> Counts:
    engine, test, columns = rows.engine, rows.tables["test"], {side: side for side in SIDES}
    sides = [keyed[part] for part in PAIRED]
    if inputs.pairing == "position":
        sides = [
            engine.partition(
                engine.numbered(rows.streams[part]), partial(for_pairing, part, "row", inputs.compares_scores)
            )
            for part in PAIRED
        ]
    decisions = MultiLabel(vocabulary, columns) if test.is_multi_label else partial(count_labels, test.source.name)
    scores = _score_counter(rows, vocabulary) if inputs.compares_scores else None

    def count(batch: pl.DataFrame) -> Counts:
        if scores is None:
            return decisions(batch)
        return replace(
            scores.of_pairs(batch),
            cells=(own := decisions(batch.drop("test scores", "baseline scores"))).cells,
            sets=own.sets,
            weight_ratios=own.weight_ratios,
        )

    counts = engine.count(join(engine, *sides), count)
    return classified(counts, vocabulary, {} if counts.sets else columns)


def _baseline(
    rows: OpenRows, counts: Counts, pairs: Counts | None, inputs: Inputs, wanted: Wanted, opener: Opener
) -> BaselineEvidence:
    source, config, place = rows.tables["baseline"].source, opener.config, wanted.baseline
    is_same_day = (
        place.date == opener.days[-1]
        if isinstance(place, Snapshot)
        else is_dated(config.regression_rules.baseline)
    )
    return BaselineEvidence(
        source.name,
        counts,
        weighted="weight" in rows.streams["baseline"],
        stored=isinstance(place, Snapshot),
        pairing=inputs.pairing,
        pairs=pairs,
        is_candidate=bool(source.address) and source.address == rows.tables["test"].source.address,
        is_of_another_day=is_dated(config.data.predictions) and not is_same_day,
    )


def _recorded(recorded: Recorded, vocabulary: Vocabulary) -> tuple[BaselineEvidence | None, InputError | None]:
    counts = classified(from_the_record(recorded.result), vocabulary, CLASS_COLUMNS["baseline"])
    renames = vocabulary.names["baseline_label"] | vocabulary.names["baseline_prediction"]
    if counts.sets and len(set(renames.values())) < len(renames):
        message = f"{recorded.name} holds multi-label counts, whose classes cannot be merged afterwards."
        return None, InputError("baseline.present", message, "Use its table, or a promoted run, as the baseline.")
    return BaselineEvidence(recorded.name, counts, recorded.result.weighted, stored=True), None


def _overlaps(
    rows: OpenRows, keyed: dict[Part, Stream], inputs: Inputs, vocabulary: Vocabulary
) -> dict[str, Overlap]:
    test, train = rows.streams["test"], rows.streams["train"]
    tables = rows.tables["test"].inputs
    id_keys = {name for table in tables for name, at in table.binding.items() if at == table.binding.get("id")}
    by_key = key_overlaps(rows.engine, test, train, id_keys)
    if not inputs.compares_ids:
        return by_key
    found = overlap(rows.engine, keyed["test"], keyed["train"])
    is_suspect = found.row_numbers and found.leaked > 0
    return by_key | {
        "id": replace(found, same_rows=is_suspect and labels_agree(rows.engine, test, train, vocabulary))
    }


def _identities(rows: OpenRows, inputs: Inputs, wanted: Wanted) -> dict[str, Input]:
    test = rows.tables["test"]
    named = {"predictions": test, "truth": test.truth}
    named |= {part: table for part, table in rows.tables.items() if table.source is not test.source}
    # A table with times grows from day to day, so its bytes do not identify a run's rows.
    with_digest = wanted.digest and "time" not in test
    found = {role: table.source.identity(with_digest=with_digest) for role, table in named.items() if table}
    if inputs.digests_rows:
        found["predictions"] = found["predictions"].replaced(
            digest=digest_of_rows(rows.engine, rows.streams["test"])
        )
    return found
