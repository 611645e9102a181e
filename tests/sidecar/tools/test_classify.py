import asyncio
import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sidecar.core.errors import SetupError, UnavailableError
from sidecar.tools.classify import ROWS_AT_ONCE, classify
from sidecar.tools.tables.opening import open_table

QUESTIONS = {"echo": {"type": "choice", "criteria": ["any"]}}


async def echo(body):
    """Its choice is the text that it was given."""
    answer = {"type": "choice", "choice": body["state"], "confidence": 0.5}
    answers = dict.fromkeys(body["questions"], answer)
    return {"answers": answers, "answered_by": {}, "usage": {"truncated": False}}


def classified(folder, content, name="in.csv", questions=QUESTIONS, ask=echo):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = open_table(folder / name, ["text"])
    asyncio.run(classify(table, questions, "auto", ask, folder / "out"))
    return (folder / "out").read_bytes().decode()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "id,text\n007, hi \n", "id,text,echo,echo_confidence\n007, hi ,hi ,0.5\n"),
        (
            "a.csv",
            '\ufeff"Text";n\r\n"a\r\nb";1,50\r\n;\r\n\r\nc',
            '\ufeff"Text";n;echo;echo_confidence\r\n"a\r\nb";1,50;"a\r\nb";0.5\r\n;;;\r\n\r\nc;;c;0.5',
        ),
        ("a.csv", "text\ra\r\rb\r", "text,echo,echo_confidence\ra,a,0.5\r,,\rb,b,0.5\r"),
        (
            "a.csv",
            "Text\nsep=,\ntext,n\na,1,,\n",
            "Text\nsep=,\ntext,n,echo,echo_confidence\na,1,a,0.5,,\n",
        ),
        (
            "a.tsv",
            'n\ttext\n1\t"Best, she said\n2\ta 12" pizza\n',
            'n\ttext\techo\techo_confidence\n1\t"Best, she said\t"""Best, she said"\t0.5\n'
            '2\ta 12" pizza\t"a 12"" pizza"\t0.5\n',
        ),
        (
            "a.tsv",
            'n\ttext\n1\t"a\n2\tb"\n',
            'n\ttext\techo\techo_confidence\n1\t"a\t"""a"\t0.5\n2\tb"\t"b"""\t0.5\n',
        ),
        (
            "a.jsonl",
            '\ufeff{"Text": "é", "n": 1.10} \r\n\r\n{}',
            '\ufeff{"Text": "é", "n": 1.10, "echo": "é", "echo_confidence": 0.5} \r\n\r\n'
            '{"echo": null, "echo_confidence": null}',
        ),
    ],
)
def test_the_file_comes_back_as_it_was_saved(tmp_path, name, content, expected):
    assert classified(tmp_path, content, name) == expected


cells = st.text(' ab,;"\n\r=é\u2028', max_size=6)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(cells, cells), max_size=6), st.sampled_from(",;\t"))
def test_every_cell_survives(tmp_path, rows, delimiter):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows([("note", "text"), *rows])
    result = classified(tmp_path, saved.getvalue())
    _, *read = csv.reader(io.StringIO(result, newline=""), delimiter=delimiter)
    assert [tuple(row[:2]) for row in read] == rows
    assert [bool(row[3]) for row in read] == [bool(text.strip()) for _, text in rows]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "＝1"])
def test_what_it_adds_is_no_formula(tmp_path, text):
    result = classified(tmp_path, f"n,text\n1,{text}\n", questions={"=q": QUESTIONS["echo"]})
    header, row = csv.reader(io.StringIO(result))
    assert (header[2:], row) == (["'=q", "'=q_confidence"], ["1", text, f"'{text}", "0.5"])


@pytest.mark.parametrize(
    ("name", "content", "mention"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "id,body\n1,a\n", "a column text"),
        ("a.csv", "text,text\na,b\n", "line 1: two columns"),
        ("a.csv", "text,Echo\na,b\n", "two columns named echo"),
        ("a.csv", "text,n\na,1\nb, c,2\n", "line 3: more cells"),
        ("a.csv", 'text,n\na,1\n"b,2\nc,3\n', "line 3: a quoted cell"),
        ("a.csv", "text\nfine\ncafé\n".encode("cp1252"), "line 3 is not UTF-8"),
        ("a.jsonl", '# a comment\n{"text": "a"}\n', "line 1: this is not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n[1]\n', "line 2: must be an object"),
        ("a.jsonl", '{"body": "a"}\n', "no row has a field text"),
    ],
)
def test_a_fault_is_named(tmp_path, name, content, mention):
    with pytest.raises(SetupError, match=mention):
        classified(tmp_path, content, name)
    assert not (tmp_path / "out").exists()


def test_rows_are_asked_together_but_few_at_once_and_stay_in_order(tmp_path):
    open_now, most = set(), []

    async def uneven(body):
        open_now.add(body["state"])
        most.append(len(open_now))
        await asyncio.sleep(int(body["state"]) % 7 / 1000)
        open_now.remove(body["state"])
        return await echo(body)

    numbers = list(map(str, range(500)))
    result = classified(tmp_path, "\n".join(["text", *numbers]), ask=uneven)
    assert [row["echo"] for row in csv.DictReader(io.StringIO(result))] == numbers
    assert ROWS_AT_ONCE // 2 < max(most) <= ROWS_AT_ONCE


def test_a_failure_halfway_leaves_the_old_output(tmp_path):
    async def failing(body):
        if body["state"] == "300":
            raise UnavailableError("gone")
        return await echo(body)

    (tmp_path / "out").write_text("old")
    with pytest.raises(UnavailableError, match="line 302: gone"):
        classified(tmp_path, "\n".join(["text", *map(str, range(500))]), ask=failing)
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "out"}
    assert (tmp_path / "out").read_text() == "old"


def test_a_json_value_is_a_state(tmp_path):
    result = classified(tmp_path, '{"text": {"subject": "Hi"}}\n', "a.jsonl")
    assert json.loads(result)["echo"] == {"subject": "Hi"}
