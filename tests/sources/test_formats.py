"""The same rows give the same Result, whatever holds them."""

import decimal
import gzip
import io
import random
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pyarrow.parquet
import pytest

import tailcheck
from making import TICKETS, by_class, findings_of, found, gate, table, write
from tailcheck.sources import extras

AWKWARD = [
    *("NA", "None", "null", "nan", "no", "true", "01", "1", "1.1", "1.10", "1e3", "-", "#N/A", "2027-01-02"),
    *("a,b", "a;b", "a|b", "a\tb", "two\nlines", 'say "hi"', '"', "it's", "back\\slash", "50%", ":name", "<unk>"),
    *("label", "prediction", "id", "Rückgabe", "請求", "возврат", "🙂", "two words", "# note"),
]


def gzipped(frame, path, writer):
    Path(path).write_bytes(gzip.compress(writer(frame).encode()))


def as_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE p ({', '.join(frame.columns)})")
        database.executemany(f"INSERT INTO p VALUES ({', '.join('?' * frame.width)})", frame.rows())


def as_parts(frame, path):
    Path(path).mkdir()
    frame[:5].write_csv(f"{path}/0.csv")
    frame[5:9].select(reversed(frame.columns)).write_parquet(f"{path}/1.parquet")
    frame[9:].write_ndjson(f"{path}/2.jsonl")


WRITERS = {
    "p.csv": pl.DataFrame.write_csv,
    "p.tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "semicolons.csv": lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True),
    "utf16.txt": lambda frame, path: write(path, frame.write_csv(line_terminator="\r\n"), "utf-16"),
    "p.csv.gz": lambda frame, path: gzipped(frame, path, pl.DataFrame.write_csv),
    "p.parquet": pl.DataFrame.write_parquet,
    "p.arrow": pl.DataFrame.write_ipc,
    "p.arrows": pl.DataFrame.write_ipc_stream,
    "p.jsonl": pl.DataFrame.write_ndjson,
    "p.jsonl.gz": lambda frame, path: gzipped(frame, path, pl.DataFrame.write_ndjson),
    "p.json": pl.DataFrame.write_json,
    "p.xlsx": pl.DataFrame.write_excel,
    "delta": pl.DataFrame.write_delta,
    "p.db": as_sqlite,
    "parts": as_parts,
}


def random_table(seed):
    draw = random.Random(seed)
    classes = draw.sample(AWKWARD, draw.randint(3, 14))
    labels = classes + draw.choices(classes, k=draw.randint(20, 80))
    columns = {
        "id": draw.sample(range(10**6), len(labels)),
        "label": labels,
        "prediction": [label if draw.random() < 0.7 else draw.choice(classes) for label in labels],
        # Halves and quarters add up exactly, in any order.
        "w": draw.choices([0.25, 0.5, 1.0, 2.5], k=len(labels)),
        "region": draw.choices(["NA", "EU"], k=len(labels)),
        "text": draw.choices([*AWKWARD, None], k=len(labels)),
    }
    return pl.DataFrame(columns).select(draw.sample(list(columns), len(columns)))


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_with_awkward_labels_give_one_result_in_every_format(seed):
    frame = random_table(seed)
    config = {"columns": {"weight": "w", "slices": ["region"]}, "gate": {"macro_f1": 0.6}}
    expected = gate(frame, **config)
    assert set(by_class(expected)) == set(frame["label"])
    for path, writer in WRITERS.items():
        writer(frame, path)
        source = {"url": f"sqlite:///{path}", "query": "select * from p"} if path == "p.db" else path
        result = gate(None, data={"predictions": source}, **config)
        assert findings_of(result) == findings_of(expected), f"{path}: {result.explanation()}"


@pytest.mark.parametrize("path", ["p.csv", "p.csv.gz", "p.parquet", "p.arrows", "p.jsonl", "p.xlsx"])
def test_standard_input_takes_any_file(path, monkeypatch):
    WRITERS[path](table(TICKETS), path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(path).read_bytes())))
    assert tailcheck.score("-").scores.accuracy == 0.785


@pytest.mark.parametrize("orient", ["records", "columns", "split", "table"])
def test_json_is_read_in_the_shapes_that_pandas_writes(orient):
    table(TICKETS).to_pandas().to_json("p.json", orient=orient)
    assert tailcheck.score("p.json").scores.accuracy == 0.785


def test_integer_labels_match_the_same_numbers_as_text():
    write("p.jsonl", '{"label": 1, "prediction": "1"}\n{"label": 2, "prediction": "1"}\n')
    assert tailcheck.score("p.jsonl").scores.accuracy == 0.5


def test_format_is_told_from_the_content_and_not_the_name():
    table(TICKETS).write_parquet("p.csv")
    assert tailcheck.score("p.csv").rows == 200


@pytest.mark.parametrize("path", ["p.csv", "p.parquet", "p.arrow", "p.jsonl"])
def test_brackets_in_a_name_are_no_pattern(path):
    WRITERS[path](table("a>b*5 b>b"), path.replace("p.", "p1."))
    WRITERS[path](table("a>a b>b"), name := path.replace("p.", "p[1]."))
    assert tailcheck.score(name).rows == 2


