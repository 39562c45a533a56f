"""The kernel cache, seen from fresh processes."""

import os
import subprocess
import sys

import pytest

from stream_algos.kernels import jit

SOURCES = {
    "__init__": "",
    "callee": "from toy.jit import kernel\n@kernel\ndef value(): return 1\n",
    "caller": "from toy.callee import value\nfrom toy.jit import kernel\n"
    "@kernel\ndef call(): return value()\n",
}
CALL = "from toy.caller import call; print(call(), sum(call.stats.cache_hits.values()))"
READ_ONLY = """
import tempfile
def refuse(*args, **kwargs): raise PermissionError
tempfile.TemporaryFile = refuse  # how numba asks whether it may write
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/jit.py").symlink_to(jit.__file__)
    for name, source in SOURCES.items():
        (tmp_path / f"toy/{name}.py").write_text(source)
    env = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "home")}
    env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would miss an edit within the same second

    def run(before=""):
        command = [sys.executable, "-B", "-c", before + CALL]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    return run


def test_the_cache_needs_no_writable_folder_and_notices_a_changed_callee(run, tmp_path):
    assert run() == ["1", "0"]
    assert run(READ_ONLY) == ["1", "1"]
    (tmp_path / "toy/callee.py").write_text(SOURCES["callee"].replace("1", "2"))
    assert run(READ_ONLY) == ["2", "0"]


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeros inside": lambda data: data[:100] + bytes(len(data) - 200) + data[-100:],
    "one bit": lambda data: data[: (i := len(data) // 2)] + bytes([data[i] ^ 1]) + data[i + 1 :],
}


@pytest.mark.parametrize(
    ("suffix", "damage"), [("nbi", "empty"), ("nbi", "cut short"), *(("nbc", d) for d in DAMAGE)]
)
def test_a_damaged_cache_file_is_compiled_again_and_replaced(run, tmp_path, suffix, damage):
    run()
    for file in tmp_path.glob(f"toy/__pycache__/*.{suffix}"):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert run() == ["1", "0"]
    assert run() == ["1", "1"]


def test_a_point_kernel_gives_the_same_on_its_first_and_later_calls(run, tmp_path):
    (tmp_path / "toy/bound.py").write_text(
        "from toy.jit import config, point_kernel\nconfig.BOUNDSCHECK = 0\n"
        "@point_kernel\ndef twice(x): return 2 * x\n"
    )
    assert run("from toy.bound import twice; print(twice(2), twice(5));")[:2] == ["4", "10"]


def test_a_stale_entry_for_a_type_that_has_moved_is_compiled_again(run, tmp_path):
    use = "from toy.caller import Pair, first; print(first(Pair(7, 8)));"
    for home in ("old", "new"):
        (tmp_path / f"toy/{home}.py").write_text(
            "from typing import NamedTuple\nclass Pair(NamedTuple):\n  a: int\n  b: int\n"
        )
        (tmp_path / "toy/caller.py").write_text(
            f"{SOURCES['caller']}from toy.{home} import Pair\n@kernel\ndef first(p): return p.a\n"
        )
        assert run(use)[0] == "7"
        (tmp_path / f"toy/{home}.py").unlink()
