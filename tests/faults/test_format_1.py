"""What format 1 stored, every later version opens. `write_fixture` wrote these files."""

import shutil
from pathlib import Path

from service.config import Config
from tests.faults import history
from tests.service.conftest import serving
from tests.service.samples import Stream

FIXTURE = Path(__file__).parent / "format_1"


def test_the_data_folder_opens(tmp_path, caplog):
    shutil.copy(FIXTURE / "shoal.db", tmp_path)
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        history.check(Stream(client))
    assert "damaged" not in caplog.text


def test_the_backup_restores(config):
    with serving(config) as client:
        response = client.post("/v1/restore", content=(FIXTURE / "s.shoal").read_bytes())
        assert response.status_code == 201, response.text
        history.check(Stream(client))