def test_folder_skips_markers_and_matches_columns_by_name():
    write("out/part-0.csv", "label,prediction\na,a\na,b\n")
    write("out/part-1.csv", "prediction,label\na,b\nb,b\nb,b\n")
    write("out/part-2.csv", "label,prediction\n")
    for hidden in ("_SUCCESS", ".part-0.csv.crc", "_logs/part-3.csv"):
        write(f"out/{hidden}", "")
    result = tailcheck.score("out")
    assert (result.rows, by_class(result)["a"].support) == (5, 2)


@pytest.mark.parametrize(("pattern", "rows"), [("out/*.csv", 2), ("out/**/*.csv", 5), ("out/*", 5)])
def test_glob_reads_each_match_once(pattern, rows):
    write("out/0.csv", "label,prediction\na,a\nb,b\n")
    write("out/more/1.csv", "label,prediction\na,a\nb,b\nb,a\n")
    assert tailcheck.score(pattern).rows == rows


def test_parts_may_differ_in_the_type_of_their_labels_and_ids():
    Path("out").mkdir()
    pl.DataFrame({"id": [1, 2], "label": [1, 2], "prediction": [1, 2]}).write_parquet("out/0.parquet")
    pl.DataFrame({"id": ["3", "x"], "label": ["1", "2"], "prediction": [2.0, 2.0]}).write_parquet("out/1.parquet")
    pl.DataFrame({"id": [5], "label": pl.Series([1], dtype=pl.Int8), "prediction": [1]}).write_ipc("out/2.arrow")
    result = tailcheck.score("out")
    assert (list(by_class(result)), result.scores.accuracy) == (["1", "2"], 0.8)


@pytest.mark.parametrize("location", ["out", "out/*/*/*/*.parquet"])
def test_hive_folders_supply_the_label_the_split_and_a_slice(location):
    cells = "a/b>a/b>test>de*6 a/b>c>test>en*2 c>c>test>en*8 a/b>>train>de*8 c>>train>en*8"
    frame = table(cells, columns=["label", "prediction", "split", "language"])
    frame.to_pandas().to_parquet("out", partition_cols=["split", "language", "label"], index=False)
    config = {"columns": {"slices": ["language"]}, "gate": {"macro_f1": 0.5}}
    result = gate(location, **config)
    assert result.rows == 16
    assert findings_of(result) == findings_of(gate(frame, **config))


def test_null_partition_is_a_missing_label():
    write("out/label=a/0.csv", "id,prediction\n1,a\n")
    write("out/label=__HIVE_DEFAULT_PARTITION__/0.csv", "id,prediction\n2,a\n")
    assert found(gate("out", gate={"accuracy": 0.5})) == {"labels.missing"}


def test_folder_above_the_table_is_a_column_only_if_the_config_names_it():
    path = write("runs/id=7/split=0.2/language=de/p.csv", "label,prediction\na,a\nb,b\n")
    assert gate(path, columns={"slices": ["language"]}, gate={"accuracy": 0.5}).verdict == "passed"


def test_delta_table_is_read_at_its_latest_version():
    table("a>b*7 b>a").write_delta("delta")
    table(TICKETS).write_delta(
        "delta", mode="overwrite", delta_write_options={"partition_by": ["label"], "schema_mode": "overwrite"}
    )
    result = tailcheck.score("delta")
    assert (result.rows, result.scores.accuracy) == (200, 0.785)


def test_workbook_with_two_tables_needs_the_sheet_named():
    import xlsxwriter

    with xlsxwriter.Workbook("p.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Exported nightly")
        table("a>a b>b").write_excel(book, "Old", position="C4")
        table(TICKETS).write_excel(book, "New")
    assert "data.sheet" in gate("p.xlsx", gate={"accuracy": 0.5}).explanation()
    assert [gate("p.xlsx", data={"sheet": s}, gate={"accuracy": 0.5}).rows for s in ("Old", "New")] == [2, 200]


@pytest.mark.parametrize(
    ("source", "extra"),
    [
        ("p.xlsx", "excel"),
        ("delta", "delta"),
        ("s3://b/p.csv", "s3"),
        ({"url": "sqlite:///p.db", "query": "x"}, "sql"),
    ],
)
def test_missing_extra_gives_its_install_command(source, extra, monkeypatch, dead_port):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{dead_port}")
    if extra in ("excel", "delta"):
        WRITERS[source](table("a>a b>b"), source)
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    result = gate(None, data={"predictions": source}, gate={"accuracy": 0.5})
    assert result.verdict == "invalid"
    assert f'pip install ".[{extra}]"' in result.explanation()


def test_an_unused_column_may_have_a_type_that_polars_cannot_read():
    wide = pyarrow.array([decimal.Decimal(1)] * 4, pyarrow.decimal256(76, 38))
    pyarrow.parquet.write_table(table("a>a*2 b>b b>a").to_arrow().append_column("sum", wide), "p.parquet")
    assert tailcheck.score("p.parquet", outputs={"errors": "wrong.csv"}).rows == 4
    assert pl.read_csv("wrong.csv").height == 1
