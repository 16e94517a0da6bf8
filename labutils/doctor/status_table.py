"""Parse what nvidia-smi, hl-smi and `npu-smi info` print: a drawn table, or a query's CSV.

A drawn table's header has one to three lines, and so has each device. A value stands in the same
line and cell as its label. Spaces are not relied on, since chat programs squeeze them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from labutils import targets
from labutils.doctor.facts import DoctorFacts, TableLayout
from labutils.errors import BadInput
from labutils.explain.explanation import explain_text
from labutils.system import paste

_MAX_BYTES = 1 << 20
_MAX_ROW_CHARACTERS = 400
_MAX_HEADER_LINES = 3
_IDLE_MEMORY_SHARE = 0.1
"""The most that an idle card may show as used."""
_SAMPLE_GAP_SECONDS = 0.5
"""The rows of one sample of a query are stamped milliseconds apart."""
_CARDS = [card for card in targets.TARGETS.values() if card.status_tool]
_DRIVER = re.compile(r"(?:(?<!Nic )Driver|KMD|\w-smi\s+\S+)\s+Version:\s*(\d[^\s|]*)[ \t|]")
_END_OF_CARDS = re.compile(r"\|.*(processes:|MIG devices:|Process id|No running processes)", re.I)
_PAIR = re.compile(r"\b(\d{1,12}) ?(?:Mi?B)? ?/ ?(\d{1,12}) ?(?:Mi?B)?(?!\S)", re.I)
_USAGE = re.compile(r"(\w+)-Usage(?:\((\w+)\))?")
_MEMORIES = ("HBM", "Memory")
"""In order of preference: a chip that has HBM lists its host-side memory too."""
_ID_COLUMNS = ("index", "uuid", "module_id", "bus_id", "pci.bus_id", "serial")
# "index" and "name" are too common to show, alone, that a CSV is a status tool's.
_OWN_COLUMNS = {"module_id", "driver_version", "memory.total", "memory.used", "uuid"}

Row = list[str]
CsvRow = dict[str, str]


@dataclass
class DeviceStatus:
    index: int | None
    """The card's number. An Ascend card may hold two chips."""
    name: str | None
    memory_total_mib: int | None = None
    memory_used_mib: int | None = None
    chip: int | None = None
    module_id: int | None = None
    health: str | None = None
    family: str | None = None

    @property
    def is_healthy(self) -> bool:
        return self.health in (None, "OK")

    @property
    def is_in_use(self) -> bool:
        used, total = self.memory_used_mib, self.memory_total_mib
        return bool(used and total and used > _IDLE_MEMORY_SHARE * total)


@dataclass
class StatusTable:
    tool: str | None
    driver: str | None = None
    cuda: str | None = None
    """The newest CUDA that an NVIDIA driver supports."""
    devices: list[DeviceStatus] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def cards(self) -> int:
        chips = [device.index for device in self.devices if device.chip is not None]
        return len(set(chips)) + len(self.devices) - len(chips)


@cache
def _load_tools() -> dict[str, DoctorFacts]:
    return {str(card.status_tool): card.load_facts("doctor", DoctorFacts) for card in _CARDS}


# Drawn tables


def _split_rows(lines: Sequence[str]) -> list[Row]:
    """Return the closed cells of each line that has words. A cut one may hold half a number."""
    found = ([" ".join(cell.split()) for cell in line.split("|")[1:-1]] for line in lines)
    return [row for row in found if re.search(r"\w", "".join(row))]


def _starts_header(row: Row, heading: str) -> bool:
    """Lists of MIG slices have a number and a name too, but neither a bus nor a health."""
    return bool(re.match(rf"{heading}( ID)? Name\b.*(Bus.Id|Health)", " ".join(row).strip()))


def _split_header(found: list[Row], heading: str) -> tuple[list[Row], list[Row]]:
    """Return the header and the rows under it. Without a header, all rows."""
    starts = [i for i, row in enumerate(found) if _starts_header(row, heading)]
    if not starts:
        return [], found
    table = found[starts[0] : starts[1] if len(starts) > 1 else None]
    length = 1
    while length < min(len(table), _MAX_HEADER_LINES):
        if re.search(r"\d", "".join(table[length])):
            break
        length += 1
    return table[:length], table[length:]


