"""The cabling of a fabric, in the file format that ibnetdiscover writes and simulators read."""

import itertools
import random
import re
from collections.abc import Callable

End = tuple[str, int]  # A node's name, and one of its ports.
GUID_KEYS = {"Switch": "switchguid", "Ca": "caguid", "Rt": "rtguid"}


class Topology:
    def __init__(self) -> None:
        self.nodes: dict[str, tuple[str, int]] = {}  # The kind, and the number of ports.
        self.peers: dict[End, End] = {}
        self.hosts: list[str] = []
        self.source = ""

    @staticmethod
    def load(spec: str) -> "Topology":
        """From tree2:RADIX, tree3:RADIX, torus:SIDE, irregular:SWITCHES[:SEED] or a file's text."""
        topology = Topology()
        if "\n" in spec:
            topology.parse(spec)
        elif re.fullmatch(r"(tree2|tree3|torus):\d+|irregular:\d+(:\d+)?", spec):
            shape, *numbers = spec.split(":")
            SHAPES[shape](topology, *map(int, numbers))
        else:
            raise ValueError(f"{spec} is not tree2:RADIX, tree3:RADIX, torus:SIDE "
                             "or irregular:SWITCHES[:SEED]")
        return topology

    def parse(self, text: str) -> None:
        self.source, name = text, ""
        for line in text.splitlines():
            if node := re.match(r'(Switch|Ca|Rt)\s+(\d+)\s+"(.*?)"', line):
                name = self.add(node[1], node[3], int(node[2]))
            elif cable := re.match(r'\[(\d+)\].*?"(.*?)"\[(\d+)\]', line):
                self.peers[name, int(cable[1])] = cable[2], int(cable[3])

    def add(self, kind: str, name: str, ports: int) -> str:
        """Adds a "Switch", a "Ca" or an "Rt"."""
        self.nodes[name] = kind, ports
        if kind == "Ca":
            self.hosts.append(name)
        return name

    def add_switch(self, name: str, ports: int, hosts: int = 0) -> str:
        self.add("Switch", name, ports)
        for _ in range(hosts):
            self.connect(name, self.add("Ca", f"host{len(self.hosts):05}", 1))
        return name

    def free_end(self, name: str) -> End:
        return next((name, port) for port in range(1, self.nodes[name][1] + 1)
                    if (name, port) not in self.peers)

    def connect(self, one: str, other: str) -> None:
        """Cables the lowest free port of each."""
        near, far = self.free_end(one), self.free_end(other)
        self.peers |= {near: far, far: near}

    @property
    def switches(self) -> list[str]:
        return [name for name, (kind, _) in self.nodes.items() if kind == "Switch"]

    @property
    def trunks(self) -> list[End]:
        """One end of each cable between switches."""
        return [near for near, far in self.peers.items()
                if near < far and self.nodes[near[0]][0] == self.nodes[far[0]][0] == "Switch"]

    def text(self) -> str:
        return self.source or "\n".join(self.describe(name, 0x0002C90300000000 + (index << 4))
                                        for index, name in enumerate(self.nodes, 1))

    def describe(self, name: str, guid: int) -> str:
        kind, ports = self.nodes[name]
        text = f'sysimgguid={guid:#x}\n{GUID_KEYS[kind]}={guid:#x}\n{kind}\t{ports} "{name}"\n'
        for port in range(1, ports + 1):
            if far := self.peers.get((name, port)):
                text += f'[{port}]\t"{far[0]}"[{far[1]}]\t# "{far[0]}" lid 0 4xEDR\n'
        return text


def tree2(topology: Topology, radix: int) -> None:
    leaves = [topology.add_switch(f"leaf{i}", radix, radix // 2) for i in range(radix)]
    spines = [topology.add_switch(f"spine{i}", radix) for i in range(radix // 2)]
    for leaf, spine in itertools.product(leaves, spines):
        topology.connect(leaf, spine)


def tree3(topology: Topology, radix: int) -> None:
    half = range(radix // 2)
    for plane, i in itertools.product(half, half):
        topology.add_switch(f"core{plane}-{i}", radix)
    for pod in range(radix):
        leaves = [topology.add_switch(f"leaf{pod}-{i}", radix, len(half)) for i in half]
        for plane in half:
            spine = topology.add_switch(f"spine{pod}-{plane}", radix)
            for neighbour in leaves + [f"core{plane}-{i}" for i in half]:
                topology.connect(spine, neighbour)


def torus(topology: Topology, side: int) -> None:
    places = list(itertools.product(range(side), repeat=2))
    for x, y in places:
        topology.add_switch(f"sw{x}-{y}", 8, 2)
    for x, y in places:
        topology.connect(f"sw{x}-{y}", f"sw{(x + 1) % side}-{y}")
        topology.connect(f"sw{x}-{y}", f"sw{x}-{(y + 1) % side}")


def irregular(topology: Topology, count: int, seed: int = 1) -> None:
    """A ring, so that it is connected, and as many cables again at random."""
    rng = random.Random(seed)
    names = [topology.add_switch(f"sw{i}", 24, rng.randint(1, 6)) for i in range(count)]
    for one, other in [*zip(names, names[-1:] + names), *(rng.sample(names, 2) for _ in names)]:
        topology.connect(one, other)


SHAPES: dict[str, Callable[..., None]] = {
    "tree2": tree2, "tree3": tree3, "torus": torus, "irregular": irregular}
