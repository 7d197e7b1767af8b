"""What `init` sets up is green at once, and blocks a model that is worse."""

import tomllib
from pathlib import Path

import polars as pl

import tailcheck
from making import found, stream_of, table

OLD = stream_of(range(4000))


def test_the_first_check_is_a_real_comparison_and_the_baseline_is_never_replaced(cli):
    OLD.write_csv("p.csv")
    assert "now the baseline" in cli("init", "p.csv").text
    first = tailcheck.check()
    assert (first.passed, first.comparison.paired, first.config["labels"]["classes"]) == (
        True,
        True,
        ["a", "b", "c"],
    )
    assert tailcheck.check(predictions=OLD.filter(pl.col("label") != "c")).verdict == "invalid"
    stream_of(range(4000), 0.25).write_csv("p.csv")
    assert "promoted earlier stays" in cli("init", "p.csv", "--force").text
    assert "regression.macro_f1" in found(tailcheck.check())


def test_no_floor_is_one_that_a_lost_class_would_meet(cli):
    head = " ".join(f"h{n}>h{n}*90 h{n}>h0*10" for n in range(12))
    table(f"{head} small>small*4 small>h0*2 tiny>tiny never>h0*90 faint>faint faint>h0*90").write_csv("p.csv")
    done = cli("init", "p.csv")
    floors = tomllib.loads(Path("tailcheck.toml").read_text("utf-8"))["gate"]
    assert (
        min(floors["macro_f1"], floors["rare_recall"], *(own["recall"] for own in floors["classes"].values())) > 0
    )
    assert ("only warns: tiny." in done.text, "never finds never" in done.text) == (True, True)
    assert tailcheck.check().passed
    lost = pl.read_csv("p.csv").with_columns(pl.col("prediction").replace("small", "h0"))
    assert found(tailcheck.check(predictions=lost)) >= {"gate.class_recall:small", "regression.collapse:small"}
