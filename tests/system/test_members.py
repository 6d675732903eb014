"""qsmctl member, with real processes."""

import json

from harness import Cluster, eventually, run, wait_for


def voters(node):
    return {member["name"] for member in node.status()["members"] if member["votes"]}


def add(cluster, node):
    node.start()
    cluster.ctl("member", "add", f"{node.name}={cluster.addresses[node.name]}")
    wait_for(lambda: node.name in voters(cluster.awake[0]))


def remove(cluster, node, through):
    through.ctl("member", "remove", node.name)
    assert node.wait() == 0
    cluster.nodes.remove(node)


def test_one_node_grows_to_five_and_back_and_restarts_with_old_settings(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1).start()
    first, = cluster
    before = cluster.settle()
    assert "--cluster-key" in first.ctl("member", "add", "sm2=localhost:1", check=False).stderr
    first.options = cluster.peer_options()
    first.restart()
    cluster.settle()
    for host in fabric.hosts[1:5]:
        add(cluster, cluster.provide(host))
    assert len(voters(first)) == 5 and cluster.settle().lids == before.lids

    for node in cluster:  # Each lists only those that came before it.
        node.kill()
    cluster.start().settle()
    assert len(voters(first)) == 5
    wait_for(lambda: [alarm["kind"] for alarm in first.status()["alarms"]] == ["stale_peers"] * 4)

    for _ in range(4):
        master = cluster.master
        remove(cluster, master, through=master if len(cluster.nodes) % 2 else cluster.standbys[0])
        cluster.settle()
    last, = cluster
    assert "the only member" in last.ctl("member", "remove", last.name, check=False).stderr
    again = run(*fabric.on_host(master.host), *master.command(), check=False)
    assert again.returncode == 2 and "has been removed" in again.stderr
    last.restart()
    assert cluster.settle().lids == before.lids
    wait_for(lambda: last.query("SELECT name FROM members") == [(last.name,)])


def test_a_dead_member_is_replaced_and_the_quorum_is_never_given_up(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    master, (dead, other) = cluster.master, cluster.standbys
    dead.kill()
    cluster.nodes.remove(dead)
    wait_for(lambda: "unreachable" in master.ctl("status").stdout)
    assert "no quorum" in master.ctl("member", "remove", other.name, check=False).stderr

    new = cluster.provide(fabric.hosts[1])
    words = "member", "replace", dead.name, f"{new.name}={cluster.addresses[new.name]}", "--json"
    assert f"{dead.name} stays" in other.ctl(*words, check=False).stderr
    assert "no vote yet" in other.ctl("status").stdout
    new.start()
    status = json.loads(eventually(lambda: other.ctl(*words)).stdout)
    assert new.name in status["peers"]
    wait_for(lambda: voters(other) == {master.name, other.name, new.name})

    dead.start()  # It missed its own removal.
    assert dead.wait() == 0
    master.kill()
    cluster.settle()


def test_a_member_moves_to_another_machine_under_its_name(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric).start()
    cluster.settle()
    moved, other = cluster.standbys
    words = "member", "replace", moved.name, f"{moved.name}={cluster.readdress(moved)}"
    assert "stop it first" in other.ctl(*words, check=False).stderr
    moved.wipe()
    eventually(lambda: other.ctl(*words))
    moved.host, moved.options = fabric.hosts[1], cluster.peer_options()
    moved.start()
    cluster.settle()
    for node in cluster:  # The others still list the old address.
        node.kill()
    other.start()
    moved.start()
    cluster.settle()
