"""Every row is accounted for: a table that may have lost rows is invalid."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import deltalake
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import tailcheck
from making import ANY, COMMAND, RIGHT, found, gate, long_tailed, stream_of, write

ROWS = stream_of(range(1000))


def part(path, first=0):
    return write(path, stream_of(range(first, first + 100)).write_csv())


@pytest.mark.parametrize("place", ["out", "out/*/*.csv"])
@pytest.mark.parametrize("leftover", ["_temporary/0/part-1.csv", "_started_7", ".spark-staging-1/x"])
def test_a_job_that_has_not_committed_is_invalid(place, leftover):
    part("out/lang=de/part-0.csv")
    write("out/_started_6", ""), write("out/_committed_6", "")
    assert gate(place, gate=ANY).passed
    write(f"out/{leftover}", "")
    assert found(gate(place, gate=ANY)) == {"table.readable"}


def test_parts_that_say_how_many_they_are_must_all_be_there():
    part("out/p-00000-of-00002.csv")
    assert found(gate("out", gate=ANY)) == {"table.readable"}
    part("out/p-00001-of-00002.csv", 100)
    assert gate("out", gate=ANY).rows == 200


@pytest.mark.parametrize(
    ("suffix", "empty", "is_whole"), [("csv", 0, False), ("csv", 1, False), ("json", 0, True), ("json", 1, False)]
)
def test_only_the_first_part_of_a_job_without_headers_may_have_no_bytes(suffix, empty, is_whole):
    write(f"out/part-00002.{suffix}", ROWS.write_csv() if suffix == "csv" else ROWS.write_ndjson())
    write(f"out/part-0000{empty}.{suffix}", ""), write("out/_SUCCESS", "")
    assert gate("out", gate=ANY).passed == is_whole


def test_a_flipped_bit_in_a_page_header_never_loses_rows_silently():
    pyarrow.parquet.write_table(ROWS.to_arrow(), "p.parquet", row_group_size=100)
    start, whole = (
        pyarrow.parquet.read_metadata("p.parquet").row_group(5).column(1).data_page_offset,
        Path("p.parquet").read_bytes(),
    )
    outcomes = set()
    for at in range(start, start + 14):
        for bit in (1, 2, 16):
            Path("p.parquet").write_bytes(whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :])
            result = gate("p.parquet", gate=ANY)
            outcomes.add(result.rows if result else result.verdict)
    assert outcomes == {1000, "invalid"}


def test_a_reader_that_panics_loses_no_rows():
    for name, kind in (("de", pa.string()), ("en", pa.string_view())):
        Path(f"out/lang={name}").mkdir(parents=True)
        pyarrow.feather.write_feather(
            pa.table({"label": pa.array(["a", "b"] * 50, kind), "prediction": ["a"] * 100}),
            f"out/lang={name}/p.feather",
        )
    result = gate("out", gate=ANY, columns={"slices": ["lang"]})
    assert result.rows == 200 or found(result) == {"table.readable"}


@pytest.mark.parametrize("place", ["t/day=1", "t/*/*.parquet"])
def test_a_path_inside_a_delta_table_is_refused(place):
    ROWS.with_columns(day=1).write_delta("t", delta_write_options={"partition_by": ["day"]})
    assert "inside a Delta table" in gate(place, gate=ANY).explanation()


TOUCHES = {
    "compacted": lambda: deltalake.DeltaTable("t").optimize.compact(),
    "no rows": lambda: ROWS.clear().write_delta("t", mode="append"),
    "property": lambda: deltalake.DeltaTable("t").alter.set_table_properties({"delta.appendOnly": "true"}),
    "rows": lambda: stream_of([5000]).write_delta("t", mode="append"),
}


@pytest.mark.parametrize("touch", TOUCHES)
def test_only_new_rows_make_a_delta_table_fresh(touch):
    for half in ROWS.iter_slices(500):
        half.write_delta("t", mode="append")
    for commit in Path("t/_delta_log").glob("*.json"):
        commit.write_text(re.sub(r'(?<="modificationTime":)\d+', "1000000000000", commit.read_text()))
    TOUCHES[touch]()
    assert found(gate("t", gate=ANY, data={"max_age": "36h"})) == (set() if touch == "rows" else {"table.fresh"})


def test_late_labels_do_not_excuse_missing_predictions():
    ROWS.drop("prediction").write_csv("t.csv")
    data, kept = {"truth": "t.csv", "min_labelled": 0.9}, ROWS.filter(RIGHT).drop("label")
    assert found(gate(kept, gate=ANY, data=data)) == {"ids.matched"}
    assert gate(kept, gate=ANY, data={**data, "extra_labels": True}).left_out == {
        "labelled but not predicted": 1000 - kept.height
    }
    kept.write_csv("2026-12-01.csv")
    assert tailcheck.check({"gate": ANY, "data": {**data, "predictions": "{date}.csv"}}, date="2026-12-01").passed


def test_labels_must_arrive_for_each_predicted_class():
    data = {"truth": "t.csv", "min_labelled": 0.9}
    ROWS.filter(pl.col("id") % 20 > 0).drop("prediction").write_csv("t.csv")
    assert "If all 50 rows that await a label were misses of c" in " ".join(
        gate(ROWS.drop("label"), gate=ANY, data=data).notes
    )
    ROWS.filter((pl.col("prediction") != "c") | (pl.col("id") % 2 == 0)).drop("prediction").write_csv("t.csv")
    assert 'predicted as "c"' in gate(ROWS.drop("label"), gate=ANY, data=data).explanation()


@pytest.mark.parametrize("separator", [None, "|"])
@pytest.mark.parametrize("apart", [False, True])
def test_a_day_of_a_window_with_no_label_is_named(apart, separator):
    days = [stream_of(range(100 * day, 100 * day + 100)) for day in range(3)]
    days[1] = days[1].with_columns(label=pl.lit("?"))
    for day, rows in enumerate(days, 1):
        rows.drop(["label"] * apart).write_csv(f"2026-12-0{day}.csv")
    pl.concat(days).drop("prediction").write_csv("t.csv")
    data = {"predictions": "{date}.csv", "window": "3d", "truth": "t.csv" if apart else None}
    result = tailcheck.check(
        {"data": data, "gate": ANY, "labels": {"unlabelled": "?", "separator": separator}}, date="2026-12-03"
    )
    assert (found(result), "no labelled row for 2026-12-02." in result.explanation()) == ({"table.rows"}, True)


def test_a_gated_slice_column_that_is_blank_is_invalid():
    config = {"columns": {"slices": ["lang"]}, "gate": {"slices": {"lang": ANY}}}
    assert found(gate(ROWS.with_columns(lang=None), **config)) == {"values.valid"}


def test_every_output_gives_the_account_of_the_rows(cli):
    ROWS.with_columns(label=pl.when(pl.col("id") >= 10).then("label")).write_csv("p.csv")
    done = cli(
        "score",
        "p.csv",
        '--set=labels.unlabelled=[""]',
        *(f"--{kind}={kind}" for kind in ("json", "junit", "markdown", "html")),
    )
    for text in (done.text, *(Path(kind).read_text("utf-8") for kind in ("json", "junit", "markdown", "html"))):
        assert "990 of 1,000 rows scored; left out: 10 unlabelled" in text
    assert json.loads(Path("json").read_text())["left_out"] == {"unlabelled": 10}


def test_thousands_of_stray_predictions_are_refused():
    rows = stream_of(range(30_000)).with_columns(
        prediction=pl.when(pl.col("id") % 2 == 0).then("label").otherwise(pl.format("x{}", "id"))
    )
    assert found(gate(rows, gate=ANY)) == {"labels.unknown"}


def test_ctrl_c_ends_the_wait_for_a_pipe():
    os.mkfifo("pipe")
    with (
        subprocess.Popen([*COMMAND, "score", "pipe"], stderr=subprocess.DEVNULL) as process,
        Path("pipe").open("w"),
    ):
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 3


def test_part_of_no_bytes_is_an_empty_partition_only_beside_sparks_marker():
    write("out/part-0.json", "")
    write("out/part-1.json", long_tailed(9, 2).write_ndjson())
    assert found(gate("out", gate=ANY)) == {"table.readable"}
    write("out/_SUCCESS", "")
    assert gate("out", gate=ANY).rows == 9


@pytest.mark.parametrize("part", ["part-1.parquet", "part-1.csv.gz", "unfinished/part-1.csv"])
def test_sparks_marker_does_not_excuse_a_part_that_was_cut_off(part):
    write("out/part-0.csv", "label,prediction\na,a\nb,b\n")
    for name in (part, "_SUCCESS"):
        write(f"out/{name}", "")
    assert found(gate("out", gate=ANY)) == {"table.readable"}
