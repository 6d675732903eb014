"""Runs on a simulated host and talks to the fabric through libibumad. Shares no code with qsm.

Standard input holds a JSON list: the name of a method of Probe, then its arguments. The result is
printed as JSON.
"""

import ctypes
import json
import random
import struct
import sys
from typing import Any

SMP_CLASS, DIRECTED_CLASS, SA_CLASS, GET, SET = 0x01, 0x81, 0x03, 0x01, 0x02
DESCRIPTION, NODE_INFO, SWITCH_INFO, PORT_INFO = 0x10, 0x11, 0x12, 0x15
PKEYS, LFT, SM_INFO, PATH_RECORD = 0x16, 0x19, 0x20, 0x35
SWITCH, DOWN, IS_SM, PERMISSIVE_LID, GSI_QKEY = 2, 1, 2, 0xFFFF, 0x80010000
MAD_SIZE, PATIENCE_MS = 256, 20000

Record = dict[str, Any]
Question = tuple[bytes, int, int]  # A directed route, an attribute and its modifier.


def number(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset:offset + size], "big")


def header(mad_class: int, attribute: int, modifier: int = 0, hops: int = 0) -> bytes:
    version = 2 if mad_class == SA_CLASS else 1
    return struct.pack(">4B3xB8xH2xI", 1, mad_class, version, GET, hops, attribute, modifier)


def directed(route: bytes, attribute: int, modifier: int) -> bytes:
    start = header(DIRECTED_CLASS, attribute, modifier, len(route)) + bytes(8) + b"\xff" * 4
    return start.ljust(129, b"\0") + route


def path_query(source: int, destination: int) -> bytes:
    """The component mask names DLID and SLID."""
    return header(SA_CLASS, PATH_RECORD) + struct.pack(">24xQ40xHH", 0x30, destination, source)


