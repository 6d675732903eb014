"""Subnet managers as real processes: a cluster of qsmd, and OpenSM."""

import base64
import json
import os
import shutil
import socket
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from .fabric import Fabric, Ibsim
from .process import Done, Process, eventually, program, run
from .survey import Survey
from .traffic import Meter, Tap

PORTS = cycle(range(20000, 32768))  # Below those that the kernel picks for other programs.


def write_key(path: Path) -> Path:
    path.touch(0o600)
    path.write_bytes(base64.b64encode(os.urandom(32)) + b"\n")
    return path


def free_addresses(count: int) -> list[str]:
    """On a loopback address of this process's own, so that parallel tests cannot collide. Ports go
    in turn, because one that was given out earlier may have no listener yet."""
    host = socket.inet_ntoa((0x7F400000 + os.getpid()).to_bytes(4, "big"))
    addresses: list[str] = []
    for port in islice(PORTS, 1000):
        with suppress(OSError), socket.create_server((host, port)):
            addresses.append(f"{host}:{port}")
        if len(addresses) == count:
            return addresses
    raise OSError(f"{host} has no free port")


class Manager(Process, ABC):
    def __init__(self, fabric: Fabric, name: str, host: str) -> None:
        super().__init__(name, fabric.directory / name)
        self.fabric, self.host = fabric, host
        self.tap = Tap(self.home / "tap")
        self.shims = [fabric.shim("tap")]
        self.has_run = False
        fabric.processes.append(self)

    @abstractmethod
    def start(self) -> "Manager":
        """Returns at once."""

    def meter(self) -> Meter:
        return Meter([self.tap])

    def launch(self, command: Sequence[object]) -> None:
        if self.has_run:
            self.fabric.prepare_for_manager(self.host)
        self.has_run = True
        super().launch(["env", f"QSM_TAP={self.tap.path}", f"OSM_CACHE_DIR={self.home}",
                        f"OSM_TMP_DIR={self.home}",
                        *self.fabric.on_host(self.host, *self.shims), *command])


class Member(Manager):
    """One qsmd. `options` may be changed between starts."""

    def __init__(self, fabric: Fabric, name: str, host: str, *options: object) -> None:
        super().__init__(fabric, name, host)
        self.data, self.socket = self.home / "data", self.home / "socket"
        self.options = list(options)
        self.programs: Path | None = None  # The folder of another release's, if it is to run that.

    def program(self, name: str) -> Path:
        return self.programs / name if self.programs else program(name)

    def command(self) -> list[object]:
        return [self.program("qsmd"), "--name", self.name, "--data-dir", self.data,
                "--socket", self.socket, *self.options]

    def start(self) -> "Member":
        self.launch(self.command())
        return self

    def restart(self) -> None:
        self.terminate()
        self.start()

    def wipe(self) -> None:
        """Kills the node, and empties its disk."""
        self.kill()
        shutil.rmtree(self.data)

    def ctl(self, *words: object, check: bool = True, stdin: str = "") -> Done:
        return run(self.program("qsmctl"), "--socket", self.socket, *words, check=check,
                   stdin=stdin, patience_s=self.fabric.patience_s)

    def status(self) -> Any:
        assert self.running, f"{self.name} is not running"
        return json.loads(self.ctl("status", "--json").stdout)

    def query(self, sql: str) -> list[Any]:
        """Reads the node's database, as an operator may."""
        with closing(sqlite3.connect(f"file:{self.data}/state.db?mode=ro", uri=True)) as database:
            return database.execute(sql).fetchall()

    def alter(self, sql: str) -> None:
        """Writes to the database of a node that is down, as nobody should."""
        with closing(sqlite3.connect(self.data / "state.db", isolation_level=None)) as database:
            database.execute(sql)

    def set_trouble(self, name: str, present: bool) -> None:
        """See trouble.c, and Cluster.give_trouble."""
        if present:
            (self.home / name).touch()
        else:
            (self.home / name).unlink(missing_ok=True)

    def fill_disk(self, full: bool) -> None:
        self.set_trouble("full", full)


