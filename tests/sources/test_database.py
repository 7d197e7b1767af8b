"""SQL sources. What holds for both SQLite and PostgreSQL is tested on both."""

import os
import uuid
from importlib import import_module

import pytest
import sqlalchemy

import tailcheck
from making import ANY, TICKETS, by_class, findings_of, found, gate, table, write
from tailcheck.sources.database import Database, limited

FLOOR = {"macro_f1": 0.6}
POSTGRES = pytest.param("postgresql", marks=pytest.mark.services)
only_postgres = pytest.mark.parametrize("sql", [POSTGRES], indirect=True)


class Sql:
    def __init__(self, url):
        self.engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
        self.is_sqlite = url.startswith("sqlite")

    def run(self, *statements):
        with self.engine.connect() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def load(self, frame, name="p", text="text"):
        types = (
            f"{c} {'float8' if t.is_float() else 'int8' if t.is_integer() else text}"
            for c, t in frame.schema.items()
        )
        self.run(f"CREATE TABLE {name} ({', '.join(types)})")
        with self.engine.connect() as connection:
            insert = sqlalchemy.table(name, *map(sqlalchemy.column, frame.columns)).insert()
            connection.execute(insert, frame.to_dicts())


@pytest.fixture(params=["sqlite", POSTGRES])
def sql(request, folder, monkeypatch):
    """An empty database, whose URL is in DB_URL."""
    url = f"sqlite:///{folder}/p.db"
    if request.param == "postgresql":
        server, name = request.getfixturevalue("postgres_server"), f"d{uuid.uuid4().hex}"
        Sql(f"{server}/postgres").run(f"CREATE DATABASE {name}")
        url = f"{server}/{name}"
    monkeypatch.setenv("DB_URL", url)
    return Sql(url)


@pytest.fixture
def fetched(monkeypatch):
    """The number of rows in each batch that comes from a database, after the first sample."""
    sizes, fetch = [], Database._fetch

    def measured(*arguments):
        shards = fetch(*arguments)
        sizes.extend(shard.rows for shard in shards)
        return shards

    monkeypatch.setattr(Database, "_fetch", measured)
    return sizes


def query(text="select * from p"):
    return {"url": "${DB_URL}", "query": text}


def check(text="select * from p", data=None, **config):
    return gate(None, data={"predictions": query(text), **(data or {})}, gate=FLOOR, **config)


def test_database_does_the_counting(sql, fetched):
    sql.load(table(TICKETS))
    counted, whole = check(), gate(TICKETS, gate=FLOOR)
    assert findings_of(counted) == findings_of(whole)
    assert fetched == [9]


def test_weights_slices_and_splits_are_counted_by_the_database_too(sql, fetched):
    cells = "a>a>de>test>2*30 a>b>en>test>0.5*10 b>b>en>TEST>1*40 a>>de>train>1*50 b>>de>train>1*50"
    frame = table(cells, ids="", columns=["label", "prediction", "language", "split", "w"]).cast({"w": float})
    sql.load(frame)
    columns = {"weight": "w", "slices": ["language"]}
    assert findings_of(check(columns=columns)) == findings_of(gate(frame, columns=columns, gate=FLOOR))
    assert fetched == [5]


def test_collation_that_ignores_case_merges_no_labels_or_ids(sql):
    if not sql.is_sqlite:
        sql.run("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    sql.load(
        table("x>C>C X>c>c y>c>C Y>C>c", ids="", columns=["id", "label", "prediction"]), text="text COLLATE nocase"
    )
    result = check()
    assert (set(by_class(result)), result.scores.accuracy) == ({"C", "c"}, 0.5)


@pytest.mark.parametrize("sql", ["sqlite"], indirect=True)
def test_text_after_many_numbers_is_compared_exactly(sql):
    rows = ", ".join(["(1, 1)"] * 150 + ["('C', 'C')", "('c', 'c')", "('c', 'C')"])
    sql.run("CREATE TABLE p (label COLLATE nocase, prediction COLLATE nocase)", f"INSERT INTO p VALUES {rows}")
    assert by_class(check())["c"].recall == 0.5


@pytest.mark.parametrize("id_", ["'r7'", "' r7 '", "NULL", "''", "'r7\xa0'"])
def test_repeated_or_missing_id_is_judged_as_in_a_file(id_, sql):
    sql.load(table(TICKETS))
    sql.run(f"INSERT INTO p VALUES ({id_}, 'billing', 'billing')")
    result = check()
    assert found(result) == {"ids.unique"}
    assert ("r7" if "r7" in id_ else "no id") in result.explanation()


