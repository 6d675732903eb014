"""Gives every thread of qsmd work at once. scripts/test-threads runs this under ThreadSanitizer."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

from harness import Cluster
from harness.web import fetch, serve_http


def test_readers_work_while_the_state_changes_and_the_master_dies(on_qsm_sim, tmp_path):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric)
    urls = {node.name: serve_http(node) for node in cluster}
    before = cluster.start().settle()
    master, (reader, other) = cluster.master, cluster.standbys
    done = Event()

    def keep_reading(read):
        read()
        while not done.wait(0.2):
            read()

    def scrape():
        assert fetch(urls[reader.name] + "/metrics")[0] == 200
        assert fetch(urls[other.name] + "/api/ports")[0] == 200

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(keep_reading, read) for read in (
            scrape, lambda: reader.ctl("links"), lambda: other.ctl("backup", tmp_path / "backup"))]
        try:
            fabric.cut("leaf0", 3)
            cluster.settle()
            reader.ctl("rescan")
            fabric.run("saquery", "-p")
            master.kill()
            fabric.restore("leaf0", 3)
            cluster.settle()
            master.wipe()
            master.start()
            assert cluster.settle().lids == before.lids
        finally:
            done.set()
        for future in readers:
            future.result()
