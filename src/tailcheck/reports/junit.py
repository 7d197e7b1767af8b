"""The checks as JUnit XML, which CI systems show as tests."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tailcheck.reports import grids
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Check, Result
from tailcheck.text.wording import visible


def _outcome(check: Check) -> str | None:
    """An error is a fault of the inputs, and a failure a fault of the model."""
    if check.status == "fail":
        return "failure" if check.judges_model else "error"
    return "skipped" if check.status in ("skipped", "waived") else None


def render(results: Sequence[Result], history: History | None = None) -> str:
    root = Element("testsuites", name="tailcheck")
    for result in results:
        suite = SubElement(
            root, "testsuite", name=visible(result.name), timestamp=f"{result.created:%Y-%m-%dT%H:%M:%S}"
        )
        properties = SubElement(suite, "properties")
        for name, value in {
            **result.tags,
            "verdict": result.verdict,
            "run_id": result.run_id,
            **({"model": result.model} if result.model else {}),
            **({"overridden": ", ".join(result.overridden)} if result.overridden else {}),
            "read_as": grids.read_as(result),
        }.items():
            SubElement(properties, "property", name=visible(name), value=visible(value))
        seen = Counter[str]()
        for check in result.checks:
            name = " ".join(filter(None, [check.id, check.class_, check.slice]))
            # GitLab shows only one test of a name.
            seen[name] += 1
            name += f" #{seen[name]}" * (seen[name] > 1)
            case = SubElement(suite, "testcase", classname=visible(f"tailcheck.{result.name}"), name=visible(name))
            text = visible(f"{check.status.upper()} {check.message} {check.remedy}".strip())
            outcome = _outcome(check)
            SubElement(
                case, outcome or "system-out", {"message": visible(check.message)} if outcome else {}
            ).text = text
    for element, checks in [
        (root, [c for r in results for c in r.checks]),
        *zip(root, (r.checks for r in results), strict=True),
    ]:
        outcomes = list(map(_outcome, checks))
        counts = {"tests": len(outcomes), "failures": outcomes.count("failure"), "errors": outcomes.count("error")}
        element.attrib |= {
            name: str(count) for name, count in {**counts, "skipped": outcomes.count("skipped")}.items()
        }
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
