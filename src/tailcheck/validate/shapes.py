"""Tables whose shape is not what it was read as, so that their scores would flatter any model."""

from collections.abc import Iterator

from tailcheck.count.evidence import Evidence
from tailcheck.schemas.result import Check
from tailcheck.text.wording import listed, quoted
from tailcheck.validate.rules import BASELINE_CLASSES, LABELS_AMBIGUOUS, TABLE_COLUMNS, about

# Past this share of repeated members, the lists were not meant as sets.
MOST_REPEATS = 0.1
_PAIRS = (("label", "probabilities"), ("label", "prediction"), ("baseline_label", "baseline_prediction"))


def check_shapes(evidence: Evidence) -> list[Check]:
    return [*_classes_without_columns(evidence), *(list(_flags_as_sets(evidence)) or _sequences_as_sets(evidence))]


def _classes_without_columns(evidence: Evidence) -> Iterator[Check]:
    """Where there is a column for each class, one that is absent would read as a class never predicted."""
    used_in = evidence.vocabulary.used_in
    for label, column in _PAIRS:
        facts = evidence.columns.get(column)
        is_by_class = facts and (
            column == "probabilities" or (facts.role == "prediction" and facts.has_column_for_each_class)
        )
        if facts and is_by_class and (lacking := used_in(label) - used_in(column)):
            classes = listed([quoted(name) for name in sorted(lacking)])
            message = f"{facts.table} has no {facts.role} column for {classes}."
            check = TABLE_COLUMNS.failed(
                message,
                "Give every class a column, named as its label is. For a list or a matrix, name its classes in order in labels.classes.",
            )
            yield about(facts, check, BASELINE_CLASSES)


def _flags_as_sets(evidence: Evidence) -> Iterator[Check]:
    """Read as a set, [1, 0, 0] is the same as [0, 1, 0], and any model would be perfect."""
    for column, facts in evidence.columns.items():
        if not facts.set_sizes:
            continue
        shortest, longest = facts.set_sizes.low, facts.set_sizes.high
        members = {
            name.lower().removesuffix(".0").strip() for name in evidence.vocabulary.spellings[column] if name
        }
        if members <= {"0", "1", "true", "false"} and (shortest == longest == 2 or longest > 2):
            message = f"The lists in {facts.heading} hold a 0 or 1 for each class, not the classes themselves."
            remedy = 'List the classes, or give each a column and write columns.label = "label_{class}".'
            yield about(facts, LABELS_AMBIGUOUS.failed(message, remedy), BASELINE_CLASSES)


def _sequences_as_sets(evidence: Evidence) -> Iterator[Check]:
    """Read as sets, a sentence's tags are right wherever they are put."""
    if (
        not all(evidence.columns[side].set_sizes for side in ("label", "prediction"))
        or "unlabelled" in evidence.left_out
    ):
        return
    vocabulary = evidence.vocabulary
    members, predicted = (sum(vocabulary.spellings[side].values()) for side in ("label", "prediction"))
    distinct = evidence.test.support(len(vocabulary.classes)).sum()
    # A map that merges classes repeats members too.
    is_merged = len(vocabulary.used_in("label")) < len({name.strip() for name in vocabulary.names["label"]})
    if members == predicted and distinct < (1 - MOST_REPEATS) * members and members > 3 and not is_merged:
        message = f"The lists in {evidence.columns['label'].heading} repeat their members, as a sentence's tags or a batch do."
        yield LABELS_AMBIGUOUS.failed(message, "Give each token or example a row of its own, or drop the repeats.")
