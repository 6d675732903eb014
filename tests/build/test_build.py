"""The build refuses what the project's rules forbid."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def cmake(*words, **variables):
    """Returns the exit code, and the output with CMake's line breaks undone."""
    done = subprocess.run(["cmake", *words], text=True, env=os.environ | variables,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, " ".join(done.stdout.split())


def test_an_older_libraft_stops_the_configuration_until_it_is_upgraded(tmp_path):
    (tmp_path / "raft.pc").write_text("Name: raft\nDescription: raft\nVersion: 0.15.0\n")
    configure = ["-G", "Ninja", "-S", ROOT, "-B", tmp_path / "build"]
    code, output = cmake(*configure, PKG_CONFIG_PATH=tmp_path)
    assert code != 0
    for words in ("0.22.1 exactly", "found 0.15.0", "lose committed writes", "bookworm-backports"):
        assert words in output
    assert cmake(*configure)[0] == 0


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A configured copy of the project, whose lowest library builds."""
    root = tmp_path_factory.mktemp("copy")
    shutil.copytree(ROOT, root, dirs_exist_ok=True, ignore=lambda folder, names: [
        name for name in names if folder == str(ROOT) and name.startswith((".", "build"))])
    for words in (["-G", "Ninja", "-S", root, "-B", root / "build"],
                  ["--build", root / "build", "--target", "qsm_base"]):
        code, output = cmake(*words)
        assert code == 0, output
    return root


def test_an_include_from_a_higher_row_fails_the_build(copy):
    offences = {"base": '"mad/mad.h"', "store": '"../sm/sm.h"', "sa": "<sm/sm.h>",
                "sim": '"fabric/fabric.h"'}
    for folder, header in offences.items():
        (copy / "src" / folder / "offender.h").write_text(f"#include {header}\n")
    code, output = cmake("--build", copy / "build", "--target", "qsm_base")
    assert code != 0
    for complaint in ("base may not use mad", "store may not use sm", "sa may not use sm",
                      "sim may not use fabric"):
        assert complaint in output