def _get_value(labels: Row, row: Row, label: str) -> str | None:
    """Return what stands under a label. Each other label of its cell takes one word."""
    for cell_labels, cell in zip(labels, row, strict=False):
        names, words = cell_labels.replace(" ID", "").split(), cell.split()
        if label in names:
            before = names.index(label)
            if label != "Name":  # the only value that may have spaces
                return words[before] if before < len(words) else None
            after = len(names) - before - 1
            return " ".join(words[before : len(words) - after]) or None
    return None


def _parse_integer(word: str | None) -> int | None:
    return int(word) if word and re.fullmatch("[0-9]{1,9}", word) else None


def _read_memories(labels: Row, row: Row) -> dict[str, tuple[int, int]]:
    """Return the MiB used and in all, of each kind of memory in this row."""
    found = {}
    for cell_labels, cell in zip(labels, row, strict=False):
        kinds, pairs = _USAGE.findall(cell_labels), _PAIR.findall(cell)
        if len(kinds) == len(pairs):
            for (kind, unit), (used, total) in zip(kinds, pairs, strict=True):
                if unit in ("", "MB", "MiB") and int(total):
                    found[kind] = (int(used), int(total))
    return found


def _start_device(labels: Row, row: Row, heading: str) -> DeviceStatus | None:
    index, name = _parse_integer(_get_value(labels, row, heading)), _get_value(labels, row, "Name")
    # In a device's second line, a chip's short number or "NA" stands under the name.
    if index is None or name is None or len(name) < 3 or name.startswith("N/A"):
        return None
    return DeviceStatus(index, name)


def _fill_device(device: DeviceStatus, labels: Row, row: Row) -> None:
    if (chip := _parse_integer(_get_value(labels, row, "Chip"))) is not None:
        device.chip = chip
    if (health := _get_value(labels, row, "Health")) not in (None, "NA"):
        device.health = health
    memories = _read_memories(labels, row)
    if kind := next((kind for kind in _MEMORIES if kind in memories), None):
        device.memory_used_mib, device.memory_total_mib = memories[kind]


def _read_devices(
    header: list[Row], body: list[Row], heading: str
) -> tuple[list[DeviceStatus], int]:
    """Return the devices, and the number of rows that belong to none."""
    found: list[DeviceStatus] = []
    line, unread = len(header), 0
    for row in body:
        if device := _start_device(header[0], row, heading):
            found.append(device)
            line = 0
        if line < len(header):
            _fill_device(found[-1], header[line], row)
            line += 1
        else:
            unread += 1
    return found, unread


def _is_banner(line: str) -> bool:
    return "|" in line and any(re.search(f.table.banner, line) for f in _load_tools().values())


def _read_without_header(rows: list[Row], layout: TableLayout) -> list[DeviceStatus]:
    """People paste just the rows. Take the tool's usual header that makes most sense of them."""
    headers = [_split_rows(header.splitlines()) for header in layout.usual_headers]
    readings = [_read_devices(header, rows, layout.heading)[0] for header in headers]
    whole = [[device for device in found if device.memory_total_mib] for found in readings]
    best = max(range(len(readings)), key=lambda i: len(whole[i]))
    return readings[best] if whole[best] else []


def _read_grid(lines: list[str], table: StatusTable, layout: TableLayout) -> bool:
    """Fill in the table. False if nothing in the lines is part of that tool's drawn table."""
    text = "\n".join(lines)
    end = next((i for i, line in enumerate(lines) if _END_OF_CARDS.search(line)), len(lines))
    header, body = _split_header(_split_rows(lines[:end]), layout.heading)
    if header:
        table.devices, unread = _read_devices(header, body, layout.heading)
        if unread:
            table.missing.append(f"the meaning of {unread} row(s), which do not fit the header")
    elif found := _read_without_header(body, layout):
        table.devices = found
        table.missing.append("a header that can be read, so the usual columns were assumed")
    elif not any(map(_is_banner, lines)):
        return False

    table.driver = driver[1] if (driver := _DRIVER.search(text)) else None
    table.cuda = cuda[1] if (cuda := re.search(r"CUDA Version: *([\d.]+)\s", text)) else None
    last = next((line.strip() for line in reversed(lines) if re.search(r"\||\+[-=]", line)), "")
    lists_processes = not table.driver or table.driver >= layout.processes_since
    if end == len(lines) and (lists_processes or not last.endswith("=+")):
        table.missing.append("the end of the table: if it is cut short, there may be more cards")
    elif not re.search(r"[-=]\+$", last):
        table.missing.append("the list of processes: the paste is cut short after the cards")
    return True


