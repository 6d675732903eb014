"""One run of the scenarios, on one cold fabric, under one kind of manager.

Both kinds are measured by the same code, from outside. The clock stops at the last Set, and a
figure counts only once a survey has found the fabric right.
"""

import math
import random
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import Cluster, Ibsim, Manager, Meter, OpenSM, Survey, Topology, eventually
from harness.survey import STANDBY, Routes
from results import OPENSM, QSM, Figures

SCENARIOS = ["bringup", "paths", "link", "handover", "failover", "degrade"]
QUIET_S, IDLE_FRACTION = 0.5, 0.15
GIVEN_UP_S = 30  # Three of OpenSM's sweeps.
TUNING = {"routing_engine": "ftree,dnup", "use_ucast_cache": "TRUE", "max_wire_smps": 32,
          "max_wire_smps2": 32, "sminfo_polling_timeout": 100, "polling_retry_number": 2}

# Following every route of a large fabric is slow, and most steps leave the same tables.
known_routes: dict[int, Routes] = {}


def process_file(manager: Manager, name: str) -> str:
    assert manager.running and manager.popen, f"{manager.name} is not running"
    return Path(f"/proc/{manager.popen.pid}/{name}").read_text()


def cpu_seconds(manager: Manager) -> float:
    assert manager.running and manager.popen, f"{manager.name} is not running"
    return time.clock_gettime(~manager.popen.pid << 3 | 2)  # As clock_getcpuclockid() gives it.


def memory_mb(manager: Manager, field: str) -> float:
    return int(process_file(manager, "status").partition(f"{field}:")[2].split()[0]) / 1024


def peak_mb(manager: Manager) -> float:
    return memory_mb(manager, "VmHWM")


def quality(survey: Survey) -> Figures:
    return {"busiest_link": survey.routes.busiest_link, "credit_loop": survey.routes.credit_loop}


