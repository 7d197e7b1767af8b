"""Tables and the store on S3, against a local server."""

from pathlib import Path

import pytest

import tailcheck
from making import ANY, TICKETS, findings_of, found, gate, table, write
from tailcheck.store.store import Store

FLOOR = {"macro_f1": 0.6}


@pytest.mark.parametrize(
    ("name", "writer"), [("p.csv", "csv"), ("p [1].parquet", "parquet"), ("p.jsonl", "ndjson"), ("delta", "delta")]
)
def test_table_in_a_bucket_reads_as_it_does_on_disk(name, writer, bucket):
    getattr(table(TICKETS), f"write_{writer}")(name)
    result = gate(bucket.put(name), data={"max_age": "1h"}, gate=FLOOR)
    assert result.rows == 200, result.explanation()
    assert findings_of(result) == findings_of(gate(name, data={"max_age": "1h"}, gate=FLOOR))


@pytest.mark.parametrize("pattern", ["out", "out/", "out/*", "out/*/*.parquet", "out/**/*.parquet"])
def test_folder_or_glob_in_a_bucket_reads_hive_parts(pattern, bucket):
    for (label,), part in table(TICKETS).group_by("label"):
        part.drop("label").write_parquet(f"out/label={label}/0.parquet", mkdir=True)
    write("out/_SUCCESS", "")
    bucket.put("out")
    bucket.put(write("out-old/0.csv", "label,prediction\na,a\n"))
    result = gate(f"{bucket.url}/{pattern}", gate=FLOOR)
    assert (result.rows, result.verdict) == (200, "passed"), result.explanation()


@pytest.mark.parametrize("location", ["/p.csv", "/out/*.parquet", "-other/p.parquet"])
def test_missing_object_or_bucket_is_the_fault_of_the_input(location, bucket):
    assert found(gate(bucket.url + location, gate=FLOOR)) == {"table.readable"}


def test_truncated_object_is_refused(bucket):
    table(TICKETS).write_parquet("p.parquet")
    Path("p.parquet").write_bytes(Path("p.parquet").read_bytes()[:-20])
    assert found(gate(bucket.put("p.parquet"), gate=FLOOR)) == {"table.readable"}


def test_variable_in_a_url_is_shown_by_its_name(bucket, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2secret")
    bucket.put(write("hunter2secret/p.csv", "label,prediction\na,a\nb\n"))
    result = gate(bucket.url + "/${TOKEN}/", gate=FLOOR)
    assert "${TOKEN}/p.csv has 1 field" in result.explanation()
    assert "hunter2secret" not in result.model_dump_json()


def test_store_in_a_bucket_keeps_runs_and_the_baseline(bucket):
    config = {"store": f"{bucket.url}/store", "data": {"predictions": f"{bucket.url}/p.csv"}, "regression": {}}
    table(TICKETS).write_csv("p.csv")
    bucket.put("p.csv")
    first = tailcheck.check(config)
    assert found(first) == {"baseline.present"}
    assert tailcheck.promote(config=config).run_id == first.run_id

    table(TICKETS.replace("technical>technical", "technical>billing")).write_csv("p.csv")
    bucket.put("p.csv")
    second = tailcheck.check(config)
    assert (second.verdict, second.comparison.paired) == ("blocked", True)
    history = tailcheck.history(config)
    assert {run.run_id for run in history.runs} == {first.run_id, second.run_id}
    assert [path.name for path in Path().iterdir()] == ["p.csv"]


def test_folder_above_a_delta_table_does_not_read_its_deleted_files(bucket):
    table("a>a*50 b>b*50", ids=None).write_delta("lake/t")
    table(TICKETS, ids=None).write_delta("lake/t", mode="overwrite")
    write("lake/t_$folder$", "")
    assert [gate(place, gate=FLOOR).rows for place in ("lake", bucket.put("lake"))] == [200, 200]


def test_store_in_a_missing_bucket_is_invalid_and_the_reports_are_written(bucket, monkeypatch):
    monkeypatch.setenv("STORE", f"{bucket.url}-other/hunter2secret")
    config = {"store": "${STORE}", "gate": FLOOR}
    assert tailcheck.check(config, predictions=table(TICKETS), outputs={"json": "r.json"}).verdict == "invalid"
    assert "hunter2secret" not in Path("r.json").read_text()
    with pytest.raises(tailcheck.InputError, match="bucket does not exist"):
        tailcheck.history(config)


@pytest.mark.parametrize("is_remote", [False, True])
def test_of_two_promotions_of_one_number_one_is_refused(bucket, is_remote, monkeypatch):
    config = {"store": bucket.url if is_remote else "store", "gate": ANY}
    tailcheck.check(config, predictions=table(TICKETS), promote=True)
    # As if both had looked before either wrote.
    monkeypatch.setattr(Store, "last_promotion", lambda store: (0, None))
    late = tailcheck.check(config, predictions=table(TICKETS), promote=True)
    assert (found(late, "warn"), len(tailcheck.history(config).promotions)) == ({"promotion.allowed"}, 1)


def test_an_unfinished_job_or_a_path_into_a_delta_table_is_refused(bucket):
    write("out/part-0.csv", table(TICKETS).write_csv())
    write("out/_temporary/0/part-1.csv", "label,prediction\n")
    table(TICKETS).with_columns(day=1).write_delta("t", delta_write_options={"partition_by": ["day"]})
    assert "not fully written" in gate(bucket.put("out"), gate=ANY).explanation()
    assert "inside a Delta table" in gate(f"{bucket.put('t')}/day=1", gate=ANY).explanation()


def test_a_named_profile_is_enough_to_read_parquet_and_delta(bucket, monkeypatch):
    table(TICKETS).write_parquet("p.parquet"), table(TICKETS).write_delta("t")
    places = bucket.put("p.parquet"), bucket.put("t")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID"), monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv(
        "AWS_SHARED_CREDENTIALS_FILE", write("keys", "[work]\naws_access_key_id = w\naws_secret_access_key = s\n")
    )
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert [gate(place, gate=ANY).rows for place in places] == [200, 200]
