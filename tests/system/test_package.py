"""What is installed: the .deb, the .rpm, cmake --install, and the files in deploy/."""

import gzip
import os
import platform
import re
import shlex
from pathlib import Path

import pytest

from harness import PATIENCE_S, Cluster, program, run

ROOT = Path(__file__).resolve().parents[2]
# Each library under Debian 12's name for it, with Rocky 9's version and its name for the file.
ROCKY_9 = {
    "libc6": ("2.34", "libc.so.6"),
    "libcurl3-gnutls": ("7.76.1", "libcurl.so.4"),
    "libgnutls30": ("3.7.6", "libgnutls.so.30"),
    "libibumad3": ("37.2", "libibumad.so.3"),
    "libjansson4": ("2.14", "libjansson.so.4"),
    "liblz4-1": ("1.9.3", "liblz4.so.1"),
    "libmicrohttpd12": ("0.9.72", "libmicrohttpd.so.12"),
    "libpcap0.8": ("1.10.0", "libpcap.so.1"),
    "libsqlite3-0": ("3.34.1", "libsqlite3.so.0"),
    "libsystemd0": ("250", "libsystemd.so.0"),
    "libuv1": ("1.42.0", "libuv.so.1"),
}
SANITIZERS = ("libasan", "libubsan")


def pack(generator, directory):
    """It packs the build under test, so nothing is compiled again."""
    run("cpack", "--config", program("qsmd").parents[1] / "CPackConfig.cmake", "-G", generator,
        "-B", directory, patience_s=5 * PATIENCE_S)
    package, = directory.glob(f"qsm*.{generator.lower()}")
    return package


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    return pack("DEB", tmp_path_factory.mktemp("deb"))


def fail_over(on_qsm_sim, monkeypatch, prefix):
    """The simulator, qsmd and qsmctl all come from the prefix."""
    monkeypatch.setenv("QSM_BIN", str(prefix / "bin"))
    cluster = Cluster(on_qsm_sim("tree2:4")).start()
    before, master = cluster.settle(), cluster.master
    assert Path(f"/proc/{master.popen.pid}/exe").resolve() == prefix / "bin" / "qsmd"
    master.kill()
    assert cluster.settle().lids == before.lids and cluster.master is not master


