"""Runs qsm and OpenSM in turn on generated fabrics on ibsim, and writes a table and a plot."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from harness import Topology
from harness.process import Crash
from plot import plot
from results import FIGURES, Results
from table import table
from trial import SCENARIOS, OpenSmTrial, QsmTrial, Trial

KINDS: list[type[Trial]] = [QsmTrial, OpenSmTrial]
MIN_HOSTS = 4  # Three managers and an observer.


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--fabrics", nargs="+", metavar="SHAPE",
                        default=["tree2:12", "tree2:24", "tree2:36", "tree3:24"],
                        help="tree2:RADIX, tree3:RADIX, torus:SIDE or irregular:SWITCHES[:SEED] "
                             "(default: %(default)s)")
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--repeats", type=positive, default=5, help="default: %(default)s")
    parser.add_argument("--queries", type=positive, default=100_000,
                        help="path queries in each run (default: %(default)s)")
    parser.add_argument("--patience", type=positive, default=600, metavar="SECONDS",
                        help="for each step (default: %(default)s)")
    parser.add_argument("--output", type=Path, metavar="DIRECTORY",
                        default=Path(__file__).resolve().parents[1] / "docs/reference",
                        help="where benchmark.md and benchmark.svg go (default: docs/reference)")
    options = parser.parse_args()
    try:
        options.topologies = {shape: Topology.load(shape) for shape in options.fabrics}
        options.output.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    for shape, topology in options.topologies.items():
        if len(topology.hosts) < MIN_HOSTS:
            parser.error(f"{shape} has fewer than {MIN_HOSTS} hosts")
    return options


def measure(kind: type[Trial], shape: str, options: argparse.Namespace, results: Results) -> None:
    trial = kind(options.topologies[shape], options.patience, options.queries)
    try:
        for scenario, figures in trial.run(options.scenarios):
            results.add(shape, scenario, kind.name, figures)
            print(f"{shape:12} {kind.name:7} {scenario:9}",
                  ", ".join(f"{FIGURES[name].format(value)} {FIGURES[name].title}"
                            for name, value in figures.items()), flush=True)
    except (AssertionError, Crash, subprocess.TimeoutExpired) as error:
        cause = str(error).partition("\n")[0]
        results.failures.append(f"{kind.name} on {shape}, in {trial.step}: {cause}")
        print(results.failures[-1], file=sys.stderr)
        trial.fabric.print_logs()
    finally:
        trial.close()


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = Results(options.repeats, os.getloadavg()[0])
    for shape, topology in options.topologies.items():
        results.hosts[shape] = len(topology.hosts)
        for _ in range(options.repeats):  # In turn, so that both meet the same disturbances.
            for kind in KINDS:
                measure(kind, shape, options, results)
        (options.output / "benchmark.md").write_text(table(results, sys.argv[1:]))
        (options.output / "benchmark.svg").write_text(plot(results))
    print(f"Wrote benchmark.md and benchmark.svg in {options.output}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
