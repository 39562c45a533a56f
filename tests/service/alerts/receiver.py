"""A webhook on a free loopback port, which verifies requests with the reference library."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.service.processes import wait_until

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        message = Webhook(SECRET).verify(body, dict(self.headers))
        message["id"] = self.headers["webhook-id"]
        receiver.tries.append(message)
        receiver.last = self.path, self.headers, body
        if (status := receiver.answer(message)) < 300:
            receiver.taken.append(message)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """`answer` gives the status for a message."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tries, self.taken, self.answer = [], [], lambda message: 200
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.settings = {"webhook_url": self.url, "webhook_secret": SECRET}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender that was killed, or gave up."""

    def of(self, name):
        return [message for message in self.taken if message["stream"] == name]

    def wait_for(self, name, count):
        wait_until(lambda: len(self.of(name)) >= count)
        return self.of(name)
