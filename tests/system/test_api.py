"""The API: its tokens and roles, its limits, TLS, qsmctl --server, and the audit trail."""

import json
import shutil
import signal
import ssl

from harness import Cluster, eventually, program, run
from harness.api import Client, create_token, serve_api
from harness.managers import free_addresses
from harness.process import wait_for

ROLES = ["read", "tenants", "operate", "admin"]


def audit(node, *filters):
    rows = json.loads(node.ctl("audit", *filters, "--json").stdout)["rows"]
    return [(row["who"], row["text"], row["outcome"]) for row in rows]


def test_every_command_is_tried_with_every_role_and_with_none(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1)
    node, = cluster
    address = serve_api(node)
    cluster.start().settle()
    clients = {role: Client(address, "Bearer " + create_token(node, role, role)) for role in ROLES}
    paths = clients["read"].get("/api/v1/openapi.json")["paths"]
    needs = {path: item["post"]["x-role"] for path, item in paths.items()}
    assert {needs["/api/v1/" + name] for name in ("token/create", "keys/print")} == {"admin"}
    assert (needs["/api/v1/partition/add"], needs["/api/v1/status"]) == ("operate", "read")
    needs |= {"/api/v1/backup": "admin", "/api/v1/export": "admin", "/api/v1/ufm/add": "tenants",
              "/api/v1/audit-note": None}
    for path, least in needs.items():
        assert Client(address).ask("POST", path)[0] == 401, path
        for role, client in clients.items():
            # The right is checked first, so an argument that nothing takes keeps this harmless.
            may = least is not None and ROLES.index(role) >= ROLES.index(least)
            assert client.ask("POST", path, {"odd": 1})[0] == (400 if may else 403), (path, role)


def test_requests_that_must_change_nothing(on_qsm_sim):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1)
    node, = cluster
    address = serve_api(node)
    cluster.start().settle()
    secret = create_token(node, "ops", "operate")
    client = Client(address, "Bearer " + secret)
    path, body = "/api/v1/partition/create", {"partition": "red"}
    assert client.ask("POST", path, body, Origin="http://localhost")[0] == 403
    assert client.ask("POST", path, body, **{"Sec-Fetch-Site": "cross-site"})[0] == 403
    assert client.ask("GET", path, body)[0] == 405
    assert client.ask("POST", path + "?dry_run=true", body)[0] == 400
    assert client.ask("POST", path, b'{"partition": "a", "partition": "b"}')[0] == 400
    assert client.ask("POST", path, **{"Content-Length": str(9 << 20)})[0] == 413
    assert client.ask("POST", "/api/status")[0] == 405
    assert Client(address).ask("POST", path, {"partition": "x" * 100_000})[0] == 401
    assert Client.basic(address, "other", secret).ask("POST", path, body)[0] == 401
    wrong = Client(address, "Bearer " + secret[:-1])
    assert 429 in (wrong.ask("POST", path, body)[0] for _ in range(25))
    assert client.ask("POST", path, b" " * 100_000 + json.dumps(body).encode())[0] == 200
    node.ctl("token", "revoke", "ops")
    assert client.ask("POST", "/api/v1/partition/delete", body)[0] in (401, 429)
    assert audit(node, "red") == [("ops", "partition create red", "done")]
    assert secret not in node.output + node.ctl("token").stdout + node.ctl("audit").stdout


def test_the_trail_has_changes_failures_orders_and_exports_and_is_in_backups(on_qsm_sim, tmp_path):
    cluster = Cluster(on_qsm_sim("tree2:4"))
    address = serve_api(cluster.nodes[0])
    cluster.start().settle()
    client = Client(address, "Bearer " + create_token(cluster.nodes[1], "boss", "admin"))
    client.ask("POST", "/api/v1/partition/create", {"partition": "red", "who": "al\tice"})
    client.ask("POST", "/api/v1/partition/create", {"partition": "blue", "dry_run": True})
    client.ask("POST", "/api/v1/settings/set", {"settings": ["m_key", "0x1234"]})
    client.ask("POST", "/api/v1/log-level", {"level": "info"})
    assert client.ask("POST", "/api/v1/backup")[0] == 200

    def check():
        assert [(who, what, outcome[:6]) for who, what, outcome in audit(cluster.nodes[2], "boss")
                if who.startswith("boss")] == [
            ("boss (claims al?ice)", "partition create red", "done"),
            ("boss", "settings set m_key ******", "failed"),
            ("boss", "log-level info", "done"), ("boss", "backup", "done")]
    eventually(check)
    assert "boss from 127." in cluster.nodes[0].output
    assert "0x1234" not in cluster.nodes[0].output + cluster.nodes[2].ctl("audit").stdout
    cluster.nodes[2].ctl("backup", tmp_path / "backup")
    assert "create red" in run(program("qsmctl"), "audit", "--backup", tmp_path / "backup").stdout


