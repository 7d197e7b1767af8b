"""Files as people, Windows and spreadsheets save them give the clean file's result."""

import json

import polars as pl
import pytest

import tailcheck
from making import ANY, by_class, findings_of, found, gate, long_tailed, write

CLEAN = "id,label,prediction,w\n1,Rückgabe,Rückgabe,0.5\n2,Gebühr,Rückgabe,1.25\n3,Gebühr,Gebühr,2\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, _, ROWS = CLEAN.partition("\n")
# More than the reader looks at before it chooses how to read a file.
LONG = "label,prediction\n" + "cat,cat\ndog,cat\n" * 6000
SAVED = {
    "semicolons and decimal commas": SEMICOLONS,
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
    "pipes": CLEAN.replace(",", "|"),
    "a sep line": f"sep=;\n{SEMICOLONS}",
    "a byte-order mark, CRLF, padding and empty rows": "\ufeff"
    + (SEMICOLONS.title().replace(";", " ; ") + "\n;;;\n").replace("\n", "\r\n"),
    "lone CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "no final line end": CLEAN.strip(),
    "a title": f"Nightly export\n\n{CLEAN}",
    "a padded title and metadata": f"Export,,,\nModel,v3,,\n{CLEAN}",
    "group names above the header": f"Row,Truth,Model,Sampling\n{CLEAN}",
    "other usual names": f"ID,y_true,Y Pred,W\n{ROWS}",
    "quotes after padding": CLEAN.replace(",Gebühr", ', "Gebühr"'),
    "a separator after every row": f"{HEADER}\n" + ROWS.replace("\n", ",\n"),
    "decomposed accents on one side": CLEAN.replace("ü", "u\u0308", 1),
    "a stray zero byte": CLEAN.replace("\n2,", "\n2\0,"),
}


def weighted(path):
    return gate(path, columns={"weight": "w"}, gate={"accuracy": 0.5})


@pytest.mark.parametrize("way", SAVED)
def test_text_saved_another_way_gives_the_clean_result(way):
    result = weighted(write("p.csv", SAVED[way]))
    assert result.rows == 3, result.explanation()
    assert result.scores.accuracy == pytest.approx(2.5 / 3.75)
    assert findings_of(result) == findings_of(weighted(write("clean.csv", CLEAN)))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((encoding, "Rückgabe") for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        *(("cp1251", "Возврат"), ("cp932", "請求")),
    ],
)
def test_other_encodings_keep_their_labels(encoding, name):
    result = tailcheck.score(write("p.txt", f"label\tprediction\r\n{name}\t{name}\r\nb\t{name}\r\n", encoding))
    assert by_class(result)[name].precision == 0.5


def test_guessed_code_page_is_noted_and_can_be_named():
    write("p.csv", "label,prediction\n청구,청구\nb,b\n", "cp949")
    assert "data.encoding" in " ".join(tailcheck.score("p.csv").notes)
    assert "청구" in by_class(tailcheck.score("p.csv", overrides={"data.encoding": "cp949"}))


@pytest.mark.parametrize("ending", ['cat, "cat"\n', '"cat" ,"cat" \n', "cat,cat\r", "café,café\n"])
def test_untidiness_far_into_a_file_is_repaired_too(ending):
    result = tailcheck.score(write("p.csv", LONG + ending, "cp1252"))
    assert result.scores.accuracy == pytest.approx(6001 / 12001)


@pytest.mark.parametrize(("separator", "quotes"), [("\t", ('"so', 'he said"')), (",", ('5" disk', '3" disk'))])
def test_quotes_that_are_only_characters_swallow_no_rows(separator, quotes):
    text = f"text,label,prediction\n{quotes[0]},a,b\nx,b,b\n{quotes[1]},a,a\n"
    assert tailcheck.score(write("p.csv", text.replace(",", separator))).rows == 3


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + SEMICOLONS.replace("\n", "\r\n"),
        'text,label,prediction,note\n"one, ""two""\n\nthree",a,a,\nx,b,b,\n',
        "label,prediction\nprediction,prediction\nlabel,label\n",
        '{"label": "é", "prediction": "é"}\n{"label": "b", "prediction": "é"}\n',
    ],
)
def test_clean_utf8_never_takes_the_slow_reader(text, monkeypatch):
    monkeypatch.delattr("tailcheck.sources.formats.delimited.rewrite")
    assert tailcheck.score(write("p.txt", text)).verdict == "passed"


@pytest.mark.parametrize(
    "text",
    [
        "label;prediction;w\na;a;1.250\nb;a;0,5\n",
        "label;prediction;w\na;a;1.250\nb;a;870\n",
        "label\tprediction\tw\na\ta\t1,250\nb\ta\t0.5\n",
        'label,prediction,w\na,a,"1,250"\nb,a,870\n',
    ],
)
def test_weight_that_may_have_a_thousands_separator_is_refused(text):
    assert found(weighted(write("p.csv", text))) == {"values.valid"}


@pytest.mark.parametrize("mark", ".,")
def test_three_decimals_are_read_as_the_rest_of_their_column_is(mark):
    write("p.csv", "label;prediction;w\na;a;1.500\nb;a;0.500\n".replace(".", mark))
    assert weighted("p.csv").scores.accuracy == 0.75


