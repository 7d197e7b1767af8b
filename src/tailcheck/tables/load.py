"""The load step: open every table, count it, check its ids, and pair it with the baseline."""

from dataclasses import dataclass, replace

import polars as pl

from tailcheck.schemas.errors import InputError
from tailcheck.schemas.wording import listed, plural, quoted
from tailcheck.tables.baseline import Baseline, BaselineError, Recorded, Snapshot, blaming_baseline, open_baseline
from tailcheck.tables.counting import tallied
from tailcheck.tables.counts import Counts
from tailcheck.tables.dataset import Dataset, Opener, Place, part_of, split_value
from tailcheck.tables.engine import Engine
from tailcheck.tables.extras import require
from tailcheck.tables.files import unreadable
from tailcheck.tables.ids import Overlap, overlap
from tailcheck.tables.leakage import key_overlaps
from tailcheck.tables.loaded import Loaded, LoadedBaseline, Origin, Pairing
from tailcheck.tables.passes import Passes
from tailcheck.tables.readers.base import UntidyError
from tailcheck.tables.roles import KEY, roles_of
from tailcheck.tables.sides import Side
from tailcheck.tables.table import Bound, Table


@dataclass(frozen=True)
class Wanted:
    """`rows` is for a caller that will save some, and `digest` for one that must recognise the input later."""

    predictions: Place
    baseline: Baseline | InputError | None = None
    rows: bool = False
    digest: bool = False


def load(wanted: Wanted, opener: Opener) -> Loaded:
    """Raises InputError where there is nothing to score."""
    while True:
        try:
            return _Load(wanted, opener).run()
        except UntidyError as untidy:
            if opener.workspace.untidy.issuperset(untidy.paths):
                raise unreadable(untidy.paths[0], "changed while it was being read", "Run again.") from None
            opener.workspace.untidy.update(untidy.paths)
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
        text_ids = not all(
            t.is_integer() and t not in (pl.UInt64, pl.Int128) for b in self._bounds() for t in b.types("id")
        )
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
        left_out = {"unlabelled": test.unlabelled, "awaiting a label": self.candidate.awaiting, **self.left_out}
        sources = {"predictions": self.candidate.main, "truth": self.candidate.truth}
        sources |= {
            role: other.main for role, other in (("train", self.training), ("baseline", self.rival)) if other
        }
        return Loaded(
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
            inputs={role: b.source.identity(with_digest=self.wanted.digest) for role, b in sources.items() if b},
            notes=[shard.note for bound in self._bounds() for shard in bound.shards if shard.note][:3],
            dataset=self.candidate,
            table=passes.test.table,
            engine=engine,
            text_ids=text_ids,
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
        if not (self.rival and rules and rules.paired) or self.candidate.is_precounted or self.rival.is_precounted:
            return None
        return "id" if "id" in self.candidate and "id" in self.rival else "position"

    def _fetch(self, pairs: bool, leakage: bool) -> None:
        both_splits = "split" in self.candidate and "id" in self.candidate
        self.candidate.fetch(rows=self.wanted.rows or pairs or leakage or both_splits)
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
        has_training_rows = self._survey_splits(engine, rows)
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

    def _survey_splits(self, engine: Engine, rows: Table) -> bool:
        """Whether the table has training rows."""
        if "split" not in rows:
            return False
        found = engine.read(
            rows.needing("split", "n"), lambda batch: Counts({"splits": tallied(batch, ["split"])})
        )[0]["splits"]
        splits = dict(found.select("split", "n").sort("split").rows())
        origin = Origin(self.candidate.owner("split"), "split")
        if blank := splits.get(None):
            examples = listed(origin.rows_where(lambda values: values.is_null()))
            message = (
                f"The split is blank on {plural(blank, 'row')} in {origin}{f': {examples}' * bool(examples)}."
            )
            raise InputError("values.valid", message, "Say of every row whether it is for training or testing.")
        test, train = (split_value(self.config, part) for part in ("test", "train"))
        if splits and test not in splits:
            message = f"No row has {quoted(test)} in {origin}, which holds {listed([quoted(value) for value in splits])}."
            raise InputError(
                "table.rows", message, "Set split.test to the one to score, or columns.split = false."
            )
        unused = splits.keys() - {test} - (set() if self.training else {train})
        self.left_out = {f"in split {quoted(value)}": splits[value] for value in sorted(unused)}
        return train in splits

    def _overlaps(self, passes: Passes, compares_ids: bool) -> dict[str, Overlap]:
        if passes.train is None:
            return {}
        if compares_ids:
            return {"id": overlap(passes.engine, passes.test.keyed, passes.train.keyed)}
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
        name, weighted = side.dataset.main.source.name, "weight" in side.table
        return LoadedBaseline(
            name, passes.coded(side), weighted, passes.stored is not None, pairing, pairs, side.table
        )
