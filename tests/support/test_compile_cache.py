"""Kernels run whatever has happened to their cache."""

import os
import runpy
import subprocess
import sys

import numba
import pytest

import steadyfit as sf

SOURCE = "from steadyfit.support.compiled import kernel\n\n@kernel\ndef scaled(x):\n    return {factor} * x\n"
DAMAGES = {
    "emptied": lambda content: b"",
    "cut_short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "machine_code_changed": lambda content: content[:200] + bytes(400) + content[600:],
}
# No file may grow beyond 100 bytes: as on a full disk, files can be made and writing to them fails.
FIT_ON_A_FULL_DISK = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
import steadyfit as sf
print(sf.fit("Weight ~ Time", sf.load_example("dietox"), subject="Pig", loss="squared", penalty=None).coef["Time"])
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Define the kernel anew, as a new process would. Returns its value at 3, and whether the cache supplied it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "module.py").write_text(SOURCE.format(factor=2))

    def run():
        scaled = runpy.run_path(str(tmp_path / "module.py"), run_name="__main__")["scaled"]
        return scaled(3), bool(scaled.stats.cache_hits)

    return run


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_is_replaced(run, tmp_path, damage):
    assert [run(), run()] == [(6, False), (6, True)]
    for file in tmp_path.glob("cache/*/*"):
        file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert [run(), run()] == [(6, False), (6, True)]


def test_a_cache_that_can_be_neither_read_nor_written_is_left_out(run, tmp_path):
    run()
    for file in list(tmp_path.glob("cache/*/*")):
        file.unlink()
        file.mkdir()
    assert [run(), run()] == [(6, False), (6, False)]


def test_an_edited_kernel_is_compiled_again(run, tmp_path):
    run()
    (tmp_path / "module.py").write_text(SOURCE.format(factor=20))
    assert run() == (60, False)


@pytest.mark.skipif(os.name != "posix", reason="Needs a limit on the size of files.")
def test_a_full_disk_does_not_stop_a_fit(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", FIT_ON_A_FULL_DISK], env=environment)
    fit = sf.fit("Weight ~ Time", sf.load_example("dietox"), subject="Pig", loss="squared", penalty=None)
    assert float(printed) == pytest.approx(fit.coef["Time"])
    assert {file.stat().st_size for file in tmp_path.glob("*/*")} == {100}
