"""A proxy in front of one HTTP server on loopback, which records the calls that write."""

import http.client
import ssl
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from calls import Call, writing_call

HOP_BY_HOP = {"connection", "content-length", "transfer-encoding", "expect"}


class Recorder(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, tls: ssl.SSLContext | None = None, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.port, self.tls, self.headers = port, tls, dict(headers or {})
        self.address = f"127.0.0.1:{self.server_port}"
        self.calls: list[Call] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def connect(self) -> http.client.HTTPConnection:
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def take_calls(self) -> list[Call]:
        calls, self.calls = self.calls, []
        return calls

    def handle_error(self, request: object, client_address: object) -> None:
        """Providers drop their connections when they end. Any other failure reaches the engine as one."""


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Recorder

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            body += self.rfile.read(size + 2)[:-2]
        while self.rfile.readline().strip():
            pass
        return body

    def forward(self) -> None:
        body, connection = self.read_body(), self.server.connect()
        # A client that takes this for its HTTP_PROXY sends a whole URL.
        url = self.path if self.path.startswith("/") else urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        headers = {name: value for name, value in self.headers.items() if name.lower() not in HOP_BY_HOP}
        connection.request(self.command, url, body, headers | self.server.headers)
        reply = connection.getresponse()
        content = reply.read()
        connection.close()
        target, content_type = self.headers.get("X-Amz-Target", ""), self.headers.get("Content-Type", "")
        if call := writing_call(self.command, url, target, content_type, body, reply.status):
            self.server.calls.append(call)
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in HOP_BY_HOP:
                self.send_header(name, value)
        length = reply.getheader("Content-Length", "0") if self.command == "HEAD" else str(len(content))
        self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_LIST = do_OPTIONS = forward

    def log_message(self, format: str, *args: object) -> None:
        pass
