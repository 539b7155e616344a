"""The program in the git server's pod: read-only smart HTTP, by way of `git http-backend`.

It runs in the Python sandbox image, so it imports only the standard library.
"""

import base64
import os
import re
import subprocess
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ROUTE = re.compile(r"/(?P<private>private/)?\w[\w.-]*\.git/(info/refs|git-upload-pack)")
_CREDENTIAL = "Basic " + base64.b64encode(b"dev:dev").decode()
_GIT = ("git", "-c", "http.receivepack=false", "-c", "uploadpack.allowFilter=true", "http-backend")


class Server(ThreadingHTTPServer):
    request_queue_size = 256


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        body = self._read_body()
        route = _ROUTE.fullmatch(path)
        if not route:
            self._reply(HTTPStatus.NOT_FOUND, {})
        elif route["private"] and self.headers["Authorization"] != _CREDENTIAL:
            self._reply(HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": 'Basic realm="git"'})
        else:
            self._ask_git(path, query, body)

    def do_POST(self) -> None:
        self.do_GET()

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _ask_git(self, path: str, query: str, body: bytes) -> None:
        request = {
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(_GIT, input=body, env=os.environ | request, stdout=subprocess.PIPE).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._reply(int(headers.pop("Status", "200").split()[0]), headers, content)

    def _reply(self, status: int, headers: dict[str, str], content: bytes = b"") -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    Server(("", int(sys.argv[1])), Handler).serve_forever()
