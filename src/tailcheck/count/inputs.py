"""Open a run's tables, and decide what must be read of each."""

from dataclasses import dataclass, replace

from tailcheck.count.evidence import Pairing
from tailcheck.count.probabilities import MOST_CLASSES
from tailcheck.engine.local import Engine
from tailcheck.rows.baseline import Baseline, Recorded, open_baseline
from tailcheck.rows.opening import Opener, Place, fetched
from tailcheck.rows.roles import roles_of
from tailcheck.rows.table import Part, Table
from tailcheck.schemas.errors import InputError, config_error
from tailcheck.sources.extras import require


@dataclass(frozen=True)
class Wanted:
    """`rows` is for a caller that will read some again, and `digest` for one that must recognise the input later."""

    predictions: Place
    baseline: Baseline | InputError | None = None
    rows: bool = False
    digest: bool = False


@dataclass(frozen=True)
class Inputs:
    """`tables` has "test", and may have "train" and "baseline". A baseline that is a result is in `recorded`."""

    tables: dict[Part, Table]
    recorded: Recorded | None
    baseline_problem: InputError | None
    pairing: Pairing | None
    compares_ids: bool
    has_ids: bool
    digests_rows: bool

    @property
    def compares_scores(self) -> bool:
        return all(part in self.tables and self.tables[part].probability_classes for part in ("test", "baseline"))


def about_the_baseline(error: InputError) -> InputError:
    """The candidate can still be scored."""
    check = "baseline.present" if error.check in ("table.readable", "table.rows") else error.check
    return InputError(check, f"The baseline: {error.message}", error.remedy)


def open_inputs(wanted: Wanted, opener: Opener) -> Inputs:
    config = opener.config
    test, train = opener.predictions(wanted.predictions, roles_of(config)), opener.training()
    _refuse_what_cannot_be_counted(test, train)
    baseline, problem, pairing = None, wanted.baseline if isinstance(wanted.baseline, InputError) else None, None
    if wanted.baseline is not None and not isinstance(wanted.baseline, InputError):
        try:
            baseline, pairing = _open_baseline(wanted.baseline, test, opener)
        except InputError as error:
            problem = about_the_baseline(error)
    trained_on = train or (test if "split" in test else ())
    compares_ids = config.split.keys is None and "id" in test and "id" in trained_on
    compares_ids = compares_ids and config.severity.get("split.leakage") != "off"
    seeks_leaks = compares_ids or bool(config.split.keys or (config.columns.group and trained_on))
    # A query or a frame has no bytes to recognise it by later.
    digests_rows = (
        wanted.digest
        and "id" in test
        and "time" not in test
        and not all(table.source.files for table in test.inputs)
    )
    needs_rows = wanted.rows or bool(pairing) or seeks_leaks or digests_rows or ("split" in test and "id" in test)
    tables: dict[Part, Table] = {"test": fetched(test, needs_rows=needs_rows)}
    if train or "split" in test:
        own = replace(tables["test"], part="train")
        tables["train"] = fetched(train, needs_rows=seeks_leaks or test.is_multi_label) if train else own
    if isinstance(baseline, Table):
        tables["baseline"] = baseline
    recorded = baseline if isinstance(baseline, Recorded) else None
    return Inputs(tables, recorded, problem, pairing, compares_ids, "id" in test, digests_rows)


def _open_baseline(place: Baseline, test: Table, opener: Opener) -> tuple[Table | Recorded, Pairing | None]:
    baseline, kinds = open_baseline(place, opener), ("single-label", "multi-label")
    has_sets = baseline.result.multi_label if isinstance(baseline, Recorded) else baseline.is_multi_label
    if has_sets != test.is_multi_label:
        message = f"it is {kinds[has_sets]}, and the predictions are {kinds[not has_sets]}."
        raise InputError("baseline.present", message, "Compare like with like.")
    if isinstance(baseline, Recorded):
        return baseline, None
    _refuse_what_cannot_be_counted(baseline, None)
    pairing: Pairing | None = "id" if "id" in test and "id" in baseline else "position"
    paired = opener.config.regression_rules.paired
    if paired is False or ("time" in test and not paired) or test.is_precounted or baseline.is_precounted:
        pairing = None
    return fetched(baseline, needs_rows=bool(pairing) or "split" in baseline), pairing


def _refuse_what_cannot_be_counted(test: Table, train: Table | None) -> None:
    name, has_sets = test.source.name, test.is_multi_label
    if train and train.is_multi_label and not has_sets:
        raise InputError(
            "table.columns", f"{train.source.name} is multi-label and {name} is not.", "Set labels.separator."
        )
    if has_sets and "score" in test:
        raise config_error(
            "columns.score is for two classes, and this table is multi-label.", "Use columns.probabilities."
        )
    if not has_sets and test.config.columns.threshold is not None:
        raise config_error(
            f"columns.threshold is for multi-label scores, and {name} is single-label.", "Use columns.score."
        )
    if has_sets and (test.is_precounted or (train and train.is_precounted)):
        raise config_error(
            "Multi-label tables cannot be combined with columns.count.", "Give one row for each example."
        )
    if len(test.probability_classes) > MOST_CLASSES:
        message = f"{name} has probabilities for over {MOST_CLASSES:,} classes, the limit."
        raise InputError("table.columns", message, "Write the likeliest class in a prediction column instead.")


def engine_for(inputs: Inputs, opener: Opener) -> Engine:
    size = max(one.size for table in inputs.tables.values() for one in table.inputs)
    if not opener.config.cluster:
        return Engine(size, opener.workspace)
    require("distributed", "dask", "cluster.address")
    from tailcheck.engine.cluster import Cluster

    return Cluster(opener.config.cluster.address, size, opener.workspace)
