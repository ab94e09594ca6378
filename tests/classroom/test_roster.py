import pytest

from gpulab.classroom.roster import Student, read_roster

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (81)
,,,,,Manual Posting
    Points Possible,,,,,10.00
"Lastné, First",101,9001,S1,A,7.00
"Student, Test",102,,0a1b2c,A,
"""
SHEET = "Login,First name,Last name,E-mail\ns1,First,Lastné,s1@example.org\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "class list.csv").write_bytes(text.encode(encoding))
    return read_roster(tmp_path / "class list.csv")


@pytest.mark.parametrize(
    "text",
    [CANVAS, CANVAS.replace("Points Possible", "Puntos posibles"), CANVAS.replace("101", "101.0")],
)
def test_canvas_rows_that_are_not_students_are_left_out(tmp_path, text):
    assert read(tmp_path, text) == [Student("s1", "First", "Lastné", "", "101")]


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        SHEET.replace("\n", "\r"),
        "sep=;\n" + SHEET.replace(",", ";"),
        SHEET.replace(",", "\t"),
        SHEET.replace(",", " , "),
        "Spring term,,,\n\n" + SHEET.replace("Login", "USER NAME") + ",,,\n\n",
        SHEET + SHEET.partition("\n")[2],
        "name,email,login\nFirst Lastné,s1@example.org,S1",
    ],
)
def test_a_spreadsheet_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [Student("s1", "First", "Lastné", "s1@example.org", "")]


@pytest.mark.parametrize(
    ("text", "encoding", "words"),
    [
        (SHEET, "cp1252", "CSV UTF-8"),
        ("name\nFirst Last\n", "utf-8", "no column of logins"),
        ("login\n", "utf-8", "no students"),
        (SHEET + "S1,Other,Name,\n", "utf-8", "line 3: another student"),
        (SHEET + ",No,Login,\n", "utf-8", "line 3: there is no login"),
        (CANVAS + '"Added, Late",,,,A,\n', "utf-8", "line 6: there is no login"),
        (SHEET + "20260123.0,A,B,\n", "utf-8", "line 3: .* saved as a number"),
        (SHEET + "2.02601E+11,A,B,\n", "utf-8", "line 3: .* saved as a number"),
        (SHEET + "../s2,A,B,\n", "utf-8", "not a login"),
        ("name,login\nLast, First,s1\n", "utf-8", "line 2: there are more cells"),
    ],
)
def test_what_is_ambiguous_is_refused_by_line(tmp_path, text, encoding, words):
    with pytest.raises(ValueError, match=words):
        read(tmp_path, text, encoding)
