"""What format 2 stored, every later version opens. `write_fixture` wrote these files."""

import json
import shutil
from pathlib import Path

from service.config import Config
from tests.faults import history, plant, pump
from tests.service.conftest import serving
from tests.service.samples import Stream

FIXTURE = Path(__file__).parent / "format_2"


def check(client):
    history.check(Stream(client))
    pump.check(Stream(client, "pump"), json.loads((FIXTURE / "pump.json").read_bytes()))


def test_the_data_folder_opens(tmp_path, caplog):
    shutil.copy(FIXTURE / "shoal.db", tmp_path)
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        check(client)
    assert "damaged" not in caplog.text


def test_the_backups_restore(config):
    with serving(config) as client:
        for name in ("s", "pump", "plant"):
            response = client.post("/v1/restore", content=(FIXTURE / f"{name}.shoal").read_bytes())
            assert response.status_code == 201, response.text
        check(client)
        plant.check_fleet(client)


def test_a_fleet_opens_with_its_keys_and_the_alerts_that_it_owes(tmp_path):
    shutil.copy(FIXTURE / "plant.db", tmp_path / "shoal.db")
    plant.check(tmp_path, json.loads((FIXTURE / "plant.json").read_bytes()))
