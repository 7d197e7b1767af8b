"""Tables whose shape is not what it was read as, so that their scores would flatter any model."""

from collections.abc import Iterator

from tailcheck.gate.outcomes import about, failed
from tailcheck.schemas.result import Check
from tailcheck.schemas.wording import listed, quoted
from tailcheck.tables.loaded import Loaded

# Past this share of repeated members, the lists were not meant as sets.
MOST_REPEATS = 0.1
_PAIRS = (("label", "probabilities"), ("label", "prediction"), ("baseline_label", "baseline_prediction"))


def check_shapes(loaded: Loaded) -> list[Check]:
    return [*_classes_without_columns(loaded), *(list(_flags_as_sets(loaded)) or _sequences_as_sets(loaded))]


def _classes_without_columns(loaded: Loaded) -> Iterator[Check]:
    """Where there is a column for each class, one that is absent would read as a class never predicted."""
    used_in = loaded.vocabulary.used_in
    for label, column in _PAIRS:
        if (origin := loaded.origins.get(column)) is None:
            continue
        has_indicators = origin.role == "prediction" and "" not in origin.bound.binding["prediction"]
        if (column == "probabilities" or has_indicators) and (lacking := used_in(label) - used_in(column)):
            classes = listed([quoted(name) for name in sorted(lacking)])
            message = f"{origin.bound.source.name} has no {origin.role} column for {classes}."
            check = failed("table.columns", message, "Give every class a column, named as its label is.")
            yield about(column, check, "baseline.classes")


def _flags_as_sets(loaded: Loaded) -> Iterator[Check]:
    """Read as a set, [1, 0, 0] is the same as [0, 1, 0], and any model would be perfect."""
    for column, (shortest, longest) in loaded.set_sizes.items():
        members = {name.lower().removesuffix(".0").strip() for name in loaded.vocabulary.spellings[column] if name}
        if members <= {"0", "1", "true", "false"} and (shortest == longest == 2 or longest > 2):
            message = (
                f"The lists in {loaded.origins[column]} hold a 0 or 1 for each class, not the classes themselves."
            )
            remedy = 'List the classes, or give each a column and write columns.label = "label_{class}".'
            yield about(column, failed("labels.ambiguous", message, remedy), "baseline.classes")


def _sequences_as_sets(loaded: Loaded) -> Iterator[Check]:
    """Read as sets, a sentence's tags are right wherever they are put."""
    if not {"label", "prediction"} <= loaded.set_sizes.keys() or loaded.test.unlabelled:
        return
    vocabulary = loaded.vocabulary
    members, predicted = (sum(vocabulary.spellings[side].values()) for side in ("label", "prediction"))
    distinct = loaded.test.support(len(vocabulary.classes)).sum()
    # A map that merges classes repeats members too.
    is_merged = len(vocabulary.used_in("label")) < len({name.strip() for name in vocabulary.names["label"]})
    if members == predicted and distinct < (1 - MOST_REPEATS) * members and members > 3 and not is_merged:
        message = (
            f"The lists in {loaded.origins['label']} repeat their members, as a sentence's tags or a batch do."
        )
        yield failed(
            "labels.ambiguous", message, "Give each token or example a row of its own, or drop the repeats."
        )