def test_query_may_hold_percent_signs_colons_comments_and_a_semicolon(sql):
    sql.load(table(TICKETS))
    text = """select id, label as "50% :true", prediction from p -- nightly
              where id like 'r%' and label <> ':name' and label <> '%s';"""
    assert check(text, columns={"label": "50% :true"}).rows == 200


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        ("select * from absent", "table.readable"),
        ("delete from p returning *", "table.readable"),
        ("select * from p where 1 = 0", "table.rows"),
        ("select label, label as prediction, prediction from p", "table.columns"),
    ],
)
def test_faulty_query_is_the_fault_of_the_input(text, failure, sql):
    sql.load(table(TICKETS))
    assert found(check(text)) == {failure}
    assert check().rows == 200


def test_id_check_and_counts_see_one_snapshot(sql, monkeypatch):
    sql.run(*["PRAGMA journal_mode = WAL"] * sql.is_sqlite)
    sql.load(table(TICKETS))
    counts = Database.counts

    def after_a_write(*arguments):
        sql.run("INSERT INTO p SELECT * FROM p")
        return counts(*arguments)

    monkeypatch.setattr(Database, "counts", after_a_write)
    assert check().rows == 200
    assert found(check()) == {"ids.unique"}


def test_pairing_fetches_rows(sql):
    worse = table(TICKETS.replace("technical>technical", "technical>billing"))
    sql.load(worse.reverse())
    sql.load(table(TICKETS), "old")
    result = check(regression={"baseline": query("select * from old")})
    assert result.comparison.paired
    assert findings_of(result) == findings_of(gate(worse, TICKETS, gate=FLOOR))


def test_leakage_and_labels_kept_apart_fetch_rows(sql):
    sql.load(table(TICKETS))
    data = {
        "truth": query("select id, label from p"),
        "train": query("select id, label from p where id like '%7'"),
    }
    result = check("select id, prediction from p", data)
    assert result.scores.accuracy == 0.785
    assert "split.leakage" in found(result)


def test_promoted_rows_outlive_the_table(sql):
    sql.load(table(TICKETS))
    config = {"data": {"predictions": query()}, "regression": {}}
    tailcheck.check(config)
    tailcheck.promote(config=config)
    sql.run("UPDATE p SET prediction = 'billing' WHERE label = 'technical'")
    result = tailcheck.check(config)
    assert (result.verdict, result.comparison.paired) == ("blocked", True)


def test_window_runs_the_query_for_each_day(sql):
    sql.load(table("a>a>2027-01-01 b>b>2027-01-02*2 b>a>2027-01-04", columns=["label", "prediction", "day"]))
    data = {"predictions": query("select * from p where day = '{date}'"), "window": "2d"}
    whole, gap = (tailcheck.check({"data": data, "gate": FLOOR}, date=d) for d in ("2027-01-02", "2027-01-04"))
    assert whole.rows == 3
    assert "no rows for 2027-01-03" in gap.explanation()


def test_age_of_a_query_is_unknown_and_fails(sql):
    sql.load(table(TICKETS))
    assert found(check(data={"max_age": "1d"})) == {"table.fresh"}


@only_postgres
@pytest.mark.parametrize("form", ["{}", "to_jsonb({})"])
def test_arrays_are_label_sets(form, sql):
    sql.run(
        "CREATE TABLE p (label text[], prediction text[])",
        "INSERT INTO p VALUES ('{a,b}', '{a}'), ('{b}', '{b}'), ('{}', '{}')",
    )
    result = check(f"select {form.format('label')} as label, {form.format('prediction')} as prediction from p")
    assert {name: entry.recall for name, entry in by_class(result).items()} == {"a": 1, "b": 0.5}


@only_postgres
@pytest.mark.parametrize("kind", ["boolean", "numeric(3, 1)", "char(4)", "real", "bit_name"])
def test_typed_columns_score_alike_counted_or_fetched(kind, sql):
    sql.run(
        "CREATE TYPE bit_name AS ENUM ('0', '1')",
        f"CREATE TABLE p (id uuid DEFAULT gen_random_uuid(), label {kind}, prediction {kind})",
        "INSERT INTO p (label, prediction) VALUES ('1', '1'), ('0', '1'), ('0', '0'), ('0', '0')",
    )
    counted, rows = check(), check("select id, prediction from p", {"truth": query()})
    assert counted.scores.accuracy == 0.75
    assert counted.confusion == rows.confusion


