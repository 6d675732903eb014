"""Each guide's commands work, print what it shows, and leave the fabric as it promises.

harness/guide.py runs them. These tests do what a guide asks of hands, such as pulling a cable.
"""

import pytest

from harness import eventually, wait_for
from harness.guide import Guide, Site, matches, racks
from test_upgrade import release  # noqa: F401

PARTITIONS = """Default=0x7fff, ipoib : ALL=full ;
storage=0x20, ipoib : ALL=limited, SELF=full, 0x0002c90300000091=full ;
"""


@pytest.fixture
def new_site(on_qsm_sim):
    return lambda *programs: Site(on_qsm_sim(racks(), "--uniform"), *programs)


@pytest.fixture
def site(new_site):
    return new_site().start().lead("sm1")


def talk(site, one, other):
    return site.sim.command("talk", one, other, check=False).returncode == 0


def test_output_matches_but_for_times_and_what_is_left_out():
    assert matches("a  in 12 ms\n...\nz\n", "a in 7 ms\nb\nc\nz\n")
    assert not matches("a\n...\nz\n", "a\nqsmctl: refused\nz\n")
    assert not matches("3 hosts\n", "4 hosts\n")
    assert not matches("", "a\n")


def under_opensm(site):
    files = site.machines["mgmt1"].home / "etc/opensm"
    (files / "opensm.conf").write_text("routing_engine ftree\nsubnet_timeout 17\n")
    (files / "partitions.conf").write_text(PARTITIONS)
    site.opensm.start()
    return eventually(lambda: site.fabric.survey().check(strict=False)).lids


def test_move_from_opensm_and_back(new_site):
    guide, site = Guide("opensm.md"), new_site()
    lids = under_opensm(site)
    site.start()
    wait_for(lambda: site.shell("sm1", "qsmctl status 2>&1").count("not active") == 3)
    guide.follow(site, until="Stop OpenSM once")
    assert site.lead("sm1").settle().lids == lids
    guide.follow(site, until="## From NVIDIA")
    survey = eventually(lambda: site.fabric.survey().check(strict=False))
    assert survey.masters[0].name == "mgmt1" and survey.lids == lids

    site.fabric.fault("adaptive", "spine1")
    guide.follow(site)


def test_onboard_and_remove_a_tenant(site):
    guide = Guide("tenant.md")
    guide.follow(site, until="## Remove")
    assert talk(site, "gpu01", "gpu03") and talk(site, "gpu01", "oss1")
    assert not talk(site, "gpu01", "gpu05")
    guide.follow(site)
    assert not talk(site, "gpu01", "gpu03")


def test_tenants_outlast_going_back_to_opensm_and_returning(site):
    def tenants_stand():
        assert talk(site, "gpu01", "gpu03") and talk(site, "gpu01", "oss1")
        assert not talk(site, "gpu01", "gpu05")

    for command in "share oss1", "create red", "add red gpu[01-04] --disruptive":
        site.ctl("tenant", *command.split())
    for command in ("qsmctl export back", "scp back/*.conf mgmt1:/etc/opensm/",
                    "scp back/guid2* mgmt1:/var/cache/opensm/"):
        site.shell("sm1", command)
    site.opensm.start()
    eventually(lambda: site.ctl("release", "--to", "mgmt1"))
    wait_for(lambda: not talk(site, "gpu01", "sm1"))  # SELF has moved, so OpenSM has written keys.
    eventually(tenants_stand)

    report = site.shell("sm1", "qsmctl import back")
    assert "Committed" in report and "tenants differ" not in report
    eventually(lambda: site.ctl("takeover"))
    wait_for(lambda: talk(site, "gpu01", "sm1"))
    tenants_stand()
    assert site.ctl("partition", "export").stdout.count("red=") == 1


