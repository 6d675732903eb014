"""The requests that each of UFM's clients sends, through a standby."""

import json

from harness import Cluster
from harness.api import Client, create_token, serve_api

DONE = (200, b"{}")
PKEYS = "/resources/pkeys"
REMOVE = "/actions/remove_guids_from_pkey"


class Site:
    def __init__(self, fabric):
        self.cluster = Cluster(fabric)
        addresses = {node.name: serve_api(node) for node in self.cluster}
        self.cluster.start().settle()
        self.node = next(n for n in self.cluster if n.name != self.cluster.status()["master"])
        self.node.ctl("partition", "add", "Default", "ALL=limited", "--yes")
        self.address = addresses[self.node.name]
        secret = create_token(self.node, "cloud", "tenants")
        self.basic = Client.basic(self.address, "cloud", secret, "/ufmRest")
        self.v3 = Client(self.address, "Basic " + secret, "/ufmRestV3")
        self.ports = self.v3.get("/resources/ports?sys_type=Computer")
        taken = {node.host for node in self.cluster}
        self.guids = {port["system_name"]: port["guid"] for port in self.ports
                      if port["system_name"] not in taken}

    def members(self, key):
        return {member["guid"]: (member["membership"], member["index0"])
                for member in self.v3.get(f"{PKEYS}/{key}?guids_data=true").get("guids", [])}

    def slots(self, key):
        """Where the ports' tables have the key."""
        shown = json.loads(self.node.ctl("partition", "show", key, "--json").stdout)
        return {member["guid"][2:]: member.get("index") for member in shown["members"]}


def kubernetes(site):
    ufm, pooled = site.basic, "0200000000000001"
    assert isinstance(ufm.get("/app/ufm_version")["ufm_release_version"], str)
    add = {"pkey": "0x000A", "index0": True, "ip_over_ib": True, "membership": "full",
           "guids": [pooled]}
    assert ufm.ask("POST", PKEYS, add) == DONE
    history = site.node.ctl("audit", "who=cloud").stdout
    assert ufm.ask("POST", PKEYS, add) == DONE
    assert site.node.ctl("audit", "who=cloud").stdout == history
    listed = ufm.get(PKEYS + "/?guids_data=true")
    assert listed["0xa"] == {"partition": "api_pkey_0xa", "ip_over_ib": True, "guids": [
        {"guid": pooled, "index0": True, "membership": "full"}]}
    assert (listed["0x7fff"]["partition"], listed["0x7fff"]["membership"]) == (
        "management", "limited")
    for _ in range(2):
        assert ufm.ask("POST", REMOVE, {"pkey": "0x000A", "guids": [pooled]}) == DONE
    assert ufm.ask("GET", PKEYS + "/0xa") == DONE


def nico_and_bce(site):
    ufm, (first, second, *_) = site.v3, site.guids.values()
    assert all(port["logical_state"] == "Active" and port["lid"] > 0 and port["dname"]
               and port["name"] == port["guid"] + "_1" and port["systemID"]
               and port["physical_state"] for port in site.ports)
    keys = ufm.get("/app/smconf")
    assert (keys["m_key"], keys["m_key_per_port"], keys["sa_key"]) == ("hidden", True, "hidden")
    assert keys["subnet_prefix"] == "0xfe80000000000000"
    add = {"pkey": "794", "guids": ["0x" + first], "index0": True, "ip_over_ib": False}
    assert ufm.ask("POST", PKEYS, add) == DONE
    limited = {"pkey": "794", "guids": [second], "membership": "limited"}
    assert ufm.ask("POST", PKEYS, limited) == DONE
    assert site.members("0x31a") == {first: ("full", True), second: ("limited", False)}
    assert site.slots("0x31a")[first] == 0 and site.slots("0x31a")[second] > 0
    assert ufm.ask("POST", PKEYS, {**add, "pkey": "0x31b"})[0] == 409
    qos = {"mtu_limit": 4, "service_level": 3, "rate_limit": 200.0}
    assert ufm.ask("PUT", PKEYS + "/qos_conf", {"pkey": "0x31a", **qos}) == DONE
    assert ufm.get(PKEYS + "?qos_conf=true")["0x31a"] == {
        "partition": "api_pkey_0x31a", "ip_over_ib": False, "qos_conf": qos}
    for wrong in {"pkey": "0x8000"}, {"guids": ["17"]}, {"guids": first}, {"membership": "both"}:
        assert ufm.ask("POST", PKEYS, {**add, **wrong})[0] == 400
    assert ufm.ask("POST", PKEYS, {**add, "pkey": "0x7fff"})[0] == 403
    assert ufm.ask("DELETE", PKEYS + "/0x31a") == DONE
    assert ufm.ask("DELETE", PKEYS + "/0x31a")[0] == 404


