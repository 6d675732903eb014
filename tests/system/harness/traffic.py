"""The SMPs that managers send, as tap.c counts them."""

import struct
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

COUNTS = struct.Struct("67Q")
ATTRIBUTES = {0x12: "SwitchInfo", 0x14: "GUIDInfo", 0x15: "PortInfo", 0x16: "P_Key",
              0x17: "SL2VL", 0x18: "VLArbitration", 0x19: "LFT", 0x1B: "MFT"}


class Tap:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.write_bytes(bytes(COUNTS.size))

    def read(self) -> tuple[int, ...]:
        return COUNTS.unpack(self.path.read_bytes())


@dataclass
class Traffic:
    """The work up to the last Set, which is when the fabric became right."""

    smps: int
    sets: Counter[str]  # By the attribute's name.
    seconds: float


class Meter:
    """Counts from the moment at which it is made."""

    def __init__(self, taps: Iterable[Tap]) -> None:
        self.before = {tap: tap.read() for tap in taps}
        self.began_ns = time.monotonic_ns()

    def read(self) -> Traffic:
        traffic = Traffic(0, Counter(), 0)
        for tap, (smps_before, _, _, *sets_before) in self.before.items():
            _, smps, last_set_ns, *sets = tap.read()
            traffic.smps += max(smps - smps_before, 0)
            traffic.seconds = max(traffic.seconds, (last_set_ns - self.began_ns) / 1e9)
            for attribute, (old, new) in enumerate(zip(sets_before, sets)):
                if new > old:
                    traffic.sets[ATTRIBUTES.get(attribute, hex(attribute))] += new - old
        return traffic
