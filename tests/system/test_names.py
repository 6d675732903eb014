"""Names in any script stay as they were given, also where they are cut short."""

import json

from harness import Cluster

NAMES = ["müller", "möller", "研究", "ж" * 63, "x" + "ж" * 63, "xx" + "研" * 41]


def test_partitions_keep_their_names_through_a_standby(on_qsm_sim, tmp_path):
    cluster = Cluster(on_qsm_sim("tree2:4")).start()
    cluster.settle()
    node = cluster.standbys[0]

    def shown(*words):
        return json.loads(node.ctl(*words, "--json").stdout)

    for name in NAMES:
        node.ctl("partition", "create", name)
        assert shown("partition", "add", name, "host00003=full")["changed"]
        refusal = node.ctl("partition", "add", "Default", name, check=False)
        assert "no port is called" in refusal.stderr and "\ufffd" not in refusal.stderr
    assert {row["name"] for row in shown("partition", "list")["partitions"]} >= set(NAMES)
    lines = node.ctl("partition", "list").stdout
    assert all(name in lines for name in NAMES)
    for listing in ["events"], ["partition", "history"]:
        assert "müller" in node.ctl(*listing).stdout and "研究" in node.ctl(*listing).stdout
        assert "\\u7814" in json.dumps(shown(*listing))

    # What cannot be shown as it is can still be given back as it is shown.
    policy = tmp_path / "partitions.conf"
    policy.write_bytes(b"Default=0x7fff : ALL=full ;\nm\xfcde=0x20 : ;\na\xe2\x80\xaeb=0x21 : ;\n")
    node.ctl("partition", "apply", policy, "--disruptive")
    assert {row["name"] for row in shown("partition", "list")["partitions"]} == {
        "Default", "m?de", "a???b"}
    assert shown("partition", "add", "m?de", "host00003=full")["changed"]
