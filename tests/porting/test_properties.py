"""For any script: the result parses, a second port changes nothing, and no comment is lost."""

import ast
import io
import json
import tokenize
from pathlib import Path

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from labutils.porting.settings.entries import read_entries

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text(encoding="utf-8"))
STATEMENTS = [case[0] for case in CASES] + [
    "from torch.cuda.amp import autocast, GradScaler",
    "from torch import cuda, nn",
    "import torch.cuda",
    "import torch",
    "s = GradScaler()",
    "with autocast(enabled=cuda.is_available()): pass",
    "@torch.compile\ndef f(): pass",
]
CALLS = [
    "torch.cuda.synchronize", "torch.cuda.Event", "torch.compile", "torch.amp.GradScaler", "x.cuda",
    "torch.cuda.amp.autocast", "torch.cuda.amp.GradScaler", "torch.device", "torch.cuda.set_device",
    "torch.nn.parallel.DistributedDataParallel", "x.to", "torch.cuda.FloatTensor", "x.pin_memory",
]  # fmt: skip
VALUES = [
    "a",
    "(a)",
    "'cuda:1'",
    "0",
    "y.cuda()",
    "'#'",
    "torch.cuda.current_device()",
    "y.is_cuda",
]
KEYWORDS = ["device", "mode", "enabled", "device_ids", "blocking", "dtype", "options"]
WRAPPERS = [
    "{=}", "{=}", "if torch.cuda.is_available():\n{>}", "def f():\n{>}",
    "for i in j:\n{>}\nelse:\n{>}",
    "try:\n{>}\nexcept E:\n    pass", "if a:\n    pass\nelif d == 'cuda':\n{>}",
]  # fmt: skip
targets = st.sampled_from(["hpu", "npu", "any"])


@st.composite
def calls(draw):
    arguments = draw(st.lists(st.sampled_from(VALUES), max_size=3))
    names = draw(st.lists(st.sampled_from(KEYWORDS), max_size=3, unique=True))
    arguments += [f"{name}={draw(st.sampled_from(VALUES))}" for name in names]
    gaps = st.sampled_from([", ", ",", " , ", ",\n    ", ",  # a, (b\n    "])
    text = "".join(argument + draw(gaps) for argument in arguments[:-1]) + "".join(arguments[-1:])
    ending = draw(st.sampled_from(["", ",", ",\n", "  # end\n"])) if arguments else ""
    return f"{draw(st.sampled_from(CALLS))}({draw(st.sampled_from(['', chr(10)]))}{text}{ending})"


@st.composite
def scripts(draw):
    blocks = []
    for _ in range(draw(st.integers(1, 4))):
        lines = draw(st.lists(st.sampled_from(STATEMENTS) | calls(), min_size=1, max_size=3))
        simple = not any(":\n" in line or "#" in line or ": pass" in line for line in lines)
        body = draw(st.sampled_from(["\n", "; ", "  # 注释\n"] if simple else ["\n"])).join(lines)
        indented = "\n".join(f"    {line}" for line in body.split("\n"))
        blocks.append(draw(st.sampled_from(WRAPPERS)).replace("{>}", indented).replace("{=}", body))
    return (
        draw(st.sampled_from(["import torch\n", ""]))
        + "\n".join(blocks)
        + draw(st.sampled_from(["\n", ""]))
    )


def comments(text):
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    found = [token.string for token in tokens if token.type == tokenize.COMMENT]
    return [comment for comment in found if comment != "# noqa: F401"]  # on the plugin's import


@settings(max_examples=200)
@given(scripts(), targets)
def test_python(port, script, to):
    new, result = port(script, to)
    assert not result.problems
    ast.parse(new)
    assert comments(new) == comments(script)
    again, left = port(new, to)
    assert again == new and left.findings == left.manual
    assert left.manual or not result.manual, "a port must not hide the work that it leaves"


@given(scripts(), targets, st.sampled_from(["\r\n", "\r"]), st.sampled_from(["utf-8-sig", "gbk"]))
def test_how_a_file_was_saved_changes_nothing(port, script, to, newline, encoding):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    header = "# coding: gbk\n" if encoding == "gbk" else "# a comment\n"
    clean, expected = port(header.replace("coding", "no") + script, to)
    new, result = port(saved(header + script), to)
    assert new == saved(header + clean.partition("\n")[2])
    assert [(f.line, f.rule) for f in result.findings] == [
        (f.line, f.rule) for f in expected.findings
    ]


MAGICS = [
    "%time x.cuda()",
    "!nvidia-smi",
    "%matplotlib inline",
    "files = !ls",
    "x?",
    "!echo it's",
    "%env NCCL_DEBUG=1",
    "!NCCL_DEBUG=1 python t.py \\\n  --device cuda",
]


