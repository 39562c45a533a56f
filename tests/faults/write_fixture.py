"""Writes a data folder and a backup for later versions to open: `python -m` this, with a folder.

Run it once for each stored format, and never again for a format that has been released.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from service.config import Config
from service.streams.log import index as log_index
from tests.faults import history, inside
from tests.service.conftest import serving


def write(target):
    target.mkdir(parents=True, exist_ok=True)
    log_index.SEGMENT_ENTRIES = 2  # so that even this short log is trimmed
    with tempfile.TemporaryDirectory() as folder:
        with serving(Config(data_dir=folder, redis_url=None, job_workers=0)) as client:
            stream = history.live(client, midway=lambda: inside.snapshot(client))
            (target / "s.shoal").write_bytes(stream.send("GET", "/backup").content)
            inside.forget(client)  # leaves a tail of the log to replay
        shutil.copy(Path(folder) / "shoal.db", target)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
