"""The scrubber. Every secret here is made up."""

import json
import shlex
import string
from urllib import parse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.doctor import privacy
from labutils.doctor.privacy import Scrubber
from labutils.run.errors import convert_exception

NAMES = st.sampled_from(
    "DB_PWD Pwd password PGPASSWORD db_pass HF_TOKEN token hubToken api-key apiKey WANDB_KEY "
    "client_secret AWS_SECRET_ACCESS_KEY Authorization passphrase TOKEN2 cookie".split()
)
FORMS = st.sampled_from(
    [
        "{name}={value}",
        "export {name}='{value}'",
        '{name} = "{value} {value}"',
        "{name}: {value}",
        "{name}: Bearer {value}",
        "{name}: str = '{value}'",
        "--{name} {value}",
        "--{name}={value}",
        '"--{name} \\"{value} {value}\\""',
        "['--{name}', '{value}']",
        '{{"{name}": "{value}"}}',
        "os.environ['{name}'] = '{value}'",
        "Namespace(lr=1, {name}='{value}')",
        "Server=db;{name}={value};",
        "wrong {name} '{value}'",
        "\x1b[31m{name}\x1b[0m=\x1b[1m{value}",
        "os.environ.get('{name}', '{value}')",
        "--pass {value}",
        "--key={value}",
        "redis.auth('{value}')",
        "postgres://me:{value}@db/x",
    ]
)
VALUES = st.text(string.ascii_letters + string.digits + "!#$%&()*+.;?@^_", min_size=1, max_size=20)
AROUND = st.sampled_from(["", "Error: ", "a\r\n", "错误 ", "\t"])


@given(NAMES, FORMS, VALUES, AROUND)
def test_a_named_secret_is_hidden(name, form, middle, around):
    value = f"Zq{middle}qZ"
    scrubbed = Scrubber({}).scrub(around + form.format(name=name, value=value) + " " + around)
    assert "Zq" not in scrubbed and "qZ" not in scrubbed
    assert scrubbed.startswith(around) and scrubbed.endswith(around)


@given(NAMES, VALUES, st.text(max_size=20))
def test_a_known_secret_is_hidden_without_its_name(name, middle, around):
    value = f"Zq1{middle} qZ"
    for scrubber in (Scrubber({name: value}), Scrubber({}, [shlex.join([f"--{name}", value])])):
        assert value not in scrubber.scrub(around + value + around)


@given(st.lists(st.one_of(st.text(max_size=8), NAMES, FORMS)).map(" ".join))
def test_any_text_keeps_its_lines_and_published_text_stays(text):
    text = text.replace("\x1b", "")
    assert Scrubber({}).scrub(text).count("\n") == text.count("\n")
    assert Scrubber({}, published=text).scrub(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "max_new_tokens=20, tokenizer=gpt2, pad_token_id=0, eos_token='</s>'",
        "forward pass: 3 ms, author: nobody, KeyError: 'weight', 1,024 tokens/s",
        "undefined symbol: _ZN3c104impl8GPUTrace13gpuTraceStateE3c104impl8GPU in hf_hub_download",
        "root cause: key=3, use_auth_token=True in Wav2Vec2ForSequenceClassification",
        "driver 1.19.0.561, CANN 8.0.0.1, nvidia-cudnn-cu12==9.1.0.70, ['token', 'label']",
        "  File src/models/net.py, line 3\n    y = x @ w / 2",
    ],
)
def test_ordinary_text_stays(text):
    assert Scrubber({"PWD": "src/models", "TOKENIZERS_PARALLELISM": "weight"}).scrub(text) == text


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("bad hf_aB3dEfGh1jKl.", "bad <hidden>"),
        ("key " + "0a" * 20, "key <hidden>"),
        ("-----BEGIN RSA PRIVATE KEY-----\nab\n-----END RSA PRIVATE KEY-----!", "<hidden>!"),
        ("at 10.1.2.3.", "at <address>."),
        ("File ~/client/a.py:3", "File .../a.py:3"),
        ("/home/a/env/lib/site-packages/torch/nn/init.py", ".../torch/nn/init.py"),
    ],
)
def test_what_is_known_by_its_form(text, wanted):
    assert Scrubber({}).scrub(text) == wanted


def test_a_secret_is_hidden_before_the_quote_is_cut():
    assert "Zq" not in privacy.quote("a " * 115 + "Zq-long-secret", {"A_TOKEN": "Zq-long-secret"})


@pytest.mark.parametrize("spell", [parse.quote, parse.quote_plus, json.dumps, repr])
def test_a_known_secret_is_hidden_when_it_is_escaped(spell):
    value = "Zq&é/ \\qZ"
    assert Scrubber({"DB_PWD": value}).scrub(spell(value)).strip("'\"") == "<hidden>"


@given(st.integers(0, 40), st.sampled_from([" ", " a=", " 错"]))
def test_an_error_is_not_cut_inside_a_secret(length, before):
    secret = "Zq-correct-horse"
    error = OSError("x " * 225 + "y" * length + before + secret + " and more" * 9)
    described = convert_exception(error).message
    assert described.startswith("x x") and len(described) <= 500
    assert "Z" not in Scrubber({"DB_PWD": secret}).scrub(described)


def test_a_rehearsals_report_is_scrubbed(labutils, tmp_path):
    (tmp_path / "a.py").write_text("import sys; raise OSError('DB_PWD=Zq ' + sys.argv[2])")
    labutils("rehearse", "--as=hpu", "--report=r.json", "a.py", "--token", "Zq1234")
    reason = json.loads((tmp_path / "r.json").read_text())["reasons"][0]
    assert "OSError: DB_PWD=<hidden> <hidden>" in reason
