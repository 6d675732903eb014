"""No files of the upper folders need each other in a circle, by the symbols in their objects."""

import os
import subprocess
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("daemon", "member", "command", "ctl")


def find_circle(objects):
    """Takes object files by name. Returns the steps of one circle among them, or none."""
    owners, wants = {}, {}
    for name, path in objects.items():
        listing = subprocess.check_output(["nm", "--extern-only", "--portability", path], text=True)
        symbols = [line.split()[:2] for line in listing.splitlines()]
        wants[name] = [symbol for symbol, kind in symbols if kind == "U"]
        owners |= {symbol: name for symbol, kind in symbols if kind != "U"}
    needs = {name: {owners[symbol]: symbol for symbol in symbols if symbol in owners}
             for name, symbols in wants.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = error.args[1]
        return [f"{user} needs {needs[user][used]} of {used}"
                for used, user in zip(circle, circle[1:])]
    return []


def test_no_files_need_each_other_in_a_circle():
    build = Path(os.environ.get("QSM_BIN", ROOT / "build" / "bin")).resolve().parent
    objects = {}
    for folder in FOLDERS:
        for source in (ROOT / "src" / folder).glob("*.c"):
            if source.name != "main.c":
                objects[f"{folder}/{source.name}"] = (
                    build / f"src/{folder}/CMakeFiles/qsm_{folder}.dir/{source.name}.o")
    assert {name.split("/")[0] for name in objects} == set(FOLDERS)
    assert find_circle(objects) == []


def test_a_circle_is_named(tmp_path):
    for own, other in ("ab", "bc", "ca"):
        code = f"void {other}(void); void {own}(void) {{ {other}(); }}"
        subprocess.run(["cc", "-xc", "-c", "-o", tmp_path / own, "-"], input=code, text=True,
                       check=True)
    objects = {name: tmp_path / name for name in "abc"}
    assert sorted(find_circle(objects)) == ["a needs b of b", "b needs c of c", "c needs a of a"]
    del objects["c"]
    assert find_circle(objects) == []
