"""Reading status tables. The tables in this file are synthetic; the real ones are the samples."""

import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from labutils import targets
from labutils.cli import main
from labutils.doctor.report import format_status_table
from labutils.doctor.status_table import DeviceStatus, parse_status_table, read_status_table
from labutils.doctor.synthetic import MachineSpec
from labutils.errors import BadInput
from labutils.system import paste

INFERENCE = """\
+------------------------------------------------------------------------------+
| npu-smi 24.1.rc2                    Version: 24.1.rc2                        |
+-------------------+-----------------+----------------------------------------+
| NPU     Name      | Health          | Power(W) Temp(C) Hugepages-Usage(page) |
| Chip    Device    | Bus-Id          | AICore(%)    Memory-Usage(MB)          |
+===================+=================+========================================+
| 32      310P3     | OK              | NA       41      17000 / 17000         |
| 0       0         | 0000:10:00.0    | 0            35552/ 44278              |
+-------------------+-----------------+----------------------------------------+
| 32      310P3     | Warning         | NA       40      0     / 0             |
| 1       1         | 0000:10:00.0    | 0            1200 / 43693              |
+===================+=================+========================================+
| 32768   310P3     | OK              | NA       39      0     / 0             |
| 0       2         | NA              | 0            1500 / 44278              |
+===================+=================+========================================+
+-------------------+-----------------+----------------------------------------+
| NPU     Chip      | Process id      | Process name     | Process memory(MB)  |
+===================+=================+========================================+
| 32      0         | 4242            | python           | 34000               |
+===================+=================+========================================+
| No running processes found in NPU 32768                                      |
+===================+=================+========================================+
"""
QUERY = "index, name, driver_version, memory.total [MiB]\n0, NVIDIA L4, 550.1, 23034 MiB\n"
HEALTHY = [targets.get(n).load_facts("synthetic", MachineSpec) for n in ("hpu", "npu", "cuda")]
TABLES = [INFERENCE, QUERY, *(spec.tool.format(ids=spec.ids, used=spec.used) for spec in HEALTHY)]
SAMPLES = {  # cards, chips, name, driver, MiB
    "npu_910b4_8card_busy.txt": (8, 8, "910B4-1", "25.2.0", 65536),
    "npu_a3_8card_16chip_mixed.txt": (8, 16, "Ascend910", "25.3.rc1", 65536),
    "npu_910a_8card_idle.txt": (8, 8, "910A", "22.0.3.1", 32768),
    "npu_910b_nodigit_1card_cut.txt": (1, 1, "910B", "23.0.rc2", 32768),
    "npu_950pr_1card_busy.txt": (1, 1, "Ascend950PR", "25.7.rc1.6", 131072),
    "hl_gaudi2_8card_busy.txt": (8, 8, "HL-225", "1.21.1-bfcec49", 98304),
    "hl_gaudi3_8card_idle.txt": (8, 8, "HL-325L", "1.20.1-366eb9c", 131072),
    "hl_query_gaudi3_8card.csv.txt": (8, 8, "HL-325L", "1.24.1-b336d5e", 131072),
    "hl_query_module_id_8card.csv.txt": (8, 8, None, None, None),
    "nvidia_h100nvl_2card_idle.txt": (2, 2, "NVIDIA H100 NVL", "550.54.14", 95830),
    "nvidia_h100_8card_mig.txt": (8, 8, "NVIDIA H100 80GB HBM3", "535.104.12", None),
    "nvidia_p100_1card_warning.txt": (1, 1, "Tesla P100-PCIE...", "470.82.01", 16280),
    "nvidia_a100_1card_busy_cut.txt": (1, 1, "NVIDIA A100 80GB PCIe", "550.90.12", 81920),
}
MANGLINGS = {
    "crlf": lambda t: t.replace("\n", "\r\n").encode(),
    "cr": lambda t: t.replace("\n", "\r").encode(),
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda t: t.encode("utf-16-be"),
    "colours": lambda t: "".join(f"\x1b[1;32m{x}\x1b[0m\n" for x in t.splitlines()).encode(),
    "fence and prompt": lambda t: (
        f"Mine:\n```text\nme@box:~$ smi | cat\n{t}me@box:~$\n```".encode()
    ),
    "quoted": lambda t: "".join(f"> {x}\n" for x in t.splitlines()).encode(),
    "double spaced": lambda t: t.replace("\n", " \n\n").encode(),
    "no-break spaces": lambda t: t.replace(" ", "\xa0").encode(),
    "no-break spaces in cp1252": lambda t: t.replace(" ", "\xa0").encode("cp1252"),
    "squeezed": lambda t: "\n".join(" ".join(x.split()) for x in t.splitlines()).encode(),
}


def read(content):
    return read_status_table(
        paste.clean_chunks([content.encode() if isinstance(content, str) else content])
    )


def sample(name):
    if "LABUTILS_SAMPLES" not in os.environ:
        pytest.skip("LABUTILS_SAMPLES is not set")
    return Path(os.environ["LABUTILS_SAMPLES"], "smi", name).read_text()


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(name):
    table = read(sample(name))
    (device,) = {(device.name, device.memory_total_mib) for device in table.devices}
    assert (table.cards, len(table.devices), device[0], table.driver, device[1]) == SAMPLES[name]
    assert any("cut short" in what for what in table.missing) == name.endswith("_cut.txt")
    for how, mangle in MANGLINGS.items():
        assert read(mangle(sample(name))) == table, how


