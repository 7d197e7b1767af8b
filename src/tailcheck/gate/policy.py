"""What a failure counts for: severities, and the verdict."""

from fnmatch import fnmatchcase

from tailcheck.gate.outcomes import failed, passed, skipped
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check, Verdict
from tailcheck.schemas.wording import plural

ADJUSTABLE = ("split.", "gate.", "regression.", "baseline.slices")
_CEILINGS_ON_SHARES = ("gate.max_abstain", "gate.max_hamming_loss", "gate.max_ece")


def apply_severities(checks: list[Check], config: Config) -> list[Check]:
    # The longest pattern is the most particular, and wins.
    patterns = sorted(config.severity, key=lambda pattern: ("*" not in pattern, len(pattern)), reverse=True)
    adjustable = {check.id for check in checks if check.id.startswith(ADJUSTABLE)}
    severities = {
        key: next((config.severity[p] for p in patterns if fnmatchcase(key, p)), None) for key in adjustable
    }
    kept = [check for check in checks if severities.get(check.id) != "off"]
    for check in kept:
        if severities.get(check.id) == "warn":
            check.status, check.binding = "warn" if check.status == "fail" else check.status, False
            check.remedy = "" if check.id == "split.stratified" else check.remedy
    return kept + [
        skipped(key, f"{key} is switched off in [severity].")
        for key in sorted(severities)
        if severities[key] == "off"
    ]


def check_rules_active(checks: list[Check]) -> Check:
    active = {check.id for check in checks if check.judges_model and check.binding and not _is_empty(check)}
    if active:
        return passed("rules.active", f"{plural(len(active), 'rule')} could have blocked this model.")
    message = (
        "No rule could have blocked this model: each is off, only warns, is set to 0, or has nothing to judge."
    )
    return failed("rules.active", message, "Set a floor under [gate], or turn one back on.")


def _is_empty(check: Check) -> bool:
    """A floor of 0, or a ceiling of 1 on a share."""
    if check.status != "pass" or not check.id.startswith("gate."):
        return False
    return (
        check.threshold == 1
        if check.id in _CEILINGS_ON_SHARES
        else check.threshold == 0 and ".max_" not in check.id
    )


def verdict_of(checks: list[Check]) -> Verdict:
    failures = [check for check in checks if check.status == "fail"]
    if any(not check.judges_model for check in failures):
        return "invalid"
    return "blocked" if failures else "passed"
