"""From a broker to an alert: MQTT -> shoal pipe -> shoal serve -> a webhook.

With an MQTT broker running, such as `mosquitto`: python examples/broker_to_alert.py [HOST:PORT]
It needs `pip install '.[examples]'`, and starts a server of its own in a temporary folder.

A simulated pump publishes its readings, and one garbled message. Then it springs a leak.
"""

import base64
import json
import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
from paho.mqtt import publish
from standardwebhooks import Webhook

import shoal

SECRET = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
TOPIC = f"shoal-example/{secrets.token_hex(4)}/pump"


class Pager(BaseHTTPRequestHandler):
    """The webhook. It takes every message, and keeps the incidents."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        alert = Webhook(SECRET).verify(body, dict(self.headers))
        if alert["type"] == "incident":
            self.server.incidents.append(alert)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def messages():
    values = np.random.default_rng(0).normal((1500, 4.5), (40, 0.08), (500, 2)).round(2)
    values[450:, 1] -= 1.5
    readings = [json.dumps({"rpm": rpm, "pressure_bar": bar}) for rpm, bar in values.tolist()]
    return [*readings[:200], '{"rpm": 15', *readings[200:]]


@contextmanager
def running(*arguments, env):
    """A `shoal` command, which is stopped afterwards and then has the `last_line` that it wrote."""
    command = [sys.executable, "-m", "shoal_command", *arguments]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.last_line = "".join(process.communicate()[1].splitlines()[-1:])


def main(broker="127.0.0.1:1883"):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        pager = stack.enter_context(HTTPServer(("127.0.0.1", 0), Pager))
        pager.incidents = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        env = {name: value for name, value in os.environ.items() if "SHOAL_" not in name} | {
            "SHOAL_WEBHOOK_URL": f"http://127.0.0.1:{pager.server_port}",
            "SHOAL_WEBHOOK_SECRET": SECRET,
            "SHOAL_URL": f"http://127.0.0.1:{port}",
        }

        options = ("--port", str(port), "--data-dir", folder, "--job-workers", "0")
        server = stack.enter_context(running("serve", *options, env=env))
        while server.poll() is None:  # the first start compiles for half a minute
            with suppress(shoal.ShoalError), shoal.Client(env["SHOAL_URL"]) as client:
                client.request("GET", "/healthz")
                break
            time.sleep(0.1)

        source, rejects = f"mqtt://{broker}/{TOPIC}", f"{folder}/rejects"
        pipe = stack.enter_context(running("pipe", "pump", source, "--rejects", rejects, env=env))
        if not (first := pipe.stderr.readline()).startswith("Piping"):
            sys.exit(first)

        host, _, broker_port = broker.partition(":")
        sent = [(TOPIC, message, 1) for message in messages()]
        logging.getLogger("paho").setLevel(logging.CRITICAL)  # it logs its own hang-up as an error
        publish.multiple(sent, host, int(broker_port or 1883))

        while not pager.incidents:
            pager.handle_request()
    incident = pager.incidents[0]
    why = incident["why"][0]
    print(f"Alert: {incident['stream']} has been odd since reading {incident['from']}")
    print(f"  {why['feature']} is {why['value']:.1f}, expected {why['expected']:.1f}")
    print(pipe.last_line)


if __name__ == "__main__":
    main(*sys.argv[1:])