def test_what_the_samples_are_traps_for():
    modules = read(sample("hl_query_gaudi3_8card.csv.txt")).devices
    assert [device.module_id for device in modules] == [1, 3, 2, 6, 0, 7, 5, 4]
    assert "no bfloat16" in read(sample("npu_910b_nodigit_1card_cut.txt")).devices[0].family
    assert "A3" in read(sample("npu_a3_8card_16chip_mixed.txt")).devices[0].family
    assert "infoROM" in format_status_table(read(sample("nvidia_p100_1card_warning.txt")))


def test_the_310p():
    done = CliRunner().invoke(main, "doctor --smi - --json", INFERENCE.encode("utf-16"))
    report = json.loads(done.stdout)
    assert (report["format"], report["driver"], report["cards"]) == (1, "24.1.rc2", 2)
    rows = [(d["index"], d["name"], d["memory_total_mib"]) for d in report["devices"]]
    assert rows == [(32, "310P3", 44278), (32, "310P3", 43693), (32768, "310P3", 44278)]
    assert report["missing"] == [] and "Warning" in report["notes"][0]


@pytest.mark.parametrize("how", MANGLINGS)
def test_a_mangled_paste_reads_the_same(how):
    for table in TABLES:
        assert read(MANGLINGS[how](table)) == read(table)


@pytest.mark.parametrize("table", TABLES)
def test_a_paste_cut_anywhere_gives_no_wrong_value(table):
    whole = read(table)
    for end in range(len(table)):
        if part := parse_status_table(table[:end]):
            assert part.driver in (None, whole.driver)
            for got, right in zip(part.devices, whole.devices, strict=False):
                assert got.name in (None, right.name), end
                assert got.memory_total_mib in (None, right.memory_total_mib), end
            assert part.missing or part.devices == whole.devices, end


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_query_saved_by_a_spreadsheet(separator):
    assert read(QUERY.replace(", ", separator).replace("index", "Index")) == read(QUERY)


@given(st.permutations(range(4)), st.booleans(), st.sampled_from(["MiB", "Mib", ""]))
def test_a_value_is_found_by_its_label_wherever_that_stands(order, own_column, unit):
    def table(number, name, health, memory):
        first = [(number, ""), (name, "")] if own_column else [(f"{number} {name}", "")]
        rest = [(health, "x"), ("y", memory[0]), ("z", memory[1]), ("new", "new")]
        return "".join(
            f"| {' | '.join(cell[line] for cell in [*first, *(rest[i] for i in order)])} |\n"
            for line in (0, 1)
        )

    pasted = table("NPU ID", "Name", "Health", ["HBM-Usage(MB)", "Memory-Usage(MB)"])
    pasted += table("4", "Ascend990", "OK", [f"7{unit} / 4096{unit}", "9 / 512"])
    assert read(pasted).devices == [DeviceStatus(4, "Ascend990", 4096, 7, health="OK")]


def test_a_row_that_fits_no_header_is_named():
    table = read(INFERENCE.replace("| 32768   310P3", "| ?       310P3"))
    assert table.cards == 1 and "2 row(s)" in table.missing[0]


@pytest.mark.parametrize("header_repeats", [False, True])
@pytest.mark.parametrize("column", ["index", "uuid", "pci.bus_id", "timestamp"])
def test_a_query_in_a_loop_counts_each_card_once(column, header_repeats):
    lines = []
    for second in range(5):
        if header_repeats or not lines:
            lines.append(f"{column}, name, memory.used [MiB]\n")
        for card in range(2):
            first = f"2025/01/01 10:00:0{second}.00{card}" if column == "timestamp" else card
            lines.append(f"{first}, NVIDIA L4, {second} MiB\n")
    table = read("".join(lines))
    assert [device.memory_used_mib for device in table.devices] == [0, 0] and table.notes


def test_rows_that_nothing_tells_apart_say_so():
    table = read("name, memory.total [MiB]\n" + "NVIDIA L4, 23034 MiB\n" * 4)
    assert table.cards == 4 and "in a loop" in table.missing[0]
    assert read("GPU 0: NVIDIA L4 (UUID: GPU-1)\n" * 3).cards == 1


def test_rows_with_no_banner():
    table = read("\n".join(INFERENCE.splitlines()[6:9]))
    assert table.devices[0].memory_total_mib == 44278 and "the driver's version" in table.missing


def test_only_the_first_of_two_tables():
    table = read(INFERENCE * 2)
    assert len(table.devices) == 3 and "2 tables" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello", "not a status table"),
        (b"| 1 apple | 2 |\n| 3 | 4 |", "not a status table"),
        (b"index,name\n0,apple", "not a status table"),
        (b"\x89PNG\r\n", "is a picture"),
        (bytes(range(256)), "not a status table"),
        (b"dcmi module initialize failed. ret is -8005", "but an error.*another container"),
        (INFERENCE[:500].encode(), "npu-smi, but no card could be read"),
        (re.sub(r"\| 32", "| #32", INFERENCE).encode(), "number of cards is unknown"),
        (b"index, name, memory.total [MiB]\n", "no card could be read"),
        (b"| GPU Name Profile Instance |\n| 0 MIG 1g.5gb 19 7 |", "not a status table"),
        (b"x" * 2_000_000, "over 1 MiB"),
    ],
    ids=range(12),
)
def test_what_is_not_a_table(content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_the_command_refuses_with_status_2():
    done = CliRunner().invoke(main, "doctor --smi nothing.txt --json")
    assert (done.exit_code, done.stdout) == (2, "") and "nothing.txt" in done.stderr


@given(st.lists(st.sampled_from("".join(TABLES).splitlines()) | st.text(max_size=30)))
def test_any_jumble_is_a_table_or_a_message(lines):
    try:
        table = read("\n".join(lines))
    except BadInput:
        return
    assert table.cards > 0 and str(table.cards) in format_status_table(table)
