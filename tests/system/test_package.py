"""What is installed: the Debian package, cmake --install, and the files in deploy/."""

import gzip
import os
import re
import shlex
from pathlib import Path

from harness import PATIENCE_S, Cluster, program, run

ROOT = Path(__file__).resolve().parents[2]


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


def test_the_package_installs_and_its_programs_fail_over(on_qsm_sim, monkeypatch, tmp_path):
    """It packs the build under test, so nothing is compiled again."""
    run("cpack", "--config", program("qsmd").parents[1] / "CPackConfig.cmake", "-B", tmp_path,
        patience_s=5 * PATIENCE_S)
    package, = tmp_path.glob("qsm_*.deb")
    assert "libraft0 (>= 0.22.1)" in run("dpkg-deb", "--field", package, "Depends").stdout
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-script-chrootless",
        "--force-depends", "--force-not-root", "--install", package)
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
    run(*ansible, "ansible", "sm2", *inventory, "--connection=local", "--module-name=template",
        f"--args=src={source}/roles/qsm/templates/qsmd.conf.j2 dest={config}",
        f"--extra-vars=@{source}/roles/qsm/defaults/main.yml",
        "--extra-vars=ansible_python_interpreter=/usr/bin/python3")
    assert 'peers = "sm1=10.0.0.1:9582,sm2=10.0.0.2:9582,sm3=10.0.0.3:9582"' in config.read_text()
    run(program("qsmd"), "--check", "--config", config, "--cluster-key", keys / "cluster.key",
        "--sa-key", keys / "sa.key")
