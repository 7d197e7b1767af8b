"""Which test rows have a key that a training row has too."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tailcheck.count.label_sets import MultiLabel
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.engine.join import BOTH, join
from tailcheck.engine.local import Engine
from tailcheck.engine.stream import Piece, Stream, with_one_id_type
from tailcheck.engine.tally import Tally, tallied
from tailcheck.metrics.agreement import agree_beyond_chance
from tailcheck.rows.canonical import KEY

_EXAMPLES = 3


@dataclass(frozen=True)
class Overlap:
    """`leaked` of the test table's `rows` have a key that the training table has too."""

    rows: int
    leaked: int
    examples: list[str]
    row_numbers: bool
    # One of the tables has no key on any row.
    is_blank: bool
    # Row numbers whose labels agree too well for chance: the same rows after all.
    same_rows: bool = False


def _overlap(shown: str, test: Piece, train: Piece) -> tuple[int, list[str], list[tuple[int, ...]]]:
    sides = with_one_id_type(next(test()), next(train()))
    leaked = sides[0].join(sides[1], on="id", how="semi")
    spans = []
    for side in sides:
        numbers = side["id"].cast(pl.Int64, strict=False)
        ends = (numbers.min(), numbers.max()) if numbers.count() else (1, 0)
        spans.append((side.height, side["id"].count(), numbers.null_count(), *ends))
    return leaked.height, leaked[shown].cast(pl.String).unique().sort().head(_EXAMPLES).to_list(), spans  # type: ignore[return-value]


def overlap(engine: Engine, test: Stream, train: Stream) -> Overlap:
    found = list(engine.each(partial(_overlap, "shown" if "shown" in test else "id"), test.pieces, train.pieces))
    spans = np.array([spans for _, _, spans in found], dtype=object)
    counts_up = []
    for rows, _, others, lows, highs in (spans[:, side].T for side in range(2)):
        lowest, highest = (pick(ends[rows > 0], default=-1) for pick, ends in ((min, lows), (max, highs)))
        counts_up.append(not others.sum() and lowest in (0, 1) and highest - lowest + 1 == rows.sum())
    examples = sorted(example for _, shown, _ in found for example in shown)[:_EXAMPLES]
    leaked, is_blank = sum(leaked for leaked, _, _ in found), not spans[:, :, 1].sum(axis=0).all()
    return Overlap(int(spans[:, 0, 0].sum()), leaked, examples, all(counts_up), is_blank)


def _keys(name: str, exact: bool, shown: bool, batch: pl.DataFrame) -> pl.DataFrame:
    key = pl.col(name)
    compared = key if exact else key.str.normalize("NFC").str.to_lowercase().str.replace_all(r"\s+", " ")
    return batch.select(compared.alias("id"), *([key.alias("shown")] if shown else []))


def key_overlaps(engine: Engine, test: Stream, train: Stream, id_keys: set[str]) -> dict[str, Overlap]:
    """One entry for each of `split.keys`. Ids are compared exactly, and other text ignoring case and spacing."""
    found = {}
    for name in (name for name in test.schema if name.startswith(KEY) and name in train):
        sides = [
            engine.partition(table.needing(name), partial(_keys, name, name in id_keys, table is test))
            for table in (test, train)
        ]
        found[name.removeprefix(KEY)] = overlap(engine, *sides)
    return found


def labels_agree(engine: Engine, test: Stream, train: Stream, vocabulary: Vocabulary) -> bool:
    """Whether every id that both tables have has one label in both, beyond chance."""

    def keep(column: str, batch: pl.DataFrame) -> pl.DataFrame:
        rows, codes = MultiLabel(vocabulary, {"label": column}).members(batch)["label"]
        # One number for each row's class, or for its set of classes.
        label = np.bincount(rows, (codes + 3) ** 2 * 2654435761 % 2**31, batch.height).astype(np.int64)
        return batch.select("id").with_columns(pl.Series(column, label))

    sides = [engine.partition(rows, partial(keep, name)) for name, rows in (("label", test), ("train", train))]
    keys = ("label", "train")
    shared = engine.count(join(engine, *sides), lambda batch: Tally(tallied(batch.filter(side=BOTH), keys), keys))
    label, other, rows = (values.to_numpy() for values in shared.frame)
    return bool((label == other).all()) and agree_beyond_chance(label, other, rows)
