"""What else differs from the baseline run, apart from the predictions."""

import json
from collections.abc import Iterator

import numpy as np

from tailcheck.count.evidence import Evidence
from tailcheck.schemas.config_rules import changed_rules, rules_of
from tailcheck.schemas.result import Result
from tailcheck.text.wording import class_name, clipped, listed

# The share of rows that must be of other classes than before.
NOTABLE_SHIFT = 0.05


def differences(result: Result, earlier: Result | None, evidence: Evidence) -> Iterator[str]:
    if earlier:
        for key in sorted(result.tags.keys() | earlier.tags.keys()):
            if (before := earlier.tags.get(key)) != (after := result.tags.get(key)):
                yield f"tag {key}: {clipped(before or 'none')} → {clipped(after or 'none')}"
        # The first baseline is made with the comparison switched off.
        old_rules = rules_of(
            {**earlier.config, "regression": result.config.get("regression")}, earlier.config_folder
        )
        for key, values in changed_rules(
            old_rules, rules_of(result.config, earlier.config_folder and result.config_folder)
        ).items():
            yield f"{key}: {' → '.join(clipped(json.dumps(value, ensure_ascii=False)) for value in values)}"
    if evidence.baseline:
        names = evidence.vocabulary.classes
        old, new = (
            rows / max(rows.sum(), 1)
            for rows in (counts.support(len(names)) for counts in (evidence.baseline.counts, evidence.test))
        )
        by_chance = np.sqrt(old / evidence.baseline.counts.row_count + new / evidence.test.row_count)
        if np.maximum(abs(new - old) - 2 * by_chance, 0).sum() / 2 > NOTABLE_SHIFT:
            moved = [
                f"{class_name(names[at])} {old[at]:.0%} → {new[at]:.0%}" for at in np.argsort(-abs(new - old))[:3]
            ]
            yield f"class mix: {listed(moved)}"