class Cluster:
    """Nodes sm1, sm2 and so on, spread over the hosts. One node alone gets no peers and no key."""

    def __init__(self, fabric: Fabric, *options: object, size: int = 3,
                 hosts: Sequence[str] = ()) -> None:
        self.fabric = fabric
        hosts = hosts or fabric.spread(size)
        taken = sum(isinstance(process, Member) for process in fabric.processes)
        names = [f"sm{taken + i}" for i in range(1, len(hosts) + 1)]
        self.key = write_key(fabric.directory / f"{names[0]}.key")
        self.addresses = dict(zip(names, free_addresses(len(names))))
        if len(names) > 1:
            options = (*self.peer_options(), *options)
        self.nodes = [Member(fabric, name, host, *options) for name, host in zip(names, hosts)]

    def peer_options(self) -> list[object]:
        peers = ",".join(f"{name}={address}" for name, address in self.addresses.items())
        return ["--peers", peers, "--cluster-key", self.key]

    def unused_address(self) -> str:
        return free_addresses(1)[0]

    def readdress(self, node: Member) -> str:
        self.addresses[node.name] = self.unused_address()
        return self.addresses[node.name]

    def provide(self, host: str) -> Member:
        """One more node, which lists all so far. It is neither started nor added."""
        name = f"sm{sum(isinstance(process, Member) for process in self.fabric.processes) + 1}"
        self.addresses[name] = self.unused_address()
        self.nodes.append(Member(self.fabric, name, host, *self.peer_options()))
        return self.nodes[-1]

    def give_trouble(self) -> "Cluster":
        """Before the start. Lets links be cut and disks be filled."""
        for node in self.nodes:
            node.shims.append(self.fabric.shim("trouble"))
        return self

    def cut(self, sender: Member, receiver: Member, cut: bool = True) -> None:
        """Loses what one node sends to another, or stops doing so."""
        sender.set_trouble("cut-" + self.addresses[receiver.name].split(":")[1], cut)

    def replicas_are_equal(self) -> None:
        """Asserts that every node votes, and that their databases hold the same rows."""
        members = self.at_rest()["members"]
        assert all(member["votes"] for member in members)
        try:
            (index,), = self.nodes[0].query("SELECT log_index FROM applied")
            assert index == members[0]["applied_index"], "the database trails the log"
            tables = self.nodes[0].query("SELECT name FROM sqlite_schema WHERE type = 'table'")
            for table, in tables:
                first, *rest = (set(node.query(f"SELECT * FROM {table}")) for node in self.nodes)
                assert all(rows == first for rows in rest), f"the replicas differ in {table}"
        except sqlite3.OperationalError as error:
            raise AssertionError("a database is being made") from error

    def __iter__(self) -> Iterator[Member]:
        return iter(self.nodes)

    def __getitem__(self, name: str) -> Member:
        return {node.name: node for node in self.nodes}[name]

    def start(self) -> "Cluster":
        """Starts every node that is not running."""
        for node in self.nodes:
            if not node.running:
                node.start()
        return self

    @property
    def awake(self) -> list[Member]:
        return [node for node in self.nodes if node.running and not node.paused]

    def status(self) -> Any:
        """Waits until the first waking node knows of a waking master, and returns its status."""
        def check() -> Any:
            status = self.awake[0].status()
            assert status["master"] in [node.name for node in self.awake], "there is no master"
            return status
        return eventually(check, self.fabric.patience_s)

    @property
    def master(self) -> Member:
        return self[self.status()["master"]]

    @property
    def standbys(self) -> list[Member]:
        master = self.master
        return [node for node in self.awake if node is not master]

    def ctl(self, *words: object, check: bool = True, stdin: str = "") -> Done:
        """Runs qsmctl through the first waking node."""
        return self.awake[0].ctl(*words, check=check, stdin=stdin)

    def meter(self) -> Meter:
        return Meter(node.tap for node in self.nodes)

    def at_rest(self) -> Any:
        """Asserts that the cluster has finished its work, by its own account."""
        awake = [node.name for node in self.awake]
        status = self.awake[0].status()
        takeover = status["last_takeover"]
        assert status["master"] in awake, f"the master is {status['master']}"
        assert takeover and takeover["master"] == status["master"] and takeover["finished"]
        assert not status["fabric"]["unfinished_nodes"] and not status["fabric"]["inactive_ports"]
        for member in status["members"]:
            assert member["name"] not in awake or member["lag"] == 0, f"{member} is behind"
            assert member["name"] not in awake or member["role"] in ("master", "standby"), member
        return status

    def settle(self) -> Survey:
        """Waits until the cluster is at rest, and the fabric, read from outside, is right."""
        def check() -> Survey:
            before, meter = self.at_rest(), self.meter()
            survey = self.fabric.audit()
            assert before["fabric"]["links"] == survey.links, "the cluster has missed a change"
            assert self.at_rest()["term"] == before["term"] and not meter.read().sets
            return survey
        return eventually(check, self.fabric.patience_s)


class OpenSM(Manager):
    """`settings` are lines of opensm.conf, and `partitions` is the text of partitions.conf."""

    must_exit_cleanly = False

    def __init__(self, fabric: Fabric, host: str, partitions: str = "", **settings: object) -> None:
        super().__init__(fabric, f"opensm-{len(fabric.processes)}", host)
        if isinstance(fabric, Ibsim):
            self.shims.append(fabric.shim("expiry"))
        self.partitions = self.home / "partitions.conf"
        if partitions:
            self.partitions.write_text(partitions)
        self.settings: dict[str, object] = {}
        self.configure(log_file=self.output_path, accum_log_file="TRUE", dump_files_dir=self.home,
                       partition_config_file=self.partitions, **settings)

    def configure(self, **settings: object) -> None:
        """A running OpenSM reads the change on SIGHUP."""
        self.settings |= settings
        lines = [f"{key} {value}\n" for key, value in self.settings.items()]
        (self.home / "opensm.conf").write_text("".join(lines))

    def start(self) -> "OpenSM":
        self.launch(["opensm", "-F", self.home / "opensm.conf"])
        return self

    def settle(self) -> Survey:
        """Waits until it is master of a fabric that is right, credit loops aside."""
        def check() -> Survey:
            assert self.running
            survey = self.fabric.survey().check(strict=False)
            assert survey.masters[0].name == self.host
            return survey
        return eventually(check, self.fabric.patience_s)
