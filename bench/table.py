"""The results as a Markdown page, with the method and the machine."""

import os
import re
import shlex
import textwrap
from pathlib import Path

from harness import program, run
from results import FIGURES, OPENSM, QSM, TITLES, Results
from trial import TUNING


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine} "
            f"with {memory_gb:.0f} GB")


def method(results: Results, arguments: list[str]) -> list[str]:
    ours = run(program("qsmd"), "--version").stdout.strip()
    theirs = run("dpkg-query", "-W", "-f", "${Version}", "opensm").stdout
    tuning = ", ".join(f"`{key} {value}`" for key, value in TUNING.items())
    return [
        f"`{shlex.join(['bench/run', *arguments])}` wrote this page. It ran {ours} and OpenSM "
        f"{theirs} in turn on ibsim, on {describe_machine()}, whose load was "
        f"{results.load_at_start:.1f} at the start. Each figure is the median of "
        f"{results.repeats}, with the range if the runs differed. A ratio is qsm's median over "
        "OpenSM's.",
        "ibsim answers at once, so these times are not those of hardware. A preloaded library "
        "counts both managers' SMPs, other than SMInfo, and the clock stops at the last Set. A "
        "survey of the fabric then checks the result. Memory is that of the largest process. The "
        "busiest link counts routes between hosts, in one direction.",
        "qsm runs as three members with its defaults. OpenSM brings the fabric up alone, gets two "
        f"standbys for handover and failover, and is tuned with {tuning}. Its handover is a "
        "raised priority and SIGHUP, and includes the wait for that signal to be noticed."]


def cell(results: Results, scenario: str, figure: str, fabric: str, manager: str) -> str:
    median = results.median(scenario, figure, fabric, manager)
    if median is None:
        return "failed"
    values = results.values(scenario, figure, fabric, manager)
    middle, low, high = map(FIGURES[figure].format, (median, min(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def rows(results: Results, scenario: str) -> list[str]:
    lines = [f"| Fabric | Hosts | Figure | {QSM} | {OPENSM} | Ratio |",
             "|---|--:|---|--:|--:|--:|"]
    for fabric, hosts in results.hosts.items():
        for figure in (figure for measured, figure in results.samples if measured == scenario):
            ours, theirs = (results.median(scenario, figure, fabric, m) for m in (QSM, OPENSM))
            ratio = f"{ours / theirs:.3g}" if ours and theirs else ""
            cells = [f"`{fabric}`", f"{hosts:,}", FIGURES[figure].title,
                     *(cell(results, scenario, figure, fabric, m) for m in (QSM, OPENSM)), ratio]
            lines.append(f"| {' | '.join(cells)} |")
    return lines


def table(results: Results, arguments: list[str]) -> str:
    blocks = ["# Benchmark", "![qsm and OpenSM against the size of the fabric](benchmark.svg)"]
    blocks += [textwrap.fill(text, 100, break_on_hyphens=False)
               for text in method(results, arguments)]
    for scenario, title in TITLES.items():
        if any(measured == scenario for measured, _ in results.samples):
            blocks += [f"## {title}", "\n".join(rows(results, scenario))]
    if results.failures:
        blocks += ["## Runs that failed", "\n".join(f"- {line}" for line in results.failures)]
    return "\n\n".join(blocks) + "\n"
