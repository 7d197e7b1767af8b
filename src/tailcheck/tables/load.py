"""The load step: open every table, count it, check its ids, and pair it with the baseline."""

from dataclasses import dataclass, replace

import polars as pl

from tailcheck.schemas.conflicts import is_dated
from tailcheck.schemas.errors import InputError
from tailcheck.tables.baseline import Baseline, BaselineError, Recorded, Snapshot, blaming_baseline, open_baseline
from tailcheck.tables.dataset import Dataset, Opener, Place
from tailcheck.tables.engine import Engine
from tailcheck.tables.extras import require
from tailcheck.tables.files import unreadable
from tailcheck.tables.ids import Overlap, overlap
from tailcheck.tables.leakage import key_overlaps, labels_agree
from tailcheck.tables.loaded import Loaded, LoadedBaseline, Pairing
from tailcheck.tables.passes import Passes
from tailcheck.tables.readers.base import UntidyError
from tailcheck.tables.roles import KEY, roles_of
from tailcheck.tables.sides import Side
from tailcheck.tables.splits import part_of, survey_splits
from tailcheck.tables.table import Bound, Table, TextIdsError


@dataclass(frozen=True)
class Wanted:
    """`rows` is for a caller that will save some, and `digest` for one that must recognise the input later."""

    predictions: Place
    baseline: Baseline | InputError | None = None
    rows: bool = False
    digest: bool = False
    text_ids: bool = False


def load(wanted: Wanted, opener: Opener) -> Loaded:
    """Raises InputError where there is nothing to score."""
    while True:
        try:
            return _Load(wanted, opener).run()
        except UntidyError as untidy:
            if opener.workspace.untidy.issuperset(untidy.paths):
                raise unreadable(untidy.paths[0], "changed while it was being read", "Run again.") from None
            opener.workspace.untidy.update(untidy.paths)
        except TextIdsError:
            wanted = replace(wanted, text_ids=True)
        except BaselineError as problem:
            wanted = replace(wanted, baseline=problem)