@given(
    st.lists(scripts() | st.sampled_from(MAGICS), min_size=1, max_size=4),
    targets,
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_a_notebook_changes_only_in_its_sources(port, sources, to, indent, ascii_only):
    def dumped(sources):
        outputs = [{"output_type": "stream", "text": ['"source": x.cuda() é']}]
        cells = [
            {"cell_type": "code", "outputs": outputs, "source": s.splitlines(True)} for s in sources
        ]
        cells.append({"cell_type": "markdown", "source": ["x.cuda()"]})
        return json.dumps({"cells": cells, "nbformat": 4}, indent=indent, ensure_ascii=ascii_only)

    new, result = port(dumped(sources), to, "n.ipynb")
    assert not result.problems
    assert new == dumped(["".join(cell["source"]) for cell in json.loads(new)["cells"][:-1]])
    assert port(new, to, "n.ipynb")[0] == new


SHELL = [
    "export NCCL_DEBUG=INFO", "NCCL_DEBUG=1 NCCL_ALGO=Ring python t.py", "export A=1 NCCL_DEBUG=1",
    'CUDA_VISIBLE_DEVICES="1,0" t --device \\\n  cuda:0',
    "nvidia-smi | head", "NCCL_BUFFSIZE=4194304",
    'echo "$CUDA_VISIBLE_DEVICES"', "export NCCL_A=1 NCCL_B=2", "env NCCL_A=1 NCCL_B=2 t",
    "declare -x NCCL_A=1", "mpirun -x NCCL_A=1 -genv NCCL_B=2 t", 'D=${1:-cuda}', '[ "$D" = cuda ]',
    "t --device $D", "for d in cpu cuda:1; do t --device=$d; done", 'A="--backend nccl"',
]  # fmt: skip


@given(
    st.lists(st.sampled_from(SHELL), min_size=1, max_size=3),
    st.sampled_from(["\n", "; ", " && ", " &&\n"]),
    st.sampled_from(["{}", "if t; then\n{}\nfi", "f() {\n{}\n}", "case a in\nb)\n{}\n;;\nesac"]),
    targets,
)
def test_a_script_is_listed_and_never_edited(port, commands, between, wrapper, to):
    script = wrapper.replace("{}", between.join(commands)) + "\n"
    new, result = port(script, to, "run.sh")
    assert new == script and not result.problems and result.findings == result.manual


@given(
    st.sampled_from(
        [
            ("job.yaml", "command: python t.py --name {} --device cuda\n"),
            ("job.yaml", "command: python t.py name={} device=cuda\n"),
            ("job.json", '{{"cmd": "t --device cuda --note {}"}}'),
            ("c.yaml", "engine: {}_cudagraphs\n"),
            ("run.sh", "python t.py --name {} --device cuda\n"),
            ("t.py", "lib.run('t.py --name {} --device cuda')\n"),
            ("t.py", "lib.run('{},cuda:0')\n"),
        ]
    ),
    st.text("实验模型", min_size=1, max_size=4),
    targets,
)
def test_a_chinese_word_hides_no_finding(port, place, word, to):
    name, text = place
    rules = [[f.rule for f in port(text.format(w), to, name)[1].findings] for w in ("exp", word)]
    assert rules[0] and rules[0] == rules[1]


@given(
    st.binary(max_size=60) | st.text(max_size=60).map(str.encode),
    st.sampled_from(
        ["a.py", "a.sh", "a.ipynb", "a.yaml", "a.json", "a.toml", "a.ini", "Dockerfile"]
    ),
)
def test_any_bytes_are_read_or_named(port, content, name):
    new, result = port(b"x.cuda()\n" + content, "hpu", name)
    assert bool(result.problems) != bool(result.files)
    assert result.files or new == b"x.cuda()\n" + content


# Places that no rule knows, so only the last check can find a mention there.
HIDING_PLACES = [
    "lib.MENTION(1)", "x = lib.a.MENTION", "lib.f(MENTION=1)", "from lib import MENTION",
    "import lib.MENTION", "from lib.MENTION import a", "lib.f('MENTION')", "lib.f(b'MENTION')",
    "y = f'{lib.MENTION}'", "x = MENTION", "lib.f({1: ['MENTION']})", "@lib.MENTION\ndef f(): pass",
    "class A(lib.MENTION): pass", "match x:\n    case A(MENTION=1): pass", "x = y.MENTION + 1",
]  # fmt: skip


@settings(max_examples=150)
@given(
    st.sampled_from(HIDING_PLACES),
    st.sampled_from(["cuda", "CUDA", "nccl", "to_cuda", "CudaGraph", "cudnn_conv", "useNccl"]),
    st.sampled_from(["", "a = '#'; ", "é = 1  # cuda\n"]),
    targets,
)
def test_no_mention_is_passed_over(port, place, mention, before, to):
    if before.endswith(" ") and ":" in place.partition("(")[0] + place[-6:]:
        before = ""
    script = f"import lib\n{before}{place.replace('MENTION', mention)}\n"
    new, result = port(script, to)
    assert not result.problems
    assert result.manual or mention not in new.replace("# cuda", "")


words = st.text("aé中 :#'\"-[", max_size=6)
tables = st.recursive(
    words | st.integers(0, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@given(tables, tables, st.sampled_from(["yaml", "json"]), st.booleans(), st.booleans())
def test_a_setting_is_found_wherever_it_stands(before, after, kind, compact, crlf):
    content = {"a": before, "train": {"device": "cuda:1", "z": after}}
    if kind == "json":
        text = json.dumps(content, indent=None if compact else 1, ensure_ascii=False)
    else:
        text = yaml.safe_dump(content, default_flow_style=compact, allow_unicode=True)
    text = text.replace("\n", "\r\n") if crlf else text
    (entry,) = [entry for entry in read_entries(text, kind) if "cuda" in entry.text]
    assert entry.path == ("train", "device") and text[entry.start : entry.end] == "cuda:1"
