"""Files as people, Windows and spreadsheets save them give the clean file's result."""

import polars as pl
import pytest

import tailcheck
from making import by_class, findings_of, found, gate, write
from tailcheck.tables.readers import detect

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
    monkeypatch.delattr(detect, "_open_slowly")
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
