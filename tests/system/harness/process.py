"""Running programs, and waiting for things to happen."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Done = subprocess.CompletedProcess[str]

PATIENCE_S = float(os.environ.get("QSM_PATIENCE", 60))
REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: |Assertion .* failed")
ENVIRONMENT = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin", "LC_ALL": "C"}


def program(name: str) -> Path:
    default = Path(__file__).resolve().parents[3] / "build" / "bin"
    path = Path(os.environ.get("QSM_BIN", default)).resolve() / name
    assert path.exists(), f"there is no {path}: build it, or set QSM_BIN"
    return path


def eventually(check: Callable[[], T], patience_s: float = PATIENCE_S) -> T:
    """Calls `check` until none of its assertions fails, and returns its result."""
    deadline, pause_s = time.monotonic() + patience_s, 0.02
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.4)


def wait_for(condition: Callable[[], T | None], patience_s: float = PATIENCE_S) -> T:
    """Calls `condition` until it returns something true, and returns that."""
    def check() -> T:
        result = condition()
        assert result, f"the condition did not hold within {patience_s:.0f} s"
        return result
    return eventually(check, patience_s)


class Crash(Exception):
    """A program went wrong in a way that no waiting can mend."""


def refuse_reports(name: str, output: str) -> None:
    if found := REPORT.search(output):
        raise Crash(f"{name}: {output[found.start():][:6000]}")


def run(*command: object, check: bool = True, cwd: Path | None = None, stdin: str = "",
        patience_s: float = PATIENCE_S) -> Done:
    """Runs a command to its end. With `check`, it must succeed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", cwd=cwd,
                          input=stdin, env=ENVIRONMENT, timeout=patience_s)
    refuse_reports(words[0], done.stderr)
    assert not check or done.returncode == 0, (
        f"{' '.join(words)} exited with {done.returncode}: {done.stderr}{done.stdout[-2000:]}")
    return done


class Process:
    """A program in the background, which may be started many times. Its output goes to a file."""

    must_exit_cleanly = True

    def __init__(self, name: str, home: Path) -> None:
        self.name, self.home = name, home
        home.mkdir()
        self.output_path = home / "output"
        self.output_path.touch()
        self.popen: subprocess.Popen[bytes] | None = None
        self.paused = False

    def __repr__(self) -> str:
        return self.name

    def launch(self, command: Sequence[object]) -> None:
        assert self.popen is None, f"{self.name} is running"
        # It dies with us, however we die, and a terminal's Ctrl-C leaves the order of exits to us.
        words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
        with open(self.output_path, "ab") as output:
            self.popen = subprocess.Popen(words, cwd=self.home, env=ENVIRONMENT, stdout=output,
                                          stderr=output, stdin=subprocess.PIPE, bufsize=0,
                                          process_group=0)

    @property
    def output(self) -> str:
        return self.output_path.read_text(errors="replace")

    @property
    def running(self) -> bool:
        """Whether it was started and not stopped. Raises Crash if it has ended by itself."""
        if self.popen is not None and self.popen.poll() is not None:
            raise Crash(f"{self.name} ended with {self.wait()}: {self.output[-2000:]}")
        return self.popen is not None

    def signal(self, number: int) -> None:
        assert self.popen is not None, f"{self.name} is not running"
        self.popen.send_signal(number)

    def wait(self) -> int:
        """Waits for an end that is expected, and returns the exit code."""
        assert self.popen is not None, f"{self.name} is not running"
        popen, self.popen, self.paused = self.popen, None, False
        with popen:
            try:
                popen.wait(PATIENCE_S)
            finally:
                popen.kill()
        refuse_reports(self.name, self.output)
        return popen.returncode

    def kill(self) -> None:
        if self.running:
            self.signal(signal.SIGKILL)
            self.wait()

    def terminate(self) -> None:
        """Asks for a clean exit, at which a sanitized program reports its leaks."""
        if self.running:
            self.resume()  # First, because a later SIGCONT can hang LeakSanitizer.
            self.signal(signal.SIGTERM)
            code = self.wait()
            assert code == 0, f"{self.name} exited with {code}: {self.output[-2000:]}"

    def pause(self) -> None:
        """Keep it short on ibsim, which stands still once a client's socket is full."""
        self.signal(signal.SIGSTOP)
        self.paused = True

    def resume(self) -> None:
        self.signal(signal.SIGCONT)
        self.paused = False

    def close(self) -> None:
        if self.must_exit_cleanly:
            self.terminate()
        elif self.popen is not None:
            self.signal(signal.SIGKILL)
            self.wait()
