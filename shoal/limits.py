"""The stated limits. docs/operations.md lists them for operators."""

MIB = 1 << 20

BODY_BYTES = 128 * MIB  # of points, as sent and again after gzip, Parquet or Arrow decompression
SETTINGS_BYTES = 16 * MIB  # of any other body
ROWS = 1_000_000  # in one request
VALUES = BODY_BYTES // 8  # rows times columns in one request
DIMENSIONS = 8192
SHORT_VECTOR = 6  # a longer vector is an embedding, which descriptions leave out
MODEL_BYTES = 384 * MIB  # that a stream's models may grow to; Redis takes no value over 512 MiB
IDS = 100_000  # to find or erase in one request
ATTRIBUTES = 256  # distinct attribute names in a stream
NAME_LENGTH = 256  # of a field, a cluster or an idempotency key
TEXT_LENGTH = 100_000  # of one attribute value
NESTING = 8  # of one attribute value
FUTURE_SECONDS = 86_400  # how far ahead of the server's clock a point's time may be

STREAMS = 100_000
FLEET_NAME_LENGTH = 100  # which leaves room for its members' values
FEED_RUNS = 100_000  # of one member's events or incidents, kept per fleet
KEYS = 10_000
PINNED_BYTES = 512 * MIB  # per stream
PINNED_WINDOWS = 100  # per stream
EVENTS = 2000  # kept per stream
EVENT_CENTER_BYTES = MIB  # per stream; older events lose their centres
INCIDENTS = 1000  # kept per stream
FRAMES = 512  # of a stream's history
HISTORY_BYTES = 4 * MIB  # per stream
IDEMPOTENCY_KEYS = 100_000  # kept per stream
IDEMPOTENCY_SECONDS = 86_400
PRODUCERS = 10_000  # remembered per stream, for ever
RETRY_SECONDS = 300  # for which a key or a producer is remembered, however many others come

BYTES_IN_FLIGHT = 4 * BODY_BYTES  # of request bodies in one server process
REQUESTS_IN_FLIGHT = 4096
BODY_IDLE_SECONDS = 30  # of a pause in sending a body, or in taking an answer
READ_BYTES = 1024 * MIB  # that the reads in one server process hold
READ_WAIT_SECONDS = 30  # for room among them
EVENT_FEEDS = 1024
RESTORES = 8
SPOOLED = 100_000  # events, and as many incidents, that wait for the webhook, per stream
WEBHOOK_SECONDS = 15  # for the receiver to answer

QUEUED_JOBS = 32  # running ones included, in one server process
QUEUED_JOB_BYTES = 1024 * MIB
KEPT_JOBS = 1000  # that have ended
KEPT_JOB_BYTES = 256 * MIB
