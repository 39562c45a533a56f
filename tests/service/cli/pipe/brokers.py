"""A Redis, a mosquitto and librdkafka's mock cluster on loopback, each as a user would use it."""

import ctypes
import json
import socket
from contextlib import contextmanager
from importlib.metadata import files

from confluent_kafka import Consumer, Producer, TopicPartition
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.service.processes import Process, RedisServer, program, wait_until


def encoded(message):
    return message if type(message) is bytes else json.dumps(message).encode()


class Redis(RedisServer):
    def address(self, topic):
        return f"{self.url}/{topic}"

    def publish(self, topic, messages):
        with self.client() as client, client.pipeline(transaction=False) as pipeline:
            for message in messages:
                pipeline.xadd(topic, {"data": encoded(message)})
            pipeline.execute()

    @contextmanager
    def listening(self, topic):
        """Gives a function that gives all that has been written to the topic."""

        def value(text):
            return json.loads(text) if text[:1] in b"-0123456789[t" else text.decode()

        with self.client() as client:
            yield lambda: [
                {name.decode(): value(text) for name, text in fields.items()}
                for _, fields in client.xrange(topic)
            ]


class Mosquitto(Process):
    def __init__(self, folder, *lines):
        super().__init__(folder)
        self.lines = lines or ["allow_anonymous true", "max_queued_messages 0", "persistence true"]

    def start(self):
        lines = ["user root", "set_tcp_nodelay true"]  # as root, it would become another user
        lines += [f"listener {self.port} 127.0.0.1", *self.lines, ""]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines))
        self.launch([program("mosquitto"), "-c", "mosquitto.conf"])
        address = ("127.0.0.1", self.port)
        wait_until(lambda: not socket.create_connection(address).close(), ignore=OSError)

    def address(self, topic):
        return f"mqtt://127.0.0.1:{self.port}/{topic}"

    @contextmanager
    def _client(self):
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def publish(self, topic, messages, qos=1, retain=False):
        with self._client() as client:
            for sent in [client.publish(topic, encoded(m), qos, retain) for m in messages]:
                sent.wait_for_publish(30)

    @contextmanager
    def listening(self, topic):
        heard, subscribed = [], []
        with self._client() as client:
            client.on_message = lambda *given: heard.append(json.loads(given[2].payload))
            client.on_subscribe = lambda *_: subscribed.append(True)
            client.subscribe(topic, 1)
            wait_until(lambda: subscribed)
            yield lambda: heard


class Kafka:
    """The mock cluster, through its C interface, which can also take a broker down."""

    partitions = 4  # of each topic

    def __enter__(self):
        path = next(f for f in files("confluent-kafka") if f.name.startswith("librdkafka"))
        lib = self._lib = ctypes.CDLL(str(path.locate()))
        lib.rd_kafka_new.restype = lib.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        lib.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        lib.rd_kafka_conf_new.restype = ctypes.c_void_p
        quiet = ctypes.c_void_p(lib.rd_kafka_conf_new())
        lib.rd_kafka_conf_set(quiet, b"log_level", b"0", None, 0)
        self._owner = ctypes.c_void_p(lib.rd_kafka_new(0, quiet, None, 0))
        self._cluster = ctypes.c_void_p(lib.rd_kafka_mock_cluster_new(self._owner, 1))
        self.servers = lib.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        self.mock("group_initial_rebalance_delay_ms", 0)
        self._producer = Producer({"bootstrap.servers": self.servers, "log_level": 0})
        return self

    def __exit__(self, *exception):
        del self._producer
        self.mock("cluster_destroy")
        self._lib.rd_kafka_destroy(self._owner)

    def mock(self, function, *arguments):
        getattr(self._lib, f"rd_kafka_mock_{function}")(self._cluster, *arguments)

    def kill(self):
        self.mock("broker_set_down", 1)

    def start(self):
        self.mock("broker_set_up", 1)

    def address(self, topic):
        """The mock holds each rebalance for the session's length, less a second."""
        self.mock("topic_create", topic.encode(), self.partitions, 1)
        quick = "session.timeout.ms=1200&heartbeat.interval.ms=100&fetch.wait.max.ms=20"
        return f"kafka://{self.servers}/{topic}?{quick}&reconnect.backoff.max.ms=200"

    def publish(self, topic, messages, partition=None, key=None):
        self.address(topic)  # which makes it
        for i, message in enumerate(messages):
            own = i % self.partitions if partition is None else partition
            self._producer.produce(topic, encoded(message), key, partition=own)
        assert not self._producer.flush(30)

    @contextmanager
    def consumer(self, group):
        config = {"bootstrap.servers": self.servers, "log_level": 0, "fetch.wait.max.ms": 20}
        consumer = Consumer(config | {"group.id": group, "enable.auto.commit": False})
        try:
            yield consumer
        finally:
            consumer.close()

    @contextmanager
    def listening(self, topic):
        heard = []

        def read():
            heard.extend(json.loads(m.value()) for m in consumer.consume(10_000, 0.02))
            return heard

        with self.consumer("listener") as consumer:
            consumer.list_topics(topic, 30)
            consumer.assign([TopicPartition(topic, p, 0) for p in range(self.partitions)])
            yield read
