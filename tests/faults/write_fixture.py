"""Writes a data folder and backups for later versions to open: `python -m` this, with a folder.

Run it once for each stored format, and never again for a format that has been released.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from service.config import Config
from service.streams.log import index as log_index
from tests.faults import history, inside, plant, pump
from tests.service.conftest import serving


def write(target):
    target.mkdir(parents=True, exist_ok=True)
    log_index.SEGMENT_ENTRIES = 2  # so that even this short log is trimmed
    with tempfile.TemporaryDirectory() as folder:
        config = Config(data_dir=folder, redis_url=None, job_workers=0)
        with serving(config) as client:
            stream = history.live(client, midway=lambda: inside.snapshot(client))
            (target / "s.shoal").write_bytes(stream.send("GET", "/backup").content)
            inside.forget(client)  # leaves a tail of the log to replay
            (target / "pump.json").write_text(json.dumps(pump.live(client)) + "\n")
            inside.forget(client)
        shutil.copy(Path(folder) / "shoal.db", target)
        with serving(config) as client:  # afterwards, since a backup logs a regrouping
            (target / "pump.shoal").write_bytes(client.get("/v1/streams/pump/backup").content)
    with tempfile.TemporaryDirectory() as folder:
        keys, backup = plant.live(folder)
        shutil.copy(Path(folder) / "shoal.db", target / "plant.db")
    (target / "plant.json").write_text(json.dumps(keys) + "\n")
    (target / "plant.shoal").write_bytes(backup)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
