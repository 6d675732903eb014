"""What the devices of a fabric hold, as probe.py read it, and whether that is right."""

import graphlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

ACTIVE, STANDBY, MASTER = 4, 2, 3
Port = tuple[int, int]  # A node's GUID, and a port's number.


@dataclass
class EndPort:
    name: str  # The node's description.
    place: Port
    guid: int
    lid: int
    lmc: int
    sm_lid: int
    sm_state: int | None
    pkeys: list[int]  # Empty unless the survey was asked for them.

    @property
    def lids(self) -> range:
        return range(self.lid, self.lid + (1 << self.lmc))


@dataclass
class Routes:
    broken: int  # Pairs of a switch and a LID that it cannot reach.
    broken_between_hosts: int  # Those of them in which both have hosts.
    credit_loop: bool
    loads: Counter[Port]  # For each exit to another switch, the routes between hosts that take it.

    @property
    def busiest_link(self) -> int:
        return max(self.loads.values(), default=0)


class Survey:
    def __init__(self, nodes: dict[str, Any]) -> None:
        self.names = {int(guid): node["name"] for guid, node in nodes.items()}
        self.tables = {int(guid): bytes.fromhex(node["table"])
                       for guid, node in nodes.items() if "table" in node}
        ports = {(int(guid), int(number)): port
                 for guid, node in nodes.items() for number, port in node["ports"].items()}
        self.peers: dict[Port, Port] = {place: (port["peer"][0], port["peer"][1])
                                        for place, port in ports.items() if "peer" in port}
        self.inactive = [(self.names[guid], number) for guid, number in self.peers
                         if ports[guid, number]["state"] != ACTIVE]
        self.end_ports = [
            EndPort(self.names[place[0]], place, port["guid"], port["lid"], port["lmc"],
                    port["sm_lid"], port.get("sm_state"), port.get("pkeys", []))
            for place, port in ports.items() if "guid" in port]
        self.host_ports = [port for port in self.end_ports if port.place[1] != 0]
        self.masters = [port for port in self.end_ports if port.sm_state == MASTER]
        self.lids = {(port.name, port.place[1]): port.lid for port in self.end_ports}
        self.links = len(self.peers) // 2

    def port(self, name: str, number: int = 1) -> EndPort:
        return next(port for port in self.end_ports if (port.name, port.place[1]) == (name, number))

    def check(self, strict: bool = True) -> "Survey":
        """Unless it is strict, it allows credit loops, and broken routes that carry no data."""
        assert not self.inactive, f"these linked ports are not Active: {self.inactive[:8]}"
        lids = [lid for port in self.end_ports for lid in port.lids]
        assert 0 not in lids and len(set(lids)) == len(lids), "a LID is missing, or given twice"
        assert len(self.masters) == 1, f"the masters are {[port.name for port in self.masters]}"
        astray = [port.name for port in self.end_ports if port.sm_lid != self.masters[0].lid]
        assert not astray, f"these ports do not point at the master: {astray[:8]}"
        broken = self.routes.broken if strict else self.routes.broken_between_hosts
        assert not broken, f"{broken} routes are broken"
        assert not (strict and self.routes.credit_loop), "the routes have a credit loop"
        return self

    def next_hops(self, target: EndPort, lid: int) -> list[tuple[Port, int]]:
        """Each switch that reaches `lid`, nearest first, as its exit and the switch it leads to."""
        last, last_exit = target.place if target.place[1] == 0 else self.peers[target.place]
        senders: dict[int, list[Port]] = defaultdict(list)
        for guid, table in self.tables.items():
            way = guid, table[lid] if lid < len(table) else 255
            if guid == last:
                senders[0] += [way] * (way[1] == last_exit)
            elif way in self.peers:
                senders[self.peers[way][0]].append(way)
        hops = [(way, 0) for way in senders[0]]
        for (guid, _), _ in hops:
            hops += [(way, guid) for way in senders[guid]]
        return hops

    @cached_property
    def routes(self) -> Routes:
        """Only routes between hosts carry data, so only they count toward loads and loops."""
        sources = Counter(self.peers[port.place][0] for port in self.host_ports)
        loads: Counter[Port] = Counter()
        waits_for: dict[Port, set[Port]] = defaultdict(set)
        broken = between_hosts = 0
        for target in self.end_ports:
            for lid in target.lids:
                hops = self.next_hops(target, lid)
                broken += len(self.tables) - len(hops)
                if target.place[1] == 0:
                    continue
                exits, flows = {way[0]: way for way, _ in hops}, sources.copy()
                between_hosts += len((sources.keys() & self.tables.keys()) - exits.keys())
                for way, onward in reversed(hops[1:]):
                    if flow := flows[way[0]]:
                        flows[onward] += flow
                        loads[way] += flow
                        waits_for[way].add(exits[onward])
        try:
            graphlib.TopologicalSorter(waits_for).prepare()
        except graphlib.CycleError:
            return Routes(broken, between_hosts, True, loads)
        return Routes(broken, between_hosts, False, loads)
