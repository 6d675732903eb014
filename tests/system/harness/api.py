"""A client of the API that takes changes."""

import base64
import http.client
import json
import ssl
from typing import Any

from .managers import Member
from .process import PATIENCE_S
from .web import serve_http


def serve_api(node: Member) -> str:
    """Has the node serve it on loopback from its next start, and returns HOST:PORT."""
    return serve_http(node).removeprefix("http://")


def create_token(node: Member, name: str, role: str, *options: str) -> str:
    done = node.ctl("token", "create", name, "--role", role, "--json", *options)
    return str(json.loads(done.stdout)["token"])


class Client:
    def __init__(self, address: str, authorization: str = "", prefix: str = "",
                 tls: ssl.SSLContext | None = None) -> None:
        self.address, self.authorization = address, authorization
        self.prefix, self.tls = prefix, tls

    @classmethod
    def basic(cls, address: str, name: str, secret: str, prefix: str = "") -> "Client":
        return cls(address, "Basic " + base64.b64encode(f"{name}:{secret}".encode()).decode(),
                   prefix)

    def ask(self, method: str, path: str, body: object = None, **headers: str) -> tuple[int, bytes]:
        connection = (
            http.client.HTTPSConnection(self.address, timeout=PATIENCE_S, context=self.tls)
            if self.tls else http.client.HTTPConnection(self.address, timeout=PATIENCE_S))
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            connection.request(method, self.prefix + path, data, {
                "Content-Type": "application/json; charset=UTF-8",
                "Authorization": self.authorization, **headers})
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        status, body = self.ask("GET", path)
        assert status == 200, body
        return json.loads(body)