class Trial(ABC):
    name: str
    is_strict: bool  # Whether a credit loop, or a missing route to a switch, is a failure.
    survey: Survey

    def __init__(self, topology: Topology, patience_s: float, queries: int) -> None:
        self.fabric = Ibsim(topology)
        self.fabric.patience_s, self.queries = patience_s, queries
        self.managers = self.make_managers(self.fabric.spread(3))
        self.step = "bringup"
        self.gives_up_at = math.inf

    @abstractmethod
    def make_managers(self, hosts: list[str]) -> Sequence[Manager]:
        """Three managers, not yet started."""

    @abstractmethod
    def start_cold(self) -> None:
        """Starts as many managers as are needed to bring a fabric up."""

    @abstractmethod
    def hand_over(self, heir: Manager) -> None:
        """Does what an operator would."""

    def close(self) -> None:
        for manager in self.managers:
            manager.must_exit_cleanly = False
        self.fabric.close()

    @property
    def running(self) -> list[Manager]:
        return [manager for manager in self.managers if manager.running]

    @property
    def master(self) -> Manager:
        return next(m for m in self.managers if m.host == self.survey.masters[0].name)

    def meter(self) -> Meter:
        return Meter(manager.tap for manager in self.managers)

    def assert_quiet(self) -> None:
        meter, cpu_s = self.meter(), sum(map(cpu_seconds, self.running))
        time.sleep(QUIET_S)
        busy_s = sum(map(cpu_seconds, self.running)) - cpu_s
        assert not meter.read().sets and busy_s < QUIET_S * IDLE_FRACTION, "it never came to rest"

    def read_fabric(self) -> Survey:
        survey = self.fabric.survey()
        key = hash((*survey.tables.items(), *survey.peers.items(), *survey.lids.items()))
        survey.routes = known_routes[key] = known_routes.get(key) or survey.routes
        if not self.is_strict and time.monotonic() > self.gives_up_at:
            return survey
        return survey.check(self.is_strict)

    def measure(self, action: Callable[[], object], heir: Manager | None = None) -> Figures:
        """Surveys only while the managers rest, since a survey would compete for the simulator."""
        def finished() -> Survey:
            assert self.running and meter.read().sets, "no manager has done anything"
            self.assert_quiet()
            traffic, survey = meter.read(), self.read_fabric()
            assert meter.read() == traffic, "the managers went on writing"
            assert heir is None or survey.masters[0].name == heir.host, "the heir is not master"
            return survey
        meter = self.meter()
        action()
        self.survey = eventually(finished, self.fabric.patience_s)
        return {"seconds": meter.read().seconds, "smps": meter.read().smps}

    def start_standbys(self) -> None:
        def standing_by() -> None:
            self.assert_quiet()
            for manager in self.managers:
                if manager is not self.master:
                    state = self.fabric.probe("manager_state", host=manager.host)
                    assert state == STANDBY, f"{manager.name} is not a standby"
        for manager in self.managers:
            if not manager.running:
                manager.start()
        eventually(standing_by, self.fabric.patience_s)

    def bringup(self) -> Figures:
        figures = self.measure(self.start_cold)
        return figures | {"peak_mb": max(map(peak_mb, self.running))} | quality(self.survey)

    def paths(self) -> Figures:
        lids, cpu_s = [port.lid for port in self.survey.host_ports], cpu_seconds(self.master)
        right = self.fabric.probe("paths", self.survey.masters[0].lid, lids, self.queries)
        assert right == self.queries, f"{self.queries - right} path queries failed"
        return {"cpu_us": (cpu_seconds(self.master) - cpu_s) * 1e6 / self.queries}

    def link(self) -> Figures:
        cable = random.Random(1).choice(self.fabric.topology.trunks)
        figures = self.measure(lambda: self.fabric.cut(*cable)) | quality(self.survey)
        self.measure(lambda: self.fabric.restore(*cable))
        return figures

    def handover(self) -> Figures:
        self.start_standbys()
        heir = next(manager for manager in self.managers if manager is not self.master)
        return self.measure(lambda: self.hand_over(heir), heir)

    def failover(self) -> Figures:
        self.start_standbys()
        return self.measure(self.master.kill)

    def degrade(self) -> Figures:
        """OpenSM may leave routes broken for good. Then that is its result."""
        trunks = self.fabric.topology.trunks
        cables = random.Random(1).sample(trunks, max(1, len(trunks) * 3 // 100))

        def cut_all() -> None:
            for cable in cables:
                self.fabric.cut(*cable)
            self.gives_up_at = time.monotonic() + GIVEN_UP_S
        figures = self.measure(cut_all) | quality(self.survey)
        return figures | {"broken": self.survey.routes.broken_between_hosts}

    def run(self, wanted: Sequence[str]) -> Iterator[tuple[str, Figures]]:
        self.fabric.start()
        for self.step in SCENARIOS:
            if self.step in wanted:
                yield self.step, getattr(self, self.step)()
            elif self.step == "bringup":
                self.bringup()


class QsmTrial(Trial):
    name, is_strict = QSM, True

    def make_managers(self, hosts: list[str]) -> Sequence[Manager]:
        self.cluster = Cluster(self.fabric, hosts=hosts)
        return self.cluster.nodes

    def start_cold(self) -> None:
        self.cluster.start()

    def hand_over(self, heir: Manager) -> None:
        self.cluster[self.master.name].ctl("handover", heir.name)


class OpenSmTrial(Trial):
    name, is_strict = OPENSM, False

    def make_managers(self, hosts: list[str]) -> Sequence[Manager]:
        self.instances = {host: OpenSM(self.fabric, host) for host in hosts}
        for rank, instance in enumerate(self.instances.values()):
            instance.configure(sm_priority=10 - rank, **TUNING)
        return list(self.instances.values())

    def start_cold(self) -> None:
        self.managers[0].start()

    def hand_over(self, heir: Manager) -> None:
        self.instances[heir.host].configure(sm_priority=15)
        heir.signal(signal.SIGHUP)