def certify(folder, name, authority=None):
    """Makes NAME.crt and NAME.key, and NAME.pem with both."""
    issuer = ["-CA", folder / f"{authority}.crt", "-CAkey", folder / f"{authority}.key"]
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt",
        *(issuer if authority else []))
    both = folder / f"{name}.pem"
    both.write_text((folder / f"{name}.crt").read_text() + (folder / f"{name}.key").read_text())
    return both


def test_qsmctl_learns_the_other_members_from_one(on_qsm_sim, tmp_path):
    cluster, files = Cluster(on_qsm_sim("tree2:4")), tmp_path / "certificates"
    addresses = free_addresses(3)
    for node, address in zip(cluster, addresses):  # The first call makes the authority.
        said = run(program("qsmctl"), "certify", files, f"{node.name}={address}").stdout
        assert ("new authority" in said) == (node is cluster.nodes[0])
        node.options += ["--api", address, "--api-cert", files / node.name / "api.crt",
                         "--api-key", files / node.name / "api.key"]
    cluster.start().settle()
    secret = create_token(cluster.nodes[0], "cloud", "tenants")
    ctl = ["env", f"XDG_CACHE_HOME={tmp_path / 'cache'}", f"QSM_TOKEN={secret}",
           program("qsmctl"), "--server", f"https://{addresses[0]}", "--ca-file",
           files / "api-ca.crt", "tenant"]
    run(*ctl, "create", "red")
    cluster.nodes[0].terminate()
    assert "red" in run(*ctl, "list").stdout
    (files / "api-ca.key").unlink()
    assert "api-ca.key" in run(program("qsmctl"), "certify", files, "sm4", check=False).stderr
    said = run(program("qsmctl"), "certify", files, "a=vip", "b=vip", check=False).stderr
    assert "the command line gives 'a' and 'b' the same address" in said


def test_qsmctl_works_over_tls_with_a_token_or_a_certificate(on_qsm_sim, tmp_path):
    cluster = Cluster(on_qsm_sim("tree2:4"), size=1)
    node, = cluster
    address, nobody = free_addresses(2)
    for name in "first", "second":
        run(program("qsmctl"), "init", tmp_path / name, f"sm1={address}")
    files = tmp_path / "first" / "sm1"
    certify(tmp_path, "site")
    node.options += ["--api", address, "--api-cert", files / "api.crt", "--api-key",
                     files / "api.key", "--api-client-ca", tmp_path / "site.crt"]
    cluster.start().settle()
    token = tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbf" + create_token(node, "ops", "admin").encode() + b"\r\n")
    create_token(node, "nico", "read", "--certificate")

    def ctl(*words, trusted="first", url=f"https://{nobody},https://{address}/"):
        return run("env", f"XDG_CACHE_HOME={tmp_path}", program("qsmctl"), "--server", url,
                   "--ca-file", tmp_path / trusted / "sm1" / "api-ca.crt", *words,
                   check=False)

    assert "the fabric has it" in ctl("--token-file", token, "partition", "create", "red").stdout
    assert "Wrote" in ctl("--token-file", token, "backup", tmp_path / "backup").stdout
    assert "red" in run(program("qsmctl"), "partition", "list", "--backup",
                        tmp_path / "backup").stdout
    assert "red" in ctl("--cert", certify(tmp_path, "nico", "site"), "partition", "list").stdout
    assert "no right" in ctl("--cert", tmp_path / "nico.pem", "partition", "delete", "red").stderr
    certify(tmp_path, "elsewhere")
    for name, authority in ("ops", "site"), ("nico", "elsewhere"):
        assert "token is" in ctl("--cert", certify(tmp_path, name, authority), "status").stderr
    assert "on loopback" in ctl("--token-file", token, "status", url="http://sm1.invalid").stderr
    context = ssl.create_default_context(cafile=files / "api-ca.crt")
    assert Client(address, tls=context).ask("GET", "/api/status")[0] == 401

    untrusted = ctl("--token-file", token, "status", trusted="second", url=f"https://{address}")
    assert untrusted.returncode == 1 and "--ca-file must name" in untrusted.stderr
    assert "cannot read" in ctl("--token-file", token, "status", trusted="absent").stderr
    (files / "api.crt").write_text("cut short")
    node.signal(signal.SIGHUP)
    wait_for(lambda: "keeping the old" in node.output)
    assert ctl("--token-file", token, "status").returncode == 0
    shutil.copytree(tmp_path / "second" / "sm1", files, dirs_exist_ok=True)
    node.signal(signal.SIGHUP)
    wait_for(lambda: ctl("--token-file", token, "status", trusted="second").returncode == 0)
