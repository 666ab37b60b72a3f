"""A small HTTP server for an exporter."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from streamnb.monitoring.exporter import Exporter


@contextmanager
def exporting(exporter: Exporter, listener: socket.socket) -> Iterator[None]:
    """Answer on a listening socket, in threads, for the length of the block."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def handle(self) -> None:
            with suppress(OSError):  # A prober may hang up at any point.
                super().handle()

        def do_GET(self) -> None:
            answer = exporter.answer(self.path.partition("?")[0])
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.content_type)
            self.send_header("Content-Length", str(len(answer.body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(answer.body)

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, name="streamnb-metrics", daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