# Queries


def _parse_number(cell: str | None) -> int | None:
    found = re.fullmatch(r"(\d{1,12})(\.0+)?( ?MiB)?", cell or "")
    return int(found[1]) if found else None


def _split_cells(line: str, separator: str) -> list[str]:
    return [cell.strip(' >\t"') for cell in line.rstrip(",; ").split(separator)]


def _split_columns(line: str, separator: str) -> list[str]:
    return [cell.lower().removesuffix(" [mib]") for cell in _split_cells(line, separator)]


def _guess_separator(line: str) -> str:
    return max(",;\t", key=line.count)  # a spreadsheet may have saved it


def _is_csv_header(line: str, tool: str | None) -> bool:
    columns = _split_columns(line, _guess_separator(line))
    if not all(re.fullmatch(r"[\w .]+(\[.{1,4}\])?", column) for column in columns):
        return False
    return bool(_OWN_COLUMNS & set(columns) or (tool and "name" in columns))


def _read_csv_rows(lines: list[str], table: StatusTable) -> list[CsvRow]:
    """`lines` begin with the header. With no id in the rows, a second header ends them."""
    separator = _guess_separator(lines[0])
    header = _split_columns(lines[0], separator)
    ids = [column for column in header if column in _ID_COLUMNS]
    rows: list[CsvRow] = []
    for number, line in enumerate(lines[1:], 2):
        cells = _split_cells(line, separator)
        if _split_columns(line, separator) == header:
            if ids:
                continue
            table.notes.append("The query was run several times. This is the first.")
            break
        row = dict(zip(header, cells, strict=False))
        if not min(2, len(header)) <= len(cells) <= len(header) or not any(cells):
            continue
        if "index" in row and _parse_number(row["index"]) is None:
            continue
        # With no line end and no unit after it, the last number may be half of one.
        doubtful = number == len(lines) and "memory" in header[-1] and "MiB" not in cells[-1]
        seen_whole = any(cells[-1] == earlier.get(header[-1]) for earlier in rows)
        if len(cells) < len(header) or (doubtful and not seen_whole):
            del row[header[len(cells) - 1]]
            table.missing.append("the end of the last row: the paste is cut short")
        rows.append(row)
    return rows


def _count_seconds_between(first: CsvRow, second: CsvRow) -> float:
    try:
        start, end = (
            datetime.strptime(row["timestamp"], "%Y/%m/%d %H:%M:%S.%f") for row in (first, second)
        )
    except (KeyError, ValueError):
        return 0.0
    return (end - start).total_seconds()


def _keep_first_sample(rows: list[CsvRow], table: StatusTable) -> list[CsvRow]:
    """A query that runs in a loop prints each card again and again."""
    ids = [column for column in _ID_COLUMNS if rows and column in rows[0]]
    if ids:
        cards: dict[tuple[str, ...], CsvRow] = {}
        for row in rows:
            if all(column in row for column in ids):
                cards.setdefault(tuple(row[column] for column in ids), row)
        kept = list(cards.values())
    else:
        kept = rows[:1]
        for row in rows[1:]:
            if _count_seconds_between(kept[-1], row) > _SAMPLE_GAP_SECONDS:
                break
            kept.append(row)
        if len(kept) > 1:
            table.missing.append(
                "a column such as index. Each row counts as a card, which is wrong if the query "
                "ran in a loop"
            )
    if len(kept) < len(rows):
        table.notes.append(f"{len(rows)} rows sample the same card(s). This is each one's first.")
    return kept


def _read_csv(lines: list[str], table: StatusTable) -> bool:
    """Fill in the table. False if no line is a query's header."""
    start = next((i for i, line in enumerate(lines) if _is_csv_header(line, table.tool)), None)
    if start is None:
        return False
    for row in _keep_first_sample(_read_csv_rows(lines[start:], table), table):
        table.driver = table.driver or row.get("driver_version")
        table.devices.append(
            DeviceStatus(
                index=_parse_number(row.get("index")),
                name=row.get("name") or None,
                memory_total_mib=_parse_number(row.get("memory.total")),
                memory_used_mib=_parse_number(row.get("memory.used")),
                module_id=_parse_number(row.get("module_id")),
            )
        )
    return True