def complete(prefix, line):
    script = f"""source {prefix}/share/bash-completion/completions/qsmctl
        COMP_WORDS=({shlex.join(line.split(" "))}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        PATH={prefix}/bin:$PATH _qsm "$COMP_WORDS" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    return run("bash", "-c", script).stdout.split()


@pytest.mark.skipif(platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm",
                    reason="only a build on Debian 12 is meant for Rocky 9")
def test_no_function_of_a_library_is_newer_than_rocky_9(deb):
    """dpkg-shlibdeps has looked up the release that brought each function."""
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    needs = {name: version or "0" for name, version in
             re.findall(r"(lib[\w.+-]+)(?: \(>= (\S+)\))?", depends)
             if not name.startswith(SANITIZERS)}
    assert set(needs) == set(ROCKY_9)
    assert {name: version for name, version in needs.items()
            if run("dpkg", "--compare-versions", version, "gt", ROCKY_9[name][0],
                   check=False).returncode == 0} == {}


def test_the_rpm_has_the_debs_files_and_needs_libraries_by_rockys_names(deb, tmp_path):
    package = pack("RPM", tmp_path)

    def query(*words):
        return run("rpm", f"--dbpath={tmp_path}/db", "--query", "--package", *words, package).stdout

    def files(listing):
        return {(line.split()[0], line.split()[-1].lstrip(".")) for line in listing.splitlines()
                if line.startswith("-")}
    listing = query("--list", "--verbose")
    assert files(listing) == files(run("dpkg-deb", "--contents", deb).stdout)
    assert ("-rw-r--r--", "/usr/share/licenses/qsm/libraft") in files(listing)
    assert [line for line in listing.splitlines() if "/qsm" not in line] == []

    needs = [need for need in query("--requires").splitlines()
             if need.startswith("lib") and not need.startswith((*SANITIZERS, "libm.so"))]
    assert {need.partition("(")[0] for need in needs} == {name for _, name in ROCKY_9.values()}
    assert [need for need in needs if "curl" in need] == ["libcurl.so.4()(64bit)"]

    (tmp_path / "systemctl").write_text('#!/bin/sh\necho "$1"\n')
    (tmp_path / "systemctl").chmod(0o755)

    def calls(script, versions_left):
        text = query("--queryformat", f"%{{{script}}}").replace("/run/systemd/system", "/")
        return run("env", f"PATH={tmp_path}", "/bin/sh", "-c", text, "sh", versions_left).stdout
    assert [calls("postin", 1), calls("postin", 2), calls("postun", 0)] == ["daemon-reload\n"] * 3
    assert [calls("preun", 1), calls("preun", 0)] == ["", "stop\ndisable\n"]


def test_the_deb_installs_and_its_programs_fail_over(deb, on_qsm_sim, monkeypatch, tmp_path):
    assert "raft" not in run("dpkg-deb", "--field", deb, "Depends").stdout
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-script-chrootless",
        "--force-depends", "--force-not-root", "--install", deb)
    scripts = (root / "var/lib/dpkg/info/qsm.postinst").read_text()
    assert re.findall(r"systemctl (\S+)", scripts) == ["daemon-reload"]
    assert not (root / "etc").exists()

    prefix = root / "usr"
    units = prefix / "lib/systemd/system"
    (root / "bin").mkdir(exist_ok=True)
    (root / "bin/sh").touch(0o755)  # Every system has one, and the units use it.
    verified = run("systemd-analyze", "verify", f"--root={root}", "--man=no",
                   "--recursive-errors=no", units / "qsmd.service", units / "qsmd@ib1.service")
    assert verified.stdout + verified.stderr == ""

    commands = re.findall(r"^  ([a-z][a-z-]+)", run(program("qsmctl"), "--help").stdout, re.M)
    manual = gzip.decompress((prefix / "share/man/man8/qsmctl.8.gz").read_bytes()).decode()
    assert set(re.findall(r"^\.SS (\S+)", manual.replace("\\-", "-"), re.M)) == set(commands)
    assert set(complete(prefix, "qsmctl --socket s ")) == set(commands)
    assert complete(prefix, "qsmctl drill --c") == ["--crash"]
    assert complete(prefix, "qsmctl port dis") == ["disable"]
    assert complete(prefix, "qsmctl log-level ") == ["debug", "error", "info", "warn"]
    assert complete(prefix, "qsmd --backup-k") == ["--backup-keep"]
    fail_over(on_qsm_sim, monkeypatch, prefix)


def test_a_clone_installs_and_its_programs_fail_over(on_qsm_sim, monkeypatch, tmp_path):
    """The build type None neither optimizes nor adds debugging data, and so is quick."""
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone)
    run("cmake", "-S", clone, "-B", clone / "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None")
    run("cmake", "--build", clone / "build", "--parallel", os.cpu_count(),
        patience_s=10 * PATIENCE_S)
    run("cmake", "--install", clone / "build", "--prefix", prefix)
    run("rm", "-rf", clone)
    fail_over(on_qsm_sim, monkeypatch, prefix)


def test_the_alert_rules_are_valid():
    rules = ROOT / "deploy/prometheus/alerts.yml"
    assert "SUCCESS" in run("promtool", "check", "rules", rules).stdout


def test_the_ansible_role_is_valid_and_writes_valid_settings(tmp_path):
    source = ROOT / "deploy" / "ansible"
    ansible = ["env", "LC_ALL=C.UTF-8", f"ANSIBLE_HOME={tmp_path}",
               f"ANSIBLE_REMOTE_TMP={tmp_path}"]
    inventory = ["--inventory", source / "inventory.ini"]
    run(*ansible, "ansible-playbook", "--syntax-check", *inventory, source / "site.yml")

    run(program("qsmctl"), "init", tmp_path / "new", "sm2")
    keys, config = tmp_path / "new" / "sm2", tmp_path / "qsmd.conf"
    defaults = (source / "roles/qsm/defaults/main.yml").read_text()
    variables = tmp_path / "variables.yml"
    variables.write_text(defaults.replace("\nqsm_settings:\n", "\nqsm_settings:\n  api: 9584\n"))
    run(*ansible, "ansible", "sm2", *inventory, "--connection=local", "--module-name=template",
        f"--args=src={source}/roles/qsm/templates/qsmd.conf.j2 dest={config}",
        f"--extra-vars=@{variables}", "--extra-vars=ansible_python_interpreter=/usr/bin/python3")
    settings = config.read_text()
    assert 'peers = "sm1=10.0.0.1:9582,sm2=10.0.0.2:9582,sm3=10.0.0.3:9582"' in settings
    assert 'api = "9584"' in settings
    config.write_text(settings.replace("/etc/qsm", str(keys)))
    run(program("qsmd"), "--check", "--config", config)
