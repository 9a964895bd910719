"""`environment_file`, against python-dotenv."""

from io import StringIO

import pytest
from dotenv import dotenv_values
from dotenv.parser import parse_stream
from hypothesis import given, settings
from hypothesis import strategies as st

from resqd import ConfigError
from resqd.config.environment_file import parse
from resqd.config.reader import read_environment

VALUES = st.lists(st.sampled_from([*" \t#'\"\\=né", "${A}", " # ", "\nB="]), max_size=7).map("".join)
LINES = st.builds(
    "{0}{1}{3}{2}{3}{4}".format,
    st.sampled_from(["A", " B", "export C", "a.b-c", "'D'", "export", "# E"]),
    st.sampled_from(["=", " = ", "=\t"]),
    VALUES,
    st.sampled_from(["", "'", '"']),
    st.sampled_from(["", " ", " # it's", "#x", "\n", "\nF", "\nexport F # x"]),
)


@settings(max_examples=500, deadline=None)
@given(st.lists(LINES, max_size=3).map("\n".join))
def test_it_agrees_with_python_dotenv(text):
    bindings = list(parse_stream(StringIO(text)))
    # The oracle passes over what it cannot read, and over any stray word.
    strays = [one.key for one in bindings if one.key and one.value is None and not one.key.isalnum()]
    if strays or any(one.error for one in bindings):
        with pytest.raises(ValueError, match="expected NAME=value"):
            parse(text)
    else:
        assert parse(text) == {one.key: one.value for one in bindings if one.value is not None}


def test_a_file_as_people_write_it(tmp_path):
    text = (
        "\ufeff# Secrets\nPASSWORD=  # optional\nCOLOUR=#fff\nexport URL = a#b # why\nA='x # y'\nB=$A${A}\n"
        'KEY="one\ntwo\\nthree \\"3\\""\nDIR=C:\\new\nexport_dir=/srv\n'
    )
    (file := tmp_path / "env").write_text(text, newline="\r\n")
    assert read_environment(file) == dotenv_values(file, interpolate=False)
    assert read_environment(file) == {
        "PASSWORD": "",
        "COLOUR": "#fff",
        "URL": "a#b",
        "A": "x # y",
        "B": "$A${A}",
        "KEY": 'one\ntwo\nthree "3"',
        "DIR": "C:\\new",
        "export_dir": "/srv",
    }


@pytest.mark.parametrize("line", ['KEY="hunter2', "KEY='a'hunter2", "KEY: hunter2", "KEY=hunter2\0"])
def test_a_bad_line_is_named_but_not_shown(tmp_path, line):
    (file := tmp_path / "env").write_text(f"A='1\n'\n{line}\nB=2\n")
    with pytest.raises(ConfigError, match="env: line 3: expected NAME=value") as caught:
        read_environment(file)
    assert "hunter2" not in str(caught.value).removeprefix(str(file))