class _Load:
    def __init__(self, wanted: Wanted, opener: Opener) -> None:
        self.wanted, self.opener, self.config = wanted, opener, opener.config
        self.candidate = opener.dataset(wanted.predictions, roles_of(self.config))
        self.training = self._open_training()
        self.other: Dataset | Recorded | None = None
        if wanted.baseline is not None and not isinstance(wanted.baseline, InputError):
            with blaming_baseline():
                self.other = open_baseline(wanted.baseline, opener)
        self.rival = self.other if isinstance(self.other, Dataset) else None
        self.left_out: dict[str, int] = {}

    def run(self) -> Loaded:
        pairing = self._pairing()
        trained_on = self.training or (self.candidate if "split" in self.candidate else None)
        compares_ids = self.config.split.keys is None and "id" in self.candidate and "id" in (trained_on or ())
        compares_ids = compares_ids and self.config.severity.get("split.leakage") != "off"
        self._fetch(pairing is not None, compares_ids or bool(self.config.split.keys))
        text_ids = self.wanted.text_ids or not all(bound.seems_to_have_whole_ids for bound in self._bounds())
        engine = self._engine()
        try:
            passes = self._count(engine, text_ids, pairing, compares_ids)
            overlaps = self._overlaps(passes, compares_ids)
            baseline = self._baseline(passes, pairing)
        finally:
            # Also after a failure, which a file that was being written would explain.
            for bound in self._bounds():
                bound.source.confirm_unchanged()
        test = passes.coded(passes.test)
        unmatched = self.candidate.unmatched
        left_out = {
            "unlabelled": test.unlabelled,
            "awaiting a label": unmatched.awaiting,
            "labelled but not predicted": unmatched.extra_labels,
            "unlabelled in other splits": unmatched.other_splits,
            **self.left_out,
        }
        sources = {"predictions": self.candidate.main, "truth": self.candidate.truth}
        sources |= {
            role: other.main for role, other in (("train", self.training), ("baseline", self.rival)) if other
        }
        inputs = {role: b.source.identity(with_digest=self.wanted.digest) for role, b in sources.items() if b}
        if self._needs_digest_of_rows():
            inputs["predictions"].digest = _digest_of_rows(engine, passes.test.table)
        days = self.opener.days if "day" in passes.test.table else []
        return Loaded(
            unlabelled_days=tuple(str(day) for day in days if str(day) not in test.days),
            vocabulary=passes.vocabulary,
            test=test,
            train=passes.coded(passes.train) if passes.train else None,
            baseline=baseline,
            baseline_problem=self.wanted.baseline if isinstance(self.wanted.baseline, InputError) else None,
            extremes=passes.extremes(),
            set_sizes=passes.set_sizes,
            origins=passes.origins(),
            overlaps=overlaps,
            left_out={reason: rows for reason, rows in left_out.items() if rows},
            inputs=inputs,
            notes=[shard.note for bound in self._bounds() for shard in bound.shards if shard.note][:3],
            dataset=self.candidate,
            table=passes.test.table,
            engine=engine,
            text_ids=text_ids,
        )

    def _needs_digest_of_rows(self) -> bool:
        """A query or a frame has no bytes to recognise it by later."""
        return (
            self.wanted.digest and "id" in self.candidate and not all(p.source.files for p in self.candidate.parts)
        )

    def _bounds(self) -> list[Bound]:
        return [
            part for dataset in (self.candidate, self.training, self.rival) if dataset for part in dataset.parts
        ]

    def _open_training(self) -> Dataset | None:
        if self.config.data.train is None:
            return None
        roles = roles_of(self.config)
        chosen = [role for name, role in roles.items() if name == "label" or name.startswith(KEY)]
        chosen += [roles[name].optional() for name in ("id", "split", "n") if name in roles]
        source = replace(self.opener, days=self.opener.days[-1:]).source(self.config.data.train, chosen)
        return Dataset(Bound(source, chosen, self.config))

    def _pairing(self) -> Pairing | None:
        rules = self.config.regression
        if (
            not self.rival
            or (rules and rules.paired is False)
            or self.candidate.is_precounted
            or self.rival.is_precounted
        ):
            return None
        return "id" if "id" in self.candidate and "id" in self.rival else "position"

    def _fetch(self, pairs: bool, leakage: bool) -> None:
        both_splits = "split" in self.candidate and "id" in self.candidate
        self.candidate.fetch(
            rows=self.wanted.rows or pairs or leakage or both_splits or self._needs_digest_of_rows()
        )
        if self.training:
            self.training.fetch(
                rows=leakage or self.candidate.main.table(text_ids=True).is_multi_label, unique_ids=False
            )
        if self.rival:
            with blaming_baseline():
                self.rival.fetch(rows=pairs or "split" in self.rival)

    def _engine(self) -> Engine:
        size = max(bound.size for bound in self._bounds())
        if not self.config.cluster:
            return Engine(size, self.opener.workspace)
        require("distributed", "dask", "cluster.address")
        from tailcheck.tables.cluster import Cluster

        return Cluster(self.config.cluster.address, size, self.opener.workspace)

    def _count(self, engine: Engine, text_ids: bool, pairing: Pairing | None, compares_ids: bool) -> Passes:
        rows = self.candidate.rows(engine, text_ids=text_ids)
        has_training_rows, self.left_out = survey_splits(engine, self.candidate, rows, self.training)
        train = baseline = None
        if self.training or has_training_rows:
            table = self.training.rows(engine, text_ids=text_ids) if self.training else rows
            train = Side("train", self.training or self.candidate, part_of(engine, table, self.config, "train"))
        if self.rival:
            with blaming_baseline():
                table = part_of(engine, self.rival.rows(engine, text_ids=text_ids), self.config, "test")
            baseline = Side("baseline", self.rival, table)
        test = Side("test", self.candidate, part_of(engine, rows, self.config, "test"))
        stored = self.other if isinstance(self.other, Recorded) else self.wanted.baseline
        passes = Passes(
            engine, self.config, test, train, baseline, stored if isinstance(stored, Recorded | Snapshot) else None
        )
        passes.count(pairs_by_id=pairing == "id", compares_ids=compares_ids and train is not None)
        return passes

    def _overlaps(self, passes: Passes, compares_ids: bool) -> dict[str, Overlap]:
        if passes.train is None:
            return {}
        if compares_ids:
            found = overlap(passes.engine, passes.test.keyed, passes.train.keyed)
            if found.row_numbers and found.leaked:
                same = labels_agree(passes.engine, passes.test.table, passes.train.table, passes.vocabulary)
                found = replace(found, same_rows=same)
            return {"id": found}
        id_keys = {
            name
            for part in self.candidate.parts
            for name, at in part.binding.items()
            if at == part.binding.get("id")
        }
        return key_overlaps(passes.engine, passes.test.table, passes.train.table, id_keys)

    def _baseline(self, passes: Passes, pairing: Pairing | None) -> LoadedBaseline | None:
        if isinstance(self.other, Recorded):
            counts = self.other.coded(passes.vocabulary)
            return LoadedBaseline(self.other.name, counts, self.other.result.weighted, stored=True)
        if passes.baseline is None:
            return None
        side = passes.baseline
        pairs = passes.pairs(pairing) if pairing else None
        source, weighted, stored = side.dataset.main.source, "weight" in side.table, passes.stored is not None
        same = bool(source.address) and source.address == self.candidate.main.source.address
        if isinstance(passes.stored, Snapshot):
            moved = passes.stored.date != self.opener.days[-1]
        else:
            moved = not is_dated(self.config.regression.baseline if self.config.regression else None)
        moved = moved and is_dated(self.config.data.predictions)
        return LoadedBaseline(
            source.name, passes.coded(side), weighted, stored, pairing, pairs, side.table, same, moved
        )


def _digest_of_rows(engine: Engine, table: Table) -> str:
    """The same in any order of the rows, within one version of polars."""

    def total(batch: pl.DataFrame) -> int:
        sides = [
            side if side.dtype.is_nested() else side.cast(pl.String) for side in batch["id", "label", "prediction"]
        ]
        return int(pl.DataFrame(sides).hash_rows().to_numpy().sum())

    return f"rows:{sum(engine.each(lambda piece: sum(map(total, piece())), table.pieces)) % 2**64:016x}"
