"""The package lists hold what the build looks for, so that the scripts work on a fresh machine."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def package_of(module):
    path = Path(output("pkg-config", "--path", module)).resolve()
    return output("dpkg-query", "--search", path).partition(":")[0]


@pytest.mark.parametrize("folders, lists", [(["cmake", "src"], "build*.txt"), (["tests"], "*.txt")])
def test_every_library_is_listed(folders, lists):
    cmake = "".join(path.read_text() for folder in folders for name in ("*.cmake", "CMakeLists.txt")
                    for path in (ROOT / folder).rglob(name))
    modules = re.findall(r"pkg_check_modules\(.* ([\w.+-]+)\S*\)", cmake)
    listed = {line.split()[0] for path in (ROOT / "scripts" / "packages").glob(lists)
              for line in path.read_text().splitlines() if line.strip()}
    assert modules
    missing = set(map(package_of, modules)) - listed
    assert not missing, f"add these to scripts/packages/{lists}"
