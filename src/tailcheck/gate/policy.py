"""What a failure counts for: severities, and the verdict."""

from fnmatch import fnmatchcase

from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import config_error
from tailcheck.schemas.result import Check, Verdict
from tailcheck.schemas.rule import RULES, Rule, rule_of
from tailcheck.text.wording import nearest, plural
from tailcheck.validate.rules import SPLIT_STRATIFIED

RULES_ACTIVE = Rule("rules.active")


def confirm_patterns(config: Config) -> None:
    """Raises `config.valid` for a severity or a waiver that names no rule which it could touch."""
    adjustable = [rule.id for rule in RULES.values() if rule.adjustable]
    for key, pattern in [
        *(("severity", name) for name in config.severity),
        *(("A waiver", w.check) for w in config.waiver),
    ]:
        if not any(fnmatchcase(name, pattern) for name in adjustable):
            message = f'{key} names "{pattern}", which is not baseline.slices, baseline.power or a split.*, gate.*, regression.* or monitor.* check.'
            raise config_error(message, nearest(pattern, adjustable).strip())


def apply_severities(checks: list[Check], config: Config) -> list[Check]:
    # The longest pattern is the most particular, and wins.
    patterns = sorted(config.severity, key=lambda pattern: ("*" not in pattern, len(pattern)), reverse=True)
    adjustable = {check.id for check in checks if rule_of(check).adjustable}
    severities = {
        key: next((config.severity[p] for p in patterns if fnmatchcase(key, p)), None) for key in adjustable
    }
    kept = [
        _softened(check) if severities.get(check.id) else check
        for check in checks
        if severities.get(check.id) != "off"
    ]
    off = sorted(key for key, severity in severities.items() if severity == "off")
    return kept + [RULES[key].skipped(f"{key} is switched off in [severity].") for key in off]


def _softened(check: Check) -> Check:
    # That remedy is to set the very severity that is set.
    remedy = "" if check.id == SPLIT_STRATIFIED.id else check.remedy
    return check.replaced(status="warn" if check.status == "fail" else check.status, binding=False, remedy=remedy)


def check_rules_active(checks: list[Check]) -> Check:
    if active := {check.id for check in checks if check.judges_model and check.binding}:
        return RULES_ACTIVE.passed(f"{plural(len(active), 'rule')} could have blocked this model.")
    message = (
        "No rule could have blocked this model: each is off, only warns, is set to 0, or has nothing to judge."
    )
    return RULES_ACTIVE.failed(message, "Set a floor under [gate], or turn one back on.")


def verdict_of(checks: list[Check]) -> Verdict:
    verdicts = {check.verdict for check in checks if check.status == "fail"}
    return "invalid" if "invalid" in verdicts else "blocked" if verdicts else "passed"
