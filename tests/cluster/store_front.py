"""Passes requests from loopback on to an object store's socket, with faults. It prints its port."""

import argparse
import http.client
import itertools
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("socket")
parser.add_argument("--latency", type=float, default=0, help="seconds before each answer")
parser.add_argument("--bandwidth", type=float, default=0, help="bytes a second, for all answers together")
parser.add_argument("--requests", type=float, default=0, help="a second; the rest wait their turn")
parser.add_argument("--busy-every", type=int, default=0, help="answer so many requests apart with 503")
parser.add_argument("--break-every", type=int, default=0, help="end the connection halfway through an answer")
options = parser.parse_args()
numbers = itertools.count(1)


class Pace:
    def __init__(self, rate):
        self._rate, self._free_at, self._lock = rate, 0, threading.Lock()

    def take(self, amount):
        if self._rate:
            with self._lock:
                # A late wake-up is made up for.
                due = self._free_at = max(self._free_at, time.monotonic() - 0.005) + amount / self._rate
            time.sleep(max(due - time.monotonic(), 0))


bandwidth, requests = Pace(options.bandwidth), Pace(options.requests)


class Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.store = http.client.HTTPConnection("store")
        self.store.auto_open = False
        self.store.sock = socket.socket(socket.AF_UNIX)
        self.store.sock.connect(options.socket)

    def serve(self):
        body, number = self.rfile.read(int(self.headers.get("content-length", 0))), next(numbers)
        if options.busy_every and number % options.busy_every == 0:
            text = b"<Error><Code>SlowDown</Code></Error>"
            return self.answer(503, [("Content-Length", len(text))], b"" if self.command == "HEAD" else text)
        requests.take(1)
        time.sleep(options.latency)
        self.store.request(self.command, self.path, body or None, dict(self.headers))
        reply = self.store.getresponse()
        content = reply.read()
        headers = [(name, value) for name, value in reply.getheaders() if name != "Transfer-Encoding"]
        if reply.chunked:
            headers.append(("Content-Length", len(content)))
        if options.break_every and number % options.break_every == 0:
            self.close_connection = True
            if not content:
                return None
            content = content[: len(content) // 2]
        return self.answer(reply.status, headers, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        piece = 8192 if options.bandwidth else 1 << 30
        for at in range(0, len(content), piece):
            bandwidth.take(min(piece, len(content) - at))
            self.wfile.write(content[at : at + piece])


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """A client that has been told to stop hangs up."""

    def server_bind(self):
        # The usual one looks the host's name up.
        self.socket.bind(self.server_address)


with Server(("127.0.0.1", 0), Front) as server:
    print(server.socket.getsockname()[1], flush=True)
    server.serve_forever()
