"""Log lines: JSON for collectors, text for people."""

import logging
import sys
from datetime import UTC, datetime

import msgspec

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        time = datetime.fromtimestamp(record.created, UTC)
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            line = {"time": time, "level": record.levelname.lower(), "logger": record.name}
            line |= {"message": record.getMessage(), **extra} | ({"trace": trace} if trace else {})
            return msgspec.json.encode(line, enc_hook=str).decode()
        words = [f"{time.astimezone():%H:%M:%S} {record.levelname:7} {record.getMessage()}"]
        words += [f"{name}={value}" for name, value in extra.items()]
        return " ".join(words) + (f"\n{trace}" if trace else "")


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    as_json = log_format == "json" or (log_format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("shoal").setLevel(logging.INFO)
