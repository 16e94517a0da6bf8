"""Put the literals that must agree into groups, and decide what becomes of each group."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from labutils.porting.catalogue import MANUAL, REVIEW, SAFE, Level
from labutils.porting.destination import Destination
from labutils.porting.flow.graph import (
    ARGUMENTS,
    CardIndex,
    Mention,
    Origin,
    Site,
    Use,
    Vertex,
    is_usual_name,
)
from labutils.porting.flow.project_graph import ProjectGraph, link_both_ways, reach
from labutils.porting.mentions import BACKEND, DEVICE

NO_DEVICE = {Use.MESSAGE, Use.PATH, Use.TEXT, Use.NAME, Use.KEY, Use.COMPARED}
"""The uses that show a string to be no device, as long as it has no other."""
UNSEEN = {Origin.SETTING, Origin.CALLER, Origin.UNKNOWN, Origin.LOADED, Origin.ERROR}
DROPS_INDEX = ("device-index", REVIEW)
"""The rule and the level for an index that the card has no use for."""
_DEVICE = {Use.DEVICE, Use.AUTOCAST}
_KEEPS_ITS_MEANING = {*_DEVICE, Use.MESSAGE, Use.COMPARED, Use.KEY, Use.TEXT}


def _find_groups(flow: ProjectGraph, word: str) -> Iterator[list[Mention]]:
    """Two literals must agree if they can meet in a comparison, or as keys of one table."""
    mentions = {m.vertex: m for m in flow.graph.mentions if m.word == word}
    carrying = reach(mentions, flow.forward)
    meetings = [(a, b) for a, b in flow.graph.comparisons if a in carrying and b in carrying]
    on_the_way = carrying & reach(itertools.chain(*meetings), flow.backward)
    steps = [(a, b) for a in on_the_way for b in flow.forward.get(a, ()) if b in on_the_way]
    links = link_both_ways(meetings + steps)
    done: set[Vertex] = set()
    for vertex in mentions:
        if vertex not in done:
            linked = reach([vertex], links)
            done |= linked
            yield [mentions[member] for member in linked if member in mentions]


class LiteralGroup:
    """Some literals that must agree, and what becomes of them."""

    def __init__(self, flow: ProjectGraph, members: list[Mention], to: Destination) -> None:
        self.flow, self.members, self.to = flow, members, to
        own = [member.vertex for member in members]
        self.vertices = reach(own, flow.forward)
        """All that its values reach."""
        self.uses = flow.find_uses(own)
        self.partners = flow.find_partners(self.vertices)
        self.origins = flow.find_origins(self.partners)
        self.indices = {member.index for member in members}
        self.has_value = any(not member.is_test for member in members)
        has_device_use = bool((self.uses | flow.find_uses(self.partners)) & _DEVICE)
        self.is_device = has_device_use or Origin.DEVICE in self.origins or Use.FOREIGN in self.uses
        """By its own use, or by that of what it is compared with."""
        self.scripts_stay = False
        """In one code base, the programs translate all that the scripts give them."""
        self.level, self.rule = self._decide()

    @property
    def rewrites(self) -> bool:
        return self.level in (SAFE, REVIEW)

    @property
    def keeps_index(self) -> bool:
        """It is compared with a tensor's device, which always has an index."""
        meets_others = any(p[0] != "mention" for p in self.partners - self.vertices)
        return CardIndex.PREFIX in self.indices or meets_others

    def choose_rule(self, mention: Mention) -> tuple[str, Level] | None:
        """Choose the rule and the level for one of its literals. None if that is right as it is."""
        if self.level is None or mention.is_served:
            return None
        if self.level is MANUAL:
            is_device = self.rule not in ("unclear", "error-text")
            return mention.obstacle if is_device and mention.obstacle else str(self.rule), MANUAL
        if mention.word == BACKEND:
            return "nccl", self.level
        if mention.index is CardIndex.OTHER and self.to.cards_without("indexed"):
            return DROPS_INDEX
        if not mention.is_test:
            return "device-string", self.level
        tests_index = mention.index is CardIndex.ZERO and self.to.cards_without("indexed")
        return "device-test", REVIEW if tests_index else self.level

    def spell_without_index(self) -> str:
        return f"{self.to.card.name}:0" if self.keeps_index else self.to.card.name

    def _is_closed(self) -> bool:
        """Do we see all that is done with it, and all that it is compared with?"""
        return bool(self.uses) and self.uses <= NO_DEVICE and not self.origins & UNSEEN

    def _looks_like_device(self) -> bool:
        """By its index, its guard, or the name of what holds it. It counts only if no use tells."""
        if self.uses & {Use.PATH, Use.NAME} or any(m.needs_reader for m in self.members):
            return False
        if self.origins & UNSEEN - {Origin.CALLER}:
            return False
        if Origin.INPUT in self.origins and not self.has_value:
            return False
        is_guarded = any(member.is_guarded for member in self.members)
        if (is_guarded or self.indices != {CardIndex.NONE}) and not self._is_closed():
            return True
        holders = {c for m in self.members for c in self.flow.forward.get(m.vertex, ())}
        holders |= {c for vertex in holders for c in self.flow.forward.get(vertex, ())}
        return self._has_usual_name(holders | self.partners)

    def _has_usual_name(self, vertices: set[Vertex]) -> bool:
        return any(is_usual_name(vertex[-1], self.members[0].word) for vertex in vertices)

    def _find_obstacle(self) -> str | None:
        """Find the rule that keeps a device from being rewritten."""
        if Use.FOREIGN in self.uses:
            return "gpu-option"
        if self.uses & {Use.CUT, Use.NAME} or Origin.CUT in self.origins:
            return "device-spelling"
        seen = self.has_value or self.origins & {Origin.DEVICE, Origin.INPUT}
        # As in `x.device == torch.device("cuda:0")`, where the other side can be no setting.
        compares_devices = Origin.DEVICE_ATTRIBUTE in self.origins and Use.DEVICE in self.uses
        if Origin.SETTING in self.origins and not seen and not compares_devices:
            return "unclear"
        tested = {member.index for member in self.members if member.is_test}
        if self.to.cards_without("indexed") and CardIndex.OTHER in self.indices:
            if tested & {CardIndex.ZERO, CardIndex.OTHER}:
                return "index-test"
        if any(member.obstacle for member in self.members):
            return "linked-literal"
        return None

    def _decide(self) -> tuple[Level | None, str | None]:
        """Choose the level, or None for what is no device, and for a manual one the rule."""
        # A word that only selects a branch can stay, and then serves every machine.
        is_switch = self.to.portable and self._is_closed() and self.has_value and self.partners
        if self.is_device or (self._looks_like_device() and not is_switch):
            if rule := self._find_obstacle():
                return MANUAL, rule
            is_sure = self.is_device and self.uses <= _KEEPS_ITS_MEANING
            return SAFE if is_sure and not self._meets_input() else REVIEW, None
        if Origin.ERROR in self.origins:
            return MANUAL, "error-text"
        if self._is_closed() and not self._is_open_switch():
            return None, None
        return MANUAL, "unclear"

    def _meets_input(self) -> bool:
        """Is it compared with what a person types, or with what we could not follow?"""
        outside = {Origin.INPUT, Origin.LOADED}
        unseen = self.origins & UNSEEN and Origin.DEVICE not in self.origins
        return bool(self.origins & outside or unseen)

    def _is_open_switch(self) -> bool:
        """A test for a "cuda" that we never saw given. It may come by a way that we miss."""
        is_test = Use.COMPARED in self.uses and Use.KEY not in self.uses
        if is_test and not self.has_value and Origin.INPUT not in self.origins:
            return any(partner[0] != "mention" for partner in self.partners)
        return not self.has_value and self._has_usual_name(self.partners)


