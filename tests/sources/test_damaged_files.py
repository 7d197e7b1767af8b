"""A table that cannot be trusted is refused, with the cause."""

import gzip
import os
from pathlib import Path

import polars as pl
import pytest

from making import ANY, found, gate, long_tailed, table, write
from tailcheck.engine.local import Engine

HEADER = "label,prediction\n"
# More than the reader looks at before it chooses how to read a file.
ROWS = "cat,cat\ndog,cat\n" * 6000


def refusal(path, check="table.readable", **config):
    result = gate(path, gate=ANY, **config)
    assert result.verdict == "invalid"
    assert check in {name.partition(":")[0] for name in found(result)}, result.explanation()
    return result.explanation()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("text,label,prediction,model\nfine,a,a,m\nok,b,b,m\nhello, a,b,b,m\n", "5 fields on line 4"),
        (f"{HEADER}{ROWS}cat,cat,dog\n{ROWS}", "3 fields on line 12002"),
        ("text,label,prediction,note\nx,a,a,\nwell,b,a,a,\n", "5 fields on line 3"),
        (f"{HEADER}{ROWS}cat\n{ROWS}", "1 field on line 12002"),
        ('text,label,prediction,note\n"a,\nb",a,a,\nx,b,b\nx,a,a,\n', "3 fields on line 4"),
        ("label,prediction,model\ncat,cat,m\ndog,do", "cut off"),
        (f"{HEADER}{ROWS}dog,ca", "truncated"),
        (f"{HEADER}{ROWS}dog,c\0\0\0\0", "truncated"),
        (f'{HEADER}{ROWS}dog,"ca', "quote on line 12002"),
        (f"{HEADER}{ROWS}{HEADER}{ROWS}", "repeats its header on line 12002"),
        (f"{HEADER}{ROWS}\ufeff{HEADER}", "repeats its header"),
        (f"{HEADER}{ROWS}Prediction,Label\n", "repeats its header"),
        (f"cat,dog\ndog,cat\n{HEADER}cat,cat\ndog,dog\n", "rows above its header"),
        ("", "is empty"),
        ('{"label": "a", "prediction": "a"}\n' * 3000 + '{"label": "a", "predi', "line 3001"),
        ('{"columns": ["label", "prediction"], "data": [["a"]]}', "not a table"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_damaged_text_is_refused_with_its_cause(text, cause):
    # A padded row would otherwise pass for an abstention.
    assert cause in refusal(write("p.csv", text), labels={"abstain": True})


@pytest.mark.parametrize("writer", ["csv", "ndjson", "json", "parquet", "ipc", "ipc_stream", "excel"])
@pytest.mark.parametrize("kept", [0.5, -8])
def test_truncated_file_is_refused(writer, kept):
    getattr(long_tailed(300, 5), f"write_{writer}")("p.bin")
    whole = Path("p.bin").read_bytes()
    whole = gzip.compress(whole) if writer in ("csv", "ndjson") else whole
    Path("p.bin").write_bytes(whole[: kept if kept < 0 else int(len(whole) * kept)])
    assert "p.bin" in refusal("p.bin")


def test_long_gzip_file_without_its_end_is_refused():
    Path("p.csv.gz").write_bytes(gzip.compress((HEADER + ROWS * 4).encode())[:-8])
    assert "truncated" in refusal("p.csv.gz")


def test_classes_named_like_the_columns_are_no_repeated_header():
    write("p.csv", f"{HEADER}label,label\nprediction,prediction\nlabel,prediction\nprediction,label\n")
    assert gate("p.csv", gate={"accuracy": 0.5}).scores.accuracy == 0.5


def test_repeated_header_in_a_workbook_is_refused():
    table("a>a b>b Label>Prediction a>a", ids="").write_excel("p.xlsx")
    assert "repeats its header in row 4" in refusal("p.xlsx")


def test_two_columns_with_one_name_are_refused():
    assert "several columns" in refusal(
        write("p.csv", "label,prediction,prediction\na,a,b\nb,b,a\n"), "table.columns"
    )


def test_probabilities_in_the_prediction_column_are_named():
    assert "probabilit" in refusal(write("p.csv", f"{HEADER}1,0.93\n0,0.12\n1,0.71\n0,0.55\n"), "labels.unknown")


def test_class_numbers_against_class_names_are_named():
    assert "class numbers" in refusal(write("p.csv", f"{HEADER}cat,0\ndog,1\ncat,0\n"), "labels.unknown")


def test_ids_given_as_the_label_are_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr("tailcheck.count.parts.MOST_SPELLINGS", 100)
    assert "looks like ids" in refusal(long_tailed(300, 5).with_columns(label=pl.col("id")), "table.columns")


@pytest.mark.parametrize("location", ["p.csv", "out/*.csv", "empty"])
def test_location_with_no_file_is_refused(location):
    write("empty/_SUCCESS", "")
    assert "matches no file" in refusal(location)


@pytest.mark.parametrize("part", ["dog,cat\n", "label,predi", "id,label,prediction\n1,cat,cat\n"])
def test_part_that_is_unlike_the_rest_is_named(part):
    write("out/0.csv", HEADER + ROWS)
    write("out/1.csv", part)
    assert "1.csv" in refusal("out", "table.columns")


def test_damaged_part_is_named():
    write("out/0.csv", HEADER + ROWS)
    write("out/1.csv", f"{HEADER}{ROWS}cat\n")
    assert "1.csv has 1 field" in refusal("out")


@pytest.mark.parametrize("changed", ["out/0.csv", "out/1.csv"])
def test_file_that_is_written_during_the_read_is_refused(changed, monkeypatch):
    write("out/0.csv", HEADER + ROWS)
    read = Engine.read

    def read_then_write(*arguments, **keywords):
        counted = read(*arguments, **keywords)
        write(changed, f"{HEADER}cat,dog\n")
        return counted

    monkeypatch.setattr(Engine, "read", read_then_write)
    assert f"{Path(changed).name} changed while it was being read" in refusal("out")


@pytest.mark.parametrize("location", ["out", "out/*/*.csv", "out/**/*.csv"])
@pytest.mark.parametrize(("method", "denied"), [("open", "0.csv"), ("iterdir", "private")])
def test_missing_permission_is_named(location, method, denied, monkeypatch):
    write("out/public/1.csv", HEADER + ROWS)
    write("out/private/0.csv", HEADER + ROWS)
    allowed = getattr(Path, method)

    # File modes do not bind root.
    def deny(path, *arguments, **keywords):
        if path.name == denied:
            raise PermissionError(13, os.strerror(13), str(path))
        return allowed(path, *arguments, **keywords)

    monkeypatch.setattr(Path, method, deny)
    assert f"{denied} cannot be read: permission denied" in refusal(location).lower()