def config_manager(site):
    ufm, (a, b, c, *_) = site.basic, site.guids.values()
    assert ufm.ask("POST", PKEYS + "/add", {"pkey": "0x20", "partition_name": "a:ALL"})[0] == 400
    assert ufm.ask("POST", PKEYS + "/add", {"pkey": "0x20", "partition_name": "blue"}) == DONE
    assert ufm.get(PKEYS) == ["0x20", "0x7fff"]
    assert ufm.ask("PUT", PKEYS + "/", {"pkey": "0x20", "guids": [a, b]}) == DONE
    assert ufm.ask("PUT", PKEYS + "/", {"pkey": "0x20", "guids": [b, c],
                                        "memberships": ["limited", "full"]}) == DONE
    assert site.members("0x20") == {b: ("limited", False), c: ("full", False)}
    assert ufm.ask("DELETE", f"{PKEYS}/0x20/guids/{a},{b},{c}") == DONE
    assert ufm.get(PKEYS + "/0x20?guids_data=true")["guids"] == []


def slurm(site):
    ufm, (one, two, *_) = site.v3, site.guids
    hosts, events = f"host[{one[4:]},{two[4:]}]", site.node.ctl("events", "kind=policy").stdout
    assert ufm.ask("POST", PKEYS + "/hosts", {"hosts_names": hosts, "pkey": "0x4d2",
                                              "ip_over_ib": True, "index0": False}) == DONE
    assert set(site.members("0x4d2")) == {site.guids[one], site.guids[two]}
    assert ufm.ask("DELETE", f"{PKEYS}/0x4d2/hosts/{hosts}") == DONE
    assert "0x4d2" not in ufm.get(PKEYS)
    assert site.node.ctl("events", "kind=policy").stdout == events


def neutron(site):
    ufm, (a, b, *_) = site.v3, site.guids.values()

    def change(method, path, body):
        status, job = ufm.ask(method, "/cloudx/" + path, body)
        assert status == 202, job
        assert ufm.get("/" + json.loads(job)) == {"Status": "Completed"}

    def port(name, network, guid):
        octets = "ff:00:00:00:00:00:02:00:00:02:c9:00:" + bytes.fromhex(guid).hex(":")
        return {"id": name, "network_id": network,
                "extra_dhcp_opts": [{"opt_name": "client-id", "opt_value": octets}]}

    assert ufm.ask("POST", "/cloudx/Port", port("p1", "n1", a))[0] == 404
    for name, key in ("n1", 0x41), ("n2", 0x42):
        change("POST", "Network", {"id": name, "provider:segmentation_id": key})
    change("POST", "Port", {"id": "p1", "network_id": "n1", "extra_dhcp_opts": []})
    change("PUT", "Port/p1", port("p1", "n1", a))
    change("POST", "Port", port("p2", "n1", b))
    assert site.slots("0x41") == {a: 0, b: 0}
    change("POST", "Port", port("p3", "n2", a))  # The GUID, before its old owner is deleted.
    change("DELETE", "Port/p1", port("p1", "n1", a))
    assert (list(site.members("0x41")), list(site.members("0x42"))) == ([b], [a])
    change("POST", "Network", {"id": "n3", "provider:segmentation_id": 0x41})  # And the key.
    assert site.members("0x41") == {}
    change("PUT", "Port/p3", port("p3", "n3", a))
    change("PUT", "Network/n1", {"id": "n1", "provider:segmentation_id": 0x41})
    change("DELETE", "Network/n1", {"id": "n1"})
    assert (list(site.members("0x41")), site.members("0x42")) == ([a], {})
    change("DELETE", "Network/n3", {"id": "n3"})
    assert "0x41" not in ufm.get(PKEYS)


def tenants(site):
    ufm, (host, *_) = site.v3, site.guids
    own = Client(site.address, ufm.authorization, "/api/v1/tenant")
    assert own.ask("POST", "/create", {"tenant": "acme", "key": 0x50})[0] == 200
    assert own.ask("POST", "/add", {"tenant": "acme", "hosts": [host]})[0] == 200
    assert site.members("0x50") == {site.guids[host]: ("full", True)}
    assert ufm.ask("DELETE", PKEYS + "/0x50")[0] == 409
    assert ufm.ask("POST", PKEYS, {"pkey": "0x51", "guids": [site.guids[host]]})[0] == 409
    assert ufm.ask("POST", "/cloudx/Network", {"id": "n", "provider:segmentation_id": 80})[0] == 409
    assert b"acme" not in Client(site.address).ask("GET", "/api/overview")[1]


def tokens(site):
    assert site.v3.ask("POST", "/app/tokens")[0] == 403
    admin = Client.basic(site.address, "boss", create_token(site.node, "boss", "admin"), "/ufmRest")
    made = json.loads(admin.ask("POST", "/app/tokens")[1])
    assert Client(site.address, "Basic " + made["access_token"], "/ufmRestV3").get(PKEYS)


def test_each_client_is_served(on_qsm_sim):
    site = Site(on_qsm_sim("tree2:4"))
    for client in kubernetes, nico_and_bce, config_manager, slurm, neutron, tenants, tokens:
        client(site)