@only_postgres
@pytest.mark.parametrize(("text", "password", "code"), [("p", "", 0), ("absent", "", 2), ("p", "wrong", 3)])
@pytest.mark.parametrize("inline", [False, True])
def test_password_is_in_no_output_and_no_saved_file(text, password, code, inline, sql, cli, folder, monkeypatch):
    sql.load(table(TICKETS))
    monkeypatch.setenv("DB_URL", url := os.environ["DB_URL"].replace("secret", f"secret{password}"))
    source = f'{{ url = "{url if inline else "${DB_URL}"}", query = "select * from {text}" }}'
    write("tailcheck.toml", f"data.predictions = {source}\ngate.accuracy = 0.5")
    run = cli("check", "--no-prefect", "--verbose", "--promote", "--json", "-")
    saved = b"".join(path.read_bytes() for path in folder.glob(".tailcheck/**/*") if path.is_file())
    assert run.code == code
    assert "hunter2" not in run.text and b"hunter2" not in saved


@pytest.mark.parametrize("password", ["hunter2secret", "hunter2%40secret"])
def test_unreachable_server_is_no_verdict_and_shows_no_password(password, cli, dead_port, monkeypatch):
    monkeypatch.setenv("DB_URL", f"postgresql://ml:{password}@127.0.0.1:{dead_port}/ml")
    write("tailcheck.toml", 'data.predictions = { url = "${DB_URL}", query = "select 1" }\ngate.accuracy = 0.5')
    run = cli("check", "--no-prefect", "--verbose")
    assert run.code == 3
    assert "did not answer" in run.text and "hunter2" not in run.text


def test_unset_variable_is_named(monkeypatch):
    monkeypatch.delenv("DB_URL", raising=False)
    assert "DB_URL is not set" in check().explanation()


def test_missing_sqlite_file_is_not_created(folder):
    result = gate(None, data={"predictions": {"url": "sqlite:///p.db", "query": "select 1"}}, gate=FLOOR)
    assert (found(result), list(folder.iterdir())) == ({"table.readable"}, [])


def test_query_may_end_in_a_comment(sql):
    sql.load(table(TICKETS))
    assert check("select * from p; -- nightly\n").rows == 200


def test_column_whose_name_holds_the_word_locked_is_no_outage(sql):
    sql.load(table(TICKETS))
    assert found(check("select label, prediction, blocked from p")) == {"table.readable"}


@only_postgres
@pytest.mark.parametrize("missing", ["'null'::jsonb", "'NaN'::numeric", "'NaN'::float8"])
def test_database_counts_as_missing_what_is_missing_when_fetched(sql, missing):
    kind = missing.partition("::")[2]
    rows = f"select x as label, x as prediction from (values ('1'::{kind}), ('2'), ({missing})) as v(x)"
    assert found(check(rows)) == {"labels.missing"}


@only_postgres
def test_database_that_does_not_exist_is_no_outage(sql, monkeypatch):
    monkeypatch.setenv("DB_URL", f"{os.environ['DB_URL']}_other")
    assert found(check()) == {"table.readable"}


@pytest.mark.services
def test_postgres_types_are_spelled_alike_counted_or_fetched(postgres_server):
    values = (
        "(0::numeric(38,10), timestamptz '2027-01-01 12:00+01', 'infinity'::date), (1, '2027-01-02', '2027-01-01')"
    )
    query = f"select label, label as prediction, at, until from (values {values}) as t (label, at, until)"
    config = {
        "data.predictions": {"url": f"{postgres_server}/postgres", "query": query},
        "columns.slices": ["at"],
        "gate": ANY,
    }
    counted, fetched = (
        tailcheck.check(config, save=False, outputs=outputs) for outputs in ({}, {"errors": "e.csv"})
    )
    assert (counted.passed, findings_of(counted)) == (True, findings_of(fetched))


@pytest.mark.parametrize(
    ("dialect", "says"), [("mssql", "TOP 5"), ("oracle", "FETCH FIRST 5"), ("sqlite", "LIMIT 5")]
)
def test_the_sample_is_asked_for_in_each_databases_own_words(dialect, says):
    assert says in limited(import_module(f"sqlalchemy.dialects.{dialect}").dialect(), 5)
