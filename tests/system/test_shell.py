"""The shell lexer."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.errors import BadInput
from labutils.system import shell

SHELLISH = st.text(" \t\n'\"\\$#;&|<>()`=ab")


@given(st.lists(SHELLISH | st.text()))
def test_quoted_words_come_back(words):
    assert shell.split(shlex.join(words)) == words
    assert [token.value for token in shell.tokenize(shlex.join(words))] == words


@given(SHELLISH)
def test_tokens_lie_in_order_where_they_say(text):
    end = 0
    for token in shell.tokenize(text):
        assert token.start >= end and text[token.start : token.end] == token.text
        end = token.end


def test_a_script():
    script = "A=1 run 'a b'#c # note\ncat <<EOF >out\nit's\nEOF\nx \\\n y && z"
    assert [(t.kind, t.text) for t in shell.tokenize(script) if t.kind != "newline"] == [
        *[("word", "A=1"), ("word", "run"), ("word", "'a b'#c"), ("comment", "# note")],
        *[("word", "cat"), ("operator", "<<"), ("operator", ">"), ("word", "out")],
        *[("here-document", "it's\nEOF"), ("word", "x"), ("word", "y")],
        *[("operator", "&&"), ("word", "z")],
    ]


def test_with_no_shell_an_operator_is_text():
    assert shell.split("python -c print(1);x #2 >y") == ["python", "-c", "print(1);x", "#2", ">y"]
    with pytest.raises(BadInput, match="no closing quotation"):
        shell.split("python 'a")