def _read_list(text: str, table: StatusTable) -> bool:
    """Read the lines of `nvidia-smi -L`."""
    listed = dict.fromkeys(re.findall(r"GPU (\d{1,9}): (.+?) \(UUID", text))
    if listed:
        table.tool = "nvidia-smi"
        table.devices = [DeviceStatus(int(index), name) for index, name in listed]
    return bool(listed)


# Any paste


def _identify_tool(lines: list[str]) -> str | None:
    """Go by its banner, or failing that by its header, or by the names of its cards."""
    rows, text = _split_rows(lines), "\n".join(lines)
    layouts = [(tool, facts.table) for tool, facts in _load_tools().items()]
    found = [tool for tool, layout in layouts if re.search(layout.banner, text)]
    found += [tool for tool, layout in layouts for r in rows if _starts_header(r, layout.heading)]
    found += [tool for tool, layout in layouts if re.search(layout.names, text)]
    return found[0] if found else None


def _add_notes(table: StatusTable, text: str) -> None:
    chips = _load_tools()[table.tool].chips if table.tool else []
    for device in table.devices:
        for row in chips:
            if re.search(row.name, device.name or "") and row.heading in text:
                device.family = row.family
                break
        if not device.is_healthy:
            table.notes.append(f"Card {device.index} reports its health as {device.health}.")
    if any("..." in (device.name or "") for device in table.devices):
        table.notes.append("The tool shortened a name; `nvidia-smi -L` gives it in full.")
    if "MIG devices" in text:
        table.notes.append("MIG is on. Its slices are not counted as cards.")
    table.notes += re.findall(r"WARNING: infoROM is corrupted|ERR!", text)[:1]
    if table.driver is None:
        table.missing.append("the driver's version")
    for what, key in (("name", "name"), ("memory", "memory_total_mib")):
        if count := sum(getattr(device, key) is None for device in table.devices):
            table.missing.append(f"the {what} of {count} of {len(table.devices)} devices")


def parse_status_table(text: str) -> StatusTable | None:
    """Return None if the text holds no status table. One with no devices was not understood."""
    lines = [line[:_MAX_ROW_CHARACTERS] for line in re.split("[\r\n]", text.replace("│", "|"))]
    banners = [i for i, line in enumerate(lines) if _is_banner(line)]
    if len(banners) > 1:
        lines = lines[: banners[1]]
    text = "\n".join(lines)
    table = StatusTable(_identify_tool([lines[banners[0]]] if banners else lines))
    if len(banners) > 1:
        table.notes.append(f"The paste holds {len(banners)} tables. This is the first.")
    layouts = [facts.table for tool, facts in _load_tools().items() if table.tool in (tool, None)]
    is_grid = any(_read_grid(lines, table, layout) for layout in layouts)
    if not (is_grid or _read_list(text, table) or _read_csv(lines, table)):
        return None
    _add_notes(table, text)
    return table


def read_status_table(pieces: Iterable[bytes], name: str = "The text") -> StatusTable:
    content = b""
    for piece in pieces:
        content += piece
        if len(content) > _MAX_BYTES:
            raise BadInput(
                f"{name} is over 1 MiB, too long for a status table. Keep just the table."
            )
    text = paste.decode_piece(content)
    commands = ", ".join(card.status_command for card in _CARDS)
    if not text.strip():
        raise BadInput(f"{name} is empty. Give it the output of one of: {commands}.")
    table = parse_status_table(text)
    if table and table.devices:
        return table
    if matches := explain_text(text).matches:
        raise BadInput(
            f"{name} is not a status table ({commands}), but an error. {matches[0].cause} "
            "`labutils explain` has more."
        )
    if table:
        raise BadInput(
            f"{name} begins like the output of {table.tool or 'a query'}, but no card could be "
            "read from it. It is cut short, lists no card, or has a layout that this release "
            "does not know. So the number of cards is unknown."
        )
    raise BadInput(
        f"{name} is not a status table ({commands}). Paste the tool's whole output; a CSV needs "
        "its header line."
    )