def test_workbook_may_hold_decimal_commas_as_text():
    pl.DataFrame({"label": ["a", "b"], "prediction": ["a", "a"], "w": ["1,5", "0,5"]}).write_excel("p.xlsx")
    assert weighted("p.xlsx").scores.accuracy == 0.75


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_config_and_class_list_may_be_saved_by_any_editor(encoding, end):
    write("p.csv", CLEAN)
    write("classes.txt", "Rückgabe\nGebühr\n\n".replace("\n", end), encoding)
    config = 'data.predictions = "p.csv"\nlabels.classes = "classes.txt"\ngate.classes."Gebühr".recall = 0.6\n'
    write("tailcheck.toml", config.replace("\n", end), encoding)
    assert found(tailcheck.check(save=False)) == {"gate.class_recall:Gebühr"}


def test_markup_and_control_characters_in_labels_stay_text(cli):
    write("p.csv", "label,prediction\n[/red]x,[/red]x\n<unk>,<unk>\n\x1b[2Jy,\x1b[2Jy\n")
    run = cli("score", "p.csv")
    assert run.code == 0
    assert "[/red]x" in run.text and "<unk>" in run.text and "\x1b[2J" not in run.text


FILLER = "plain,a,b\n" * 8000


@pytest.mark.parametrize("filler", ["", FILLER], ids=["early", "late"])
@pytest.mark.parametrize("text", [r"5\" screen", r"a \"big, big\" one", r"size 7\""])
def test_quotes_that_spark_escapes_lose_no_row(text, filler):
    path = write("p.csv", f'text,label,prediction\n{filler}"{text}",a,b\nx,b,a\nx,b,b\n"{text}",a,a\nx,b,b\n')
    assert tailcheck.score(path).rows == 5 + filler.count("\n")


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize("between", [0, 100])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (1, 2, 0)], ids=["first", "between", "last"])
def test_stray_quotes_that_swallow_rows_are_refused(separator, between, order):
    rows = [("text", "label", "prediction"), ("x", "a", "b"), ("x", "b", "a"), ('"hello', "a", "b")]
    rows += [("x", "a", "b")] * between + [('bye"', "a", "a")]
    result = gate(
        write("p.csv", "".join(separator.join(row[at] for at in order) + "\n" for row in rows)), gate=ANY
    )
    assert "quote on line 4 that swallows" in result.explanation()


@pytest.mark.parametrize(
    "text", ["Hi, my card, it broke\nThanks", "Sent 1,000,000\nand 2,000,000\n", "a,b,c\n1,2,3"]
)
def test_text_of_several_lines_is_one_row(text):
    pl.DataFrame({"text": [text, "x"], "label": ["card", "sum"], "prediction": ["sum", "sum"]}).write_csv("p.csv")
    assert tailcheck.score("p.csv").rows == 2


@pytest.mark.parametrize("text", ["Did it work?\n0, it did not", "Too dear.\n1,000 dollars", "Hi,\nThanks,\nBob"])
@pytest.mark.parametrize("order", [["label", "text"], ["text", "label"]])
def test_training_text_of_several_lines_is_not_taken_for_swallowed_rows(text, order):
    pl.DataFrame({"label": [0, 1, 0], "text": [text, "Thanks", "x"]}).select(order).write_csv("train.csv")
    assert gate("0>0 1>1", data={"train": "train.csv"}, gate=ANY).passed


def test_json_keys_that_first_appear_far_down_are_not_overlooked():
    def lines(**row):
        return "".join(json.dumps({"label": label, **row}) + "\n" for label in "ab" * 2000)

    assert found(
        gate(write("p.jsonl", lines(prediction="a") + lines(prediction="a", split="train")), gate=ANY)
    ) == {"values.valid"}
    assert (
        gate(write("p.jsonl", lines(split="train") + lines(prediction="a", split="test")), gate=ANY).rows == 4000
    )


def test_unused_integer_of_any_width_does_no_harm():
    assert tailcheck.score(write("p.jsonl", json.dumps({"label": "a", "prediction": "a", "h": 2**130}))).rows == 1


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("labels.abstain = True", "lower case"),
        ("[rare]\n[rare]", "opened once"),
        ("store: here", "YAML"),
        ("gate.macro_f1 = 0,5", "as in 0.5"),
        (r'data.train = "out\new.csv"', "single quotes"),
        (r'data.train = "C:\Users\p.csv"', "single quotes"),
        ('data.train = ["a.csv", "b.csv"]', "a folder or a glob"),
        ('data.encoding = "hex"', "not an encoding"),
        ("gate.classes.cat = 0.2", "{ recall = 0.5 }"),
        ('labels.classes = "cat,dog"', "labels.classes is a list"),
        ('[waiver]\ncheck = "*"', "[[waiver]]"),
    ],
)
def test_config_as_people_mistype_it_gets_the_fix(line, says):
    long_tailed(9, 2).write_csv("p.csv")
    result = tailcheck.check(write("c.toml", f'data.predictions = "p.csv"\ngate.accuracy = 0.1\n{line}\n'))
    assert (result.verdict, says in result.explanation()) == ("invalid", True), result.explanation()
