"""The published schema and the gate agree on what is wrong with a table."""

import polars as pl
import pytest
from pandera.errors import SchemaError, SchemaErrors

from making import ANY, gate, table, write
from tailcheck.schemas.predictions import prediction_schema

GOOD = pl.DataFrame(
    {
        "id": [1, 2],
        "y_true": ["a", " b"],
        "y_pred": ["a", "a"],
        "w": [1.0, 2.0],
        "p_a": [0.9, 0.6],
        "p_b": [0.1, 0.4],
    }
)
CONFIG = {"labels": {"classes": ["a", "b"]}, "columns": {"weight": "w", "probabilities": "p_{class}"}}
FAULTS = {
    "unknown": {"y_pred": ["a", "c"]},
    "missing": {"y_true": ["a", None]},
    "blank": {"y_true": ["a", " "]},
    "repeated id": {"id": [1, 1]},
    "negative weight": {"w": [1.0, -1.0]},
    "NaN": {"w": [1.0, float("nan")]},
    "logits": {"p_a": [3.0, 0.6], "p_b": [-2.0, 0.4]},
    "sum": {"p_a": [0.5, 0.6]},
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_what_the_gate_refuses_the_schema_refuses(fault, lazy):
    frame = GOOD.with_columns(pl.Series(name, values) for name, values in FAULTS[fault].items())
    assert gate(frame, gate=ANY, **CONFIG).verdict == "invalid"
    with pytest.raises((SchemaError, SchemaErrors)):
        prediction_schema(CONFIG).validate(frame.lazy() if lazy else frame)


def test_a_good_frame_comes_back_and_a_config_file_needs_no_data_or_rule():
    assert prediction_schema(CONFIG).validate(GOOD) is GOOD
    schema = prediction_schema(
        write("t.toml", 'labels = { classes = ["a", "b"], separator = "|", abstain = true }')
    )
    assert schema.validate(table("a|b>zebra >b")).height == 2
    with pytest.raises(SchemaError, match="known class"):
        schema.validate(table("a|c>a"))


def test_the_gate_has_no_verdict_on_labels_and_numbers_but_panderas(monkeypatch):
    monkeypatch.setattr("pandera.polars.DataFrameSchema.validate", lambda *arguments, **options: None)
    assert (
        gate(
            GOOD.with_columns(y_pred=pl.Series(["a", "c"]), w=pl.Series([3, -1])), gate=ANY, **CONFIG
        ).with_status("fail")
        == []
    )
