"""Add an import where a sorter of imports would put it."""

import ast
import itertools
import re
import sys
from collections.abc import Callable, Collection
from enum import IntEnum
from typing import NamedTuple

from labutils.porting.libraries import PACKAGES
from labutils.porting.python import editing
from labutils.porting.python.module import Module, parse
from labutils.porting.spans import Edit, skip

Import = ast.Import | ast.ImportFrom


class _Section(IntEnum):
    STANDARD = 1
    THIRD_PARTY = 2
    FIRST_PARTY = 3
    RELATIVE = 4


class _SortKey(NamedTuple):
    section: _Section
    is_from: bool
    nearness: int
    name: str


def _make_key(statement: Import, is_first_party: Callable[[str], bool]) -> _SortKey:
    is_from, level = isinstance(statement, ast.ImportFrom), getattr(statement, "level", 0)
    name = (getattr(statement, "module", "") or "") if is_from else statement.names[0].name
    top = name.partition(".")[0]
    section = _Section.FIRST_PARTY if is_first_party(top) else _Section.THIRD_PARTY
    if level or top in sys.stdlib_module_names:
        section = _Section.RELATIVE if level else _Section.STANDARD
    return _SortKey(section, is_from, -level, name.lower())


def list_runs(module: Module) -> list[list[Import]]:
    """List the runs of imports at the top level."""
    runs = itertools.groupby(module.tree.body, lambda statement: isinstance(statement, Import))
    return [[s for s in run if isinstance(s, Import)] for is_import, run in runs if is_import]


def _add_name(module: Module, statement: Import, name: str) -> Edit:
    """Constants and classes come before the names in lower case."""
    later = (alias for alias in statement.names if alias.name.islower() and alias.name > name)
    if alias := next(later, None):
        at = module.start(alias)
        return Edit(at, at, name + editing.choose_separator(module, at))
    last = statement.names[-1]
    separator = editing.choose_separator(module, module.start(last))
    return Edit(module.end(last), module.end(last), separator + name)


def _may_be_reordered(module: Module, run: list[Import], keys: list[_SortKey]) -> bool:
    """Some packages, such as isaacgym, must be imported before torch."""
    has_comment = module.has_comment(module.start(run[0]), module.line_end(run[-1]))
    return (
        keys == sorted(keys) and not has_comment and not any(key.name in PACKAGES for key in keys)
    )


def _make_noqa(codes: Collection[str]) -> str:
    return f"  # noqa: {', '.join(sorted(codes))}"


def insert_sorted(
    module: Module,
    run: list[Import],
    line: str,
    is_first_party: Callable[[str], bool],
    codes: Collection[str],
) -> Edit:
    """Put an import into a run of them. `codes` are the linter's rules that it must be spared."""
    new = parse(line).body[0]
    assert isinstance(new, Import)
    key, keys = _make_key(new, is_first_party), {s: _make_key(s, is_first_party) for s in run}
    for statement in run if key.is_from else ():
        is_plain = not any(alias.asname or alias.name == "*" for alias in statement.names)
        if keys[statement] == key and is_plain:
            edit = _add_name(module, statement, new.names[0].name)
            if not codes:
                return edit
            end = skip(r"[^\r\n]*", module.text, edit.end)
            return Edit(
                edit.start, end, f"{edit.text}{module.text[edit.end : end]}{_make_noqa(codes)}"
            )
    position = max((at for at, s in enumerate(run, 1) if keys[s] <= key), default=0)
    if not _may_be_reordered(module, run, [*keys.values()]):  # the new import may load torch
        libraries = (at for at, s in enumerate(run, 1) if keys[s].section is _Section.THIRD_PARTY)
        position = max([position, *libraries])
    before, after = run[position - 1] if position else None, next(iter(run[position:]), None)
    text = module.text[module.start(run[0]) : module.line_end(run[-1])]
    if codes := [*codes, *(["E402"] if re.search(r"noqa(:.*E402|\s*$)", text, re.M) else [])]:
        line += _make_noqa(codes)
    if before and keys[before].section is key.section:
        return editing.insert(module, before, [line], after=True)
    if after and (not before or keys[after].section is key.section):
        gap = [] if keys[after].section is key.section else [""]
        return editing.insert(module, after, [line, *gap], after=False)
    return editing.insert(module, before or run[0], ["", line], after=True)
