"""A simulated fabric, on ibsim or on qsm-sim, behind one interface."""

import json
import shutil
import sys
import sysconfig
import tempfile
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .process import PATIENCE_S, Done, Process, program, run, wait_for
from .survey import Survey
from .topology import Topology

HERE = Path(__file__).resolve().parent


class Fabric(ABC):
    """Owns a directory, the simulator, and every process that runs on the fabric."""

    def __init__(self, topology: Topology | str) -> None:
        self.topology = Topology.load(topology) if isinstance(topology, str) else topology
        self.hosts = self.topology.hosts
        self.observer = self.hosts[-1]  # Where tools and surveys run, unless they are told.
        self.patience_s = PATIENCE_S
        self.directory = Path(tempfile.mkdtemp(prefix="qsm-"))  # A socket's path must be short.
        self.file = self.directory / "fabric.net"
        self.file.write_text(self.topology.text())
        self.simulator = Process("simulator", self.directory / "simulator")
        self.processes = [self.simulator]

    @abstractmethod
    def start(self) -> None:
        """Starts the simulator. The fixtures do this."""

    @abstractmethod
    def on_host(self, host: str, *preload: Path) -> list[object]:
        """The words to put before a command, so that it runs on `host`."""

    @abstractmethod
    def cut(self, node: str, port: int = 1) -> None:
        """Pulls a cable."""

    @abstractmethod
    def restore(self, node: str, port: int = 1) -> None:
        """Puts it back."""

    @abstractmethod
    def reboot(self, host: str) -> None:
        """The host loses what the manager gave it, and its links go down and come back."""

    def power_off(self, host: str) -> None:
        """Like reboot, for a host with one port, which stays off until it is restored."""
        self.cut(host)
        self.reboot(host)

    def spread(self, count: int) -> list[str]:
        """Hosts that are far apart. The last one is left to the observer."""
        return [self.hosts[i * (len(self.hosts) - 1) // count] for i in range(count)]

    def prepare_for_manager(self, host: str) -> None:
        """Called before a manager starts on `host` again."""

    def run(self, *command: object, host: str = "", check: bool = True, stdin: str = "") -> Done:
        """Runs a tool, such as smpquery, to its end."""
        return run(*self.on_host(host or self.observer), *command, check=check, stdin=stdin,
                   cwd=self.directory, patience_s=self.patience_s)

    def spawn(self, *command: object, host: str = "") -> Process:
        """Starts a program in the background, on `host` if one is named. It is killed at last."""
        name = f"{Path(str(command[0])).name}-{len(self.processes)}"
        process = Process(name, self.directory / name)
        process.must_exit_cleanly = False
        self.processes.append(process)
        process.launch([*(self.on_host(host) if host else []), *command])
        return process

    def probe(self, *request: object, host: str = "") -> Any:
        """Calls a method of probe.py."""
        done = self.run("sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:libibumad.so.3" exec "$@"', "sh",
                        sys.executable, "-ISB", HERE / "probe.py", host=host,
                        stdin=json.dumps(request))
        return json.loads(done.stdout)

    def survey(self, pkeys: bool = False) -> Survey:
        """Reads every device that the observer can reach."""
        return Survey(self.probe("survey", pkeys))

    def audit(self) -> Survey:
        """Like survey, and asserts that the fabric is right."""
        return self.survey().check()

    def shim(self, name: str) -> Path:
        """Compiles NAME.c of this folder into a library to preload."""
        library = self.directory / f"{name}.so"
        if not library.exists():
            run("cc", "-O1", "-D_GNU_SOURCE", "-shared", "-fPIC", HERE / f"{name}.c", "-o", library,
                "-libumad")
        return library

    def print_logs(self) -> None:
        for process in self.processes:
            print(f"--- {process.name}", *process.output.splitlines()[-60:], sep="\n")

    def close(self) -> None:
        with ExitStack() as stack:  # Every step runs, last first, even if one fails.
            stack.callback(shutil.rmtree, self.directory)
            for process in self.processes:
                stack.callback(process.close)


class Ibsim(Fabric):
    """Debian's simulator: forgiving, but written by others. It has room for ten programs."""

    def start(self) -> None:
        nodes = self.topology.nodes
        ports = sum(count + 1 for _, count in nodes.values())
        self.simulator.must_exit_cleanly = False
        self.simulator.launch(["env", f"IBSIM_SOCKNAME={self.directory.name}", "ibsim", "-s",
                               "-N", len(nodes) + 1, "-S", len(self.topology.switches) + 1,
                               "-P", ports + 1, "-L", 0xC000, self.file])
        self.console("")

    def console(self, line: str) -> None:
        """Runs one of ibsim's commands. It echoes a comment, which tells that it has got there."""
        assert self.simulator.popen and self.simulator.popen.stdin
        start = len(self.simulator.output)
        self.simulator.popen.stdin.write(f"{line}\n#done\n".encode())
        wait_for(lambda: self.simulator.running and "#done" in self.simulator.output[start:],
                 self.patience_s)
        answer = self.simulator.output[start:]
        assert not line or "# " not in answer, f"ibsim refused {line}: {answer}"

    def on_host(self, host: str, *preload: Path) -> list[object]:
        umad2sim = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/umad2sim/libumad2sim.so"
        # umad2sim must come before AddressSanitizer, which would pass its fake descriptors on.
        return ["env", f"IBSIM_SOCKNAME={self.directory.name}", f"SIM_HOST={host}",
                "LD_PRELOAD=" + ":".join([*map(str, preload), umad2sim]),
                f"ASAN_OPTIONS=verify_asan_link_order=0:suppressions='{HERE}/umad2sim.supp'"]

    def cut(self, node: str, port: int = 1) -> None:
        self.console(f'Unlink "{node}"[{port}]')

    def restore(self, node: str, port: int = 1) -> None:
        self.console(f'ReLink "{node}"[{port}]')

    def reboot(self, host: str) -> None:
        self.power_off(host)
        self.console(f'ReLink "{host}"')

    def power_off(self, host: str) -> None:
        self.console(f'Clear "{host}"')
        self.probe("reset_pkeys", host=host)  # ibsim would keep them.

    def prepare_for_manager(self, host: str) -> None:
        # ibsim forgets a killed client only when a delivery to it fails, and then clears IsSM.
        self.probe("manager_state", host=host)


class QsmSim(Fabric):
    """The strict simulator. `options` go to qsm-sim serve."""

    def __init__(self, topology: Topology | str, *options: object) -> None:
        super().__init__(topology)
        self.options, self.socket = options, self.directory / "socket"

    def start(self) -> None:
        start = len(self.simulator.output)
        self.simulator.launch(self.words("serve", self.file, *self.options))
        wait_for(lambda: self.simulator.running and "serving" in self.simulator.output[start:])

    def words(self, verb: str, *words: object) -> list[object]:
        return [program("qsm-sim"), verb, "--socket", self.socket, *words]

    def command(self, verb: str, *words: object, check: bool = True) -> Done:
        return run(*self.words(verb, *words), check=check)

    def fault(self, *words: object) -> None:
        self.command("fault", *words)

    def report(self) -> Any:
        """The simulator's own audit, whatever its verdict."""
        done = self.command("audit", "--json", check=False)
        report = json.loads(done.stdout)
        assert done.returncode == (0 if report["ok"] else 1)
        return report

    def served(self) -> Any:
        """Asserts that the fabric is right, and that every host has its path and its groups."""
        report = self.report()
        assert report["ok"], report["reason"]
        hosts = report["hosts"]
        assert hosts["active"] == hosts["served"] == hosts["joined"], hosts
        return report

    def audit(self) -> Survey:
        report = self.report()
        assert report["ok"], report["reason"]
        return super().audit()

    def on_host(self, host: str, *preload: Path) -> list[object]:
        words = self.words("exec", "--host", host, "--")
        for library in preload:  # qsm-sim has put its own library first.
            words += ["sh", "-c", 'LD_PRELOAD="$0:$LD_PRELOAD" exec "$@"', library]
        return words

    def cut(self, node: str, port: int = 1) -> None:
        self.fault("cut", node, port)

    def restore(self, node: str, port: int = 1) -> None:
        self.fault("restore", node, port)

    def reboot(self, host: str) -> None:
        self.fault("reboot", host, 1)