def test_connect_slurm_openstack_and_a_ufm_client(site):
    guide = Guide("connect.md")
    guide.follow(site, until="Do the same on")
    for name in "sm2", "sm3":
        site.shell(name, f"""echo 'api = "10.0.0.{name[-1]}:9584"' >> /etc/qsm/qsmd.conf""")
        site.shell(name, "systemctl restart qsmd")
        eventually(site.at_rest)
    guide.follow(site)


def test_find_a_bad_cable(site):
    guide = Guide("bad-cable.md")
    eventually(lambda: site.ctl("read-counters"))  # What they held before that does not count.
    site.fabric.fault("worsen", "leaf1", 5, 5000, 0)
    wait_for(lambda: site.ctl("read-counters") and "drained" in site.ctl("verdicts").stdout)
    guide.follow(site, until="If a job is slow")
    site.fabric.fault("count", "leaf2", 2, "symbol_error", 12)
    site.ctl("read-counters")
    guide.follow(site, until="Reseat or change")
    site.fabric.fault("mend", "leaf1", 5)
    guide.follow(site)
    assert "leaf1" not in site.ctl("verdicts").stdout + site.ctl("routes").stdout


def test_service_a_switch(site):
    guide = Guide("service-switch.md")
    guide.follow(site, until="Do the work")
    site.fabric.fault("reboot", "spine2", 300)
    wait_for(lambda: site.ctl("links", "state=failed", "--json").stdout.count("spine2"))
    guide.follow(site, until="Swap the switch")
    for port in range(1, 5):
        site.fabric.cut("spine3", port)
    wait_for(lambda: "spine3" not in site.ctl("nodes").stdout)
    guide.follow(site, until="Cable the new")
    for port in range(1, 5):
        site.fabric.fault("connect", "spare", port, f"leaf{port}", 7)
    guide.follow(site)
    site.settle()


def test_add_a_rack(site):
    guide, lids = Guide("add-rack.md"), site.settle().lids
    guide.follow(site, until="## 3.")
    for spine, port in zip("2134", range(5, 9)):
        site.fabric.fault("connect", "leaf5", port, f"spine{spine}", 5)
    guide.follow(site, until="Mend what")
    for spine, port in zip("12", range(5, 9)):
        site.fabric.fault("connect", "leaf5", port, f"spine{spine}", 5)
    site.settle()
    guide.follow(site)
    assert site.settle().lids.items() > lids.items() and talk(site, "gpu01", "gpu12")


def test_replace_a_member(site):
    guide = Guide("replace-member.md")
    guide.follow(site, until="## The machine is gone")
    site.lead("sm1")["sm3"].kill()
    guide.follow(site)
    site.nodes[2] = site.machines["sm4"]
    eventually(site.replicas_are_equal)


def test_recover_from_the_loss_of_all_three_and_of_two(site):
    guide, lids = Guide("recover.md"), site.settle().lids
    for command in "create red", "add red gpu[01-02] --disruptive", "create blue":
        site.ctl("tenant", *command.split())
    site.shell("sm1", "qsmctl backup fabric.backup")
    site.ctl("tenant", "add", "blue", "gpu[03-04]")
    for node in site:
        node.kill()
    guide.follow(site, until="## One survivor")
    assert site.settle().lids == lids and talk(site, "gpu03", "gpu04")

    site["sm2"].wipe()
    site["sm3"].wipe()
    wait_for(lambda: site["sm1"].status()["degraded"])
    guide.follow(site)
    assert site.settle().lids == lids and talk(site, "gpu03", "gpu04")


def test_upgrade(new_site, release):  # noqa: F811
    site = new_site(release).start().lead("sm3")
    guide, lids = Guide("upgrade.md"), site.settle().lids
    guide.follow(site, until="Do the same on")
    for name in "sm2", "sm3":
        site.machines[name].programs = None
        site.shell(name, "systemctl restart qsmd")
        eventually(site.at_rest)
    guide.follow(site.lead("sm1"))
    assert site.settle().lids == lids