class Decisions:
    def __init__(self, flow: ProjectGraph, to: Destination) -> None:
        self.flow = flow
        groups = [*_find_groups(flow, DEVICE), *_find_groups(flow, BACKEND)]
        self.all = [LiteralGroup(flow, members, to) for members in groups]
        self.mentions = {mention.place: mention for mention in flow.graph.mentions}
        self.groups = {mention.place: group for group in self.all for mention in group.members}
        self.sites: dict[str, set[Site]] = defaultdict(set)
        """For each unit of code, the expressions that a rewritten value reaches."""
        self._sites_at: dict[Vertex, list[Site]] = defaultdict(list)
        for site in flow.graph.sites:
            self._sites_at[site.vertex].append(site)
        for group in self.all:
            if group.rewrites:
                self._add_sites(group)
        self._mark_unseen_tables()
        for site, pattern in flow.graph.lookups:
            if site.vertex in self.devices and pattern.count(".*") < 4:
                if any(re.fullmatch(pattern, name) for name in flow.graph.own_names):
                    self.sites[site.place[0]].add(site)

    def _add_sites(self, group: LiteralGroup) -> None:
        sites, to = self._sites_at, group.to
        reached = [site for vertex in group.vertices & sites.keys() for site in sites[vertex]]
        chosen = [site for site in reached if site.use is Use.INDEX_ADDED]
        if CardIndex.OTHER in group.indices or chosen:
            chosen += [site for site in reached if site.use is Use.INDEX_READ]
        # A file of settings cannot ask which card there is, so its reader has to.
        for member in group.members if to.portable else ():
            if member.is_setting:
                keys = self.flow.forward.get(member.vertex, ())
                readers = [site for key in keys for site in sites[key] if site.use is Use.KEY]
                chosen += readers
                if not readers or self.flow.is_handed_on(member):
                    group.level, group.rule = MANUAL, "unread-setting"
                    return
        if to.portable and (parsers := self._find_parsers(group)):
            group.scripts_stay = True
            chosen += parsers
        for site in chosen:
            self.sites[site.place[0]].add(site)

    def _find_parsers(self, group: LiteralGroup) -> list[Site]:
        """Find the calls of argparse that get the scripts' values, unless one goes another way."""
        sites, options = self._sites_at, set(self.flow.graph.options)
        given = (member.vertex for member in group.members if member.is_in_script)
        vertices = reach(given, self.flow.forward, not_beyond=options)
        parsers = [[s for s in sites[c] if s.use is not Use.KEY] for c in vertices & options]
        is_read_otherwise = ARGUMENTS in vertices or any(sites[v] for v in vertices - options)
        found = [site for each in parsers for site in each]
        are_plain = all(parsers) and all(site.use is Use.OPTION for site in found)
        return found if are_plain and not is_read_otherwise else []

    def _mark_unseen_tables(self) -> None:
        """A table that is keyed by the device may come back from a file, or from a library."""
        flow = self.flow
        is_key = not self.devices.isdisjoint(key for _, key in flow.graph.keys)
        escapes = not self.devices.isdisjoint(flow.find_leading_to(Use.UNKNOWN))
        is_ours = DEVICE in flow.graph.own_attributes
        groups = {m.vertex: each for each in self.all for m in each.members if not m.is_flag}
        for table, key in flow.graph.keys:
            if (group := groups.get(key)) and group.level is None:
                is_loaded = is_key and table in flow.find_coming_from(Origin.LOADED)
                may_be_foreign = escapes and not is_ours
                if is_loaded or (may_be_foreign and table in flow.find_coming_from(Origin.UNKNOWN)):
                    group.level, group.rule = MANUAL, "unclear"

    @cached_property
    def rewritten(self) -> set[Vertex]:
        return {vertex for each in self.all if each.rewrites for vertex in each.vertices}

    @cached_property
    def devices(self) -> set[Vertex]:
        """All that held "cuda", and will hold the card's name."""
        return self.rewritten | self.flow.find_coming_from(Origin.DEVICE)

    def list_open_names(self) -> tuple[set[str], set[str]]:
        """List names to look for in the files without a mention, which are not read otherwise.

        The first are those of undecided values. The second are those of rewritten ones, which
        matter only where a file takes them apart.
        """
        undecided: set[Vertex] = set()
        for group in self.all:
            # In one code base every reader of a setting must translate it, so we need them all.
            has_readers = any(m.is_setting or m.is_in_script for m in group.members)
            if not group.is_device or (group.to.portable and has_readers):
                partners = self.flow.find_partners(group.vertices)
                undecided |= group.vertices | reach(partners, self.flow.backward)
        return self._list_shared_names(undecided), self._list_shared_names(self.rewritten)

    def _list_shared_names(self, vertices: set[Vertex]) -> set[str]:
        names = {c[-1] for c in vertices if c[0] in ("field", "global", "return", "calls")}
        arguments = self.flow.graph.arguments
        names |= {given.function for given in arguments if not vertices.isdisjoint(given.vertices)}
        return {name for name in names if isinstance(name, str) and name.isidentifier()}
