"""Runs on a simulated host for ever: joins new multicast groups, and leaves each some time later.

It prints "joined" for each join that is confirmed. When it leaves such a group it prints "kept", or
"lost" if the administrator no longer knows of it. Nothing is sent twice, so the answer is certain.
"""

import ctypes
import itertools
import struct
import sys
import time
from collections import deque
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness.probe import (  # noqa: E402
    GSI_QKEY, MAD_SIZE, NODE_INFO, PORT_INFO, SA_CLASS, SET, Probe, number)

DELETE, MEMBER_RECORD = 0x15, 0x38
JOIN_MASK, LEAVE_MASK = 0x130C7, 0x10003
GROUPS_HELD, PAUSE_S, TIMEOUT_MS = 100, 0.02, 300


def main() -> None:
    probe = Probe()
    guid = number(probe.get([(b"", NODE_INFO, 0)])[0], 20, 8)
    tids = itertools.count(1 << 24)

    def ask(method: int, group: int) -> int | None:
        """The reply's status, or None if the administrator has not dealt with the request."""
        lid, tid = number(probe.get([(b"", PORT_INFO, 0)])[0], 18, 2), next(tids)
        mad = struct.pack(">4B8xIH30xQ", 1, SA_CLASS, 2, method, tid, MEMBER_RECORD,
                          JOIN_MASK if method == SET else LEAVE_MASK)
        mad += struct.pack(">4QI4xH6xB", 0xFF12_601B_FFFF << 16, 1 << 40 | group, 0xFE80 << 48,
                           guid, 0xB1B, 0xFFFF, 1)
        packet = ctypes.create_string_buffer(bytes(probe.start) + mad, probe.start + MAD_SIZE)
        probe.umad.umad_set_addr(packet, lid, 1, 0, ctypes.c_uint(GSI_QKEY))
        probe.umad.umad_send(probe.port, probe.agents[SA_CLASS], packet, MAD_SIZE, TIMEOUT_MS, 0)
        while probe.umad.umad_recv(probe.port, packet, ctypes.byref(ctypes.c_int(MAD_SIZE)),
                                   10 * TIMEOUT_MS) >= 0:
            reply = packet.raw[probe.start:]
            if number(reply, 12, 4) == tid:
                status: int = number(reply, 4, 2)
                # The low byte is not the administrator's: it is busy, or nobody listens there.
                return None if probe.umad.umad_status(packet) or status & 0xFF else status
        return None

    held: deque[tuple[int, bool]] = deque()
    for group in itertools.count(1):
        confirmed = ask(SET, group) == 0
        held.append((group, confirmed))
        if confirmed:
            print("joined", group, flush=True)
        while len(held) > GROUPS_HELD:
            old, certain = held.popleft()
            status = ask(DELETE, old)
            if status is None:
                held.append((old, False))
                break
            if certain:
                print("kept" if status == 0 else "lost", old, hex(status), flush=True)
        time.sleep(PAUSE_S)


if __name__ == "__main__":
    main()
