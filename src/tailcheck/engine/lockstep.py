"""Two tables whose ids come in one order need no join: their rows are read side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import polars as pl

from tailcheck.engine.stream import Piece, Stream

RIGHT = "right "


class OutOfStepError(Exception):
    """The ids have parted, and the tables must be joined after all."""


@dataclass(frozen=True)
class Together:
    """Several counts of one pass."""

    parts: tuple[Any, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def merge(self, others: Sequence[Self]) -> Self:
        return replace(
            self,
            parts=tuple(part.merge([other.parts[at] for other in others]) for at, part in enumerate(self.parts)),
        )


def side_by_side(left: Stream, right: Stream) -> Stream:
    """The right table's other columns get the prefix RIGHT. Every id is compared."""

    def batches() -> Iterator[pl.DataFrame]:
        others, waiting = _batches(right.pieces), right.empty()
        for batch in _batches(left.pieces):
            while batch.height:
                if not waiting.height and not (waiting := next(others, waiting)).height:
                    raise OutOfStepError
                rows = min(batch.height, waiting.height)
                own, other, batch, waiting = batch[:rows], waiting[:rows], batch[rows:], waiting[rows:]
                if not own["id"].equals(other["id"], check_dtypes=True):
                    raise OutOfStepError
                yield own.hstack(other.drop("id").rename(lambda name: RIGHT + name))
        if waiting.height or next(others, None) is not None:
            raise OutOfStepError

    schema = {**left.schema, **{RIGHT + name: dtype for name, dtype in right.schema.items() if name != "id"}}
    return Stream(left.name, [batches], pl.Schema(schema))


def _batches(pieces: Sequence[Piece]) -> Iterator[pl.DataFrame]:
    return (batch for batch in chain.from_iterable(piece() for piece in pieces) if batch.height)
