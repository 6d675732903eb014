"""Real processes on a disk that turns slow. tests/cluster/slowness_test.c has the other cases."""

from harness import Cluster, eventually, wait_for
from harness.web import fetch, serve_http


def test_a_slow_disk_is_named_everywhere_and_the_repair_ends(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, "--min-election-timeout", 2000).give_trouble()
    urls = {node: serve_http(node) for node in cluster}
    cluster.start().settle()
    master = cluster.master
    slow, dead = (node for node in cluster if node is not master)
    assert master.status()["timers"]["election_ms"] >= 2000

    dead.kill()
    (slow.home / "flush-ms").write_text("5000")
    fabric.cut(*fabric.topology.trunks[0])
    cause = f"the disk of {slow.name} is slow"
    wait_for(lambda: cause in master.output)
    assert fetch(urls[master] + "/readyz")[0] == 503
    assert cause in master.ctl("doctor", check=False).stdout
    metrics = fetch(urls[master] + "/metrics")[1]
    assert 'qsm_alarms_by_kind{kind="stalled"}' in metrics
    flush = metrics.split(f'qsm_member_flush_seconds{{member="{slow.name}"}} ')[1].split()[0]
    assert float(flush) > 0.5

    slow.set_trouble("flush-ms", False)
    eventually(fabric.served)
    wait_for(lambda: fetch(urls[master] + "/readyz")[0] == 200)