class Probe:
    def __init__(self) -> None:
        self.umad = ctypes.CDLL(None)
        if not hasattr(self.umad, "umad_open_port"):
            sys.exit("libibumad is not preloaded")
        self.port = self.umad.umad_open_port(None, 0)
        if self.port < 0:
            sys.exit("cannot open the InfiniBand port")
        self.agents = {mad_class: self.umad.umad_register(self.port, mad_class, version, 0, None)
                       for mad_class, version in ((SMP_CLASS, 1), (DIRECTED_CLASS, 1),
                                                  (SA_CLASS, 2))}
        self.start = self.umad.umad_size()
        self.next_tid = 1
        self.nodes: dict[int, Record] = {}

    def post(self, mad: bytes, lid: int, timeout_ms: int) -> None:
        packet = ctypes.create_string_buffer(bytes(self.start) + mad, self.start + MAD_SIZE)
        struct.pack_into(">I", packet, self.start + 12, self.next_tid)
        self.next_tid += 1
        is_sa = mad[1] == SA_CLASS
        self.umad.umad_set_addr(packet, lid, int(is_sa), 0, ctypes.c_uint(GSI_QKEY * is_sa))
        if self.umad.umad_send(self.port, self.agents[mad[1]], packet, MAD_SIZE, timeout_ms, 9):
            sys.exit("cannot send")

    def exchange(self, mads: list[bytes], lid: int, window: int, patience_ms: int) -> list[bytes]:
        """Returns each request's reply, which is empty if it was refused or never came."""
        first, replies, answered = self.next_tid, [b""] * len(mads), 0
        packet = ctypes.create_string_buffer(self.start + MAD_SIZE)
        while answered < len(mads):
            while self.next_tid - first < min(answered + window, len(mads)):
                self.post(mads[self.next_tid - first], lid, 100)
            size = ctypes.c_int(MAD_SIZE)
            if self.umad.umad_recv(self.port, packet, ctypes.byref(size), patience_ms) < 0:
                break
            reply = packet.raw[self.start:]
            index = number(reply, 12, 4) - first
            if 0 <= index < len(mads):
                answered += 1
                if self.umad.umad_status(packet) == 0 and number(reply, 4, 2) & 0x7FFF == 0:
                    replies[index] = reply
        return replies

    def get(self, questions: list[Question]) -> list[bytes]:
        replies = self.exchange([directed(*q) for q in questions], PERMISSIVE_LID, 4, PATIENCE_MS)
        if not all(replies):
            route, attribute, _ = questions[replies.index(b"")]
            sys.exit(f"no answer for attribute {attribute:#x} by the route {list(route)}")
        return [reply[64:128] for reply in replies]

    def manager_state(self, route: bytes = b"") -> int | None:
        reply, = self.exchange([directed(route, SM_INFO, 0)], PERMISSIVE_LID, 1, 300)
        return reply[84] & 15 if reply else None

    def read_port(self, route: bytes, info: bytes, port: int, with_pkeys: bool) -> Record:
        """An end port: that of an adapter or a router, or a switch's port 0."""
        data, = self.get([(route, PORT_INFO, port)])
        record: Record = {"guid": number(info, 20, 8), "lid": number(data, 16, 2),
                          "sm_lid": number(data, 18, 2), "lmc": data[34] & 7,
                          "state": data[32] & 15}
        if data[23] & IS_SM:
            record["sm_state"] = self.manager_state(route)
        if with_pkeys:
            blocks = range((number(info, 28, 2) + 31) // 32)
            table = b"".join(self.get([(route, PKEYS, block) for block in blocks]))
            record["pkeys"] = struct.unpack(f">{len(table) // 2}H", table)
        return record

    def read_switch(self, route: bytes, node: Record, n_ports: int) -> None:
        switch_info, *ports = self.get([(route, SWITCH_INFO, 0)] + [
            (route, PORT_INFO, port) for port in range(1, n_ports + 1)])
        node["ports"] |= {port: {"state": data[32] & 15}
                          for port, data in enumerate(ports, 1) if data[32] & 15 != DOWN}
        top = number(switch_info, 6, 2)
        blocks = self.get([(route, LFT, block) for block in range(top // 64 + 1)])
        node["table"] = b"".join(blocks)[:top + 1].hex()

    def visit(self, route: bytes, info: bytes, with_pkeys: bool) -> tuple[int, int, list[int]]:
        """Returns the node and port at the end of a route, and the ports to go on through."""
        guid, entry, is_switch = number(info, 12, 8), info[36], info[2] == SWITCH
        is_new = guid not in self.nodes
        if is_new:
            name = self.get([(route, DESCRIPTION, 0)])[0].split(b"\0")[0]
            self.nodes[guid] = {"name": name.decode(errors="replace"), "ports": {}}
        node, end_port = self.nodes[guid], 0 if is_switch else entry
        if end_port not in node["ports"]:
            node["ports"][end_port] = self.read_port(route, info, end_port, with_pkeys)
        if is_new and is_switch:
            self.read_switch(route, node, info[3])
        passes_on = is_new and (is_switch or not route)
        return guid, entry, [port for port in node["ports"] if port and passes_on]

    def survey(self, with_pkeys: bool) -> dict[int, Record]:
        """Reads every node that this host can reach, by directed route."""
        guid, _, exits = self.visit(b"", self.get([(b"", NODE_INFO, 0)])[0], with_pkeys)
        queue = [(b"", guid, exits)]
        for route, guid, exits in queue:
            ports = self.nodes[guid]["ports"]
            onward = [route + bytes([port]) for port in exits if "peer" not in ports[port]]
            for step, info in zip(onward, self.get([(step, NODE_INFO, 0) for step in onward])):
                far, entry, further = self.visit(step, info, with_pkeys)
                ports[step[-1]]["peer"] = far, entry
                self.nodes[far]["ports"].setdefault(entry, {"state": DOWN})["peer"] = guid, step[-1]
                queue.append((step, far, further))
        return self.nodes

    def reset_pkeys(self) -> None:
        """Gives this port the first block of P_Keys that an adapter starts with."""
        mad = bytearray(directed(b"", PKEYS, 0))
        mad[3], mad[64:66] = SET, b"\xff\xff"
        if not all(self.exchange([bytes(mad)], PERMISSIVE_LID, 1, PATIENCE_MS)):
            sys.exit("cannot set the P_Key table")

    def paths(self, sm_lid: int, lids: list[int], count: int) -> int:
        """Asks for paths between random pairs, 32 at a time. Returns how many came back right."""
        rng = random.Random(1)
        queries = [path_query(*rng.sample(lids, 2)) for _ in range(count)]
        replies = self.exchange(queries, sm_lid, 32, PATIENCE_MS)
        return sum(reply[96:100] == query[96:100] for query, reply in zip(queries, replies))

    def send(self, lid: int, mads: list[str]) -> None:
        """Sends packets, given in hex, and expects no reply."""
        for mad in mads:
            self.post(bytes.fromhex(mad), lid, 0)
        self.get([(b"", NODE_INFO, 0)])  # ibsim drops what a client that has left had sent.


if __name__ == "__main__":
    method, *arguments = json.load(sys.stdin)
    print(json.dumps(getattr(Probe(), method)(*arguments)))
