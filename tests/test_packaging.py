import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.service.processes import ShoalServer

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_the_packages_whole_and_nothing_else(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = {
        path.relative_to(ROOT).as_posix()
        for package in ("shoal", "stream_algos", "offline", "service")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    assert packed == sources | {"shoal_command.py"}


@pytest.fixture
def project(tmp_path):
    """A folder with a `service.py` of its own, which comes first on the path."""
    (tmp_path / "service.py").write_text("raise SystemExit('the project is not Shoal')")
    return {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": f".{os.pathsep}{ROOT}"}}


def test_importing_shoal_loads_nothing_heavy(project):
    script = "import sys; before = {*sys.modules}; import shoal; print(*{*sys.modules} - before)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, **project).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"shoal"}


def test_the_library_and_the_command_work_beside_a_projects_own_service(project):
    server = ShoalServer(project["cwd"], job_workers=1)
    server.command[1:3] = ["-m", "shoal_command"]
    server.env["PYTHONPATH"] = project["env"]["PYTHONPATH"]
    script = f"""
import sys
sys.modules["river"] = sys.modules["pandas"] = None  # neither is a dependency
import shoal
X = [[0, 0]] * 10 + [[50, 0]] * 10
stream = shoal.Client("{server.url}").stream("s")
found = [shoal.DenStream().fit_predict(X), shoal.OnlineKMeans(2).fit_predict(X)]
found += [shoal.cluster(X, "kmeans", k=2).labels, stream.send(X).cluster]
print(*(len(set(labels)) for labels in [*found, stream.offline("kmeans", k=2).labels]))
"""
    with server:
        printed = subprocess.check_output([sys.executable, "-c", script], text=True, **project)
    assert printed.split() == ["2"] * 5
