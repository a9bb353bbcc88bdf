"""The memory guard reads a container's limit, here from copies of the files that Linux keeps it in."""

import sys
from functools import partial

import numpy as np
import pytest

import steadyfit as sf
from steadyfit.support import memory

V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"


def version_1(folder, limit, use):
    statistics = "inactive_file 1\ntotal_inactive_file 30\ntotal_active_file 20\ntotal_shmem 7\n"
    files = {"limit_in_bytes": limit, "usage_in_bytes": use, "stat": statistics}
    return {f"{V1}/{folder}/memory.{name}": content for name, content in files.items()}


def version_2(folder, limit, use):
    files = {"max": limit, "current": use, "stat": "anon 9\ninactive_file 30\nactive_file 20\nshmem 7\n"}
    return {f"{V2}/{folder}/memory.{name}": content for name, content in files.items()}


def write(root, membership, files):
    for name, content in {"proc/self/cgroup": membership, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}".rstrip() + "\n")


@pytest.mark.parametrize(
    ("membership", "files", "left"),
    [
        ("0::/", version_2("", 1000, 400), 650),
        ("0::/", version_2("", "max", 400), None),
        ("0::/job/step", version_2("job", 1000, 700) | version_2("job/step", "max", 400), 350),
        ("0::/job/step", version_2("job", 1000, 700) | version_2("job/step", 500, 400), 150),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/abc\n0::/", version_1("", 1000, 400), 650),
        ("4:memory:/job", version_1("", 2**63 - 4096, 900) | version_1("job", 1000, 400), 650),
        ("5:cpu:/job", version_1("job", 1000, 400), None),
    ],
)
def test_the_tightest_limit_counts_and_cached_files_do_not(tmp_path, membership, files, left):
    write(tmp_path, membership, files)
    assert min(memory.container_headroom(tmp_path), default=None) == left


def test_a_system_without_control_groups_has_no_limit(tmp_path):
    assert not list(memory.container_headroom(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has control groups.")
def test_a_model_beyond_the_container_is_refused(tmp_path, monkeypatch):
    write(tmp_path, "0::/", version_2("", 500_000_000, 480_000_000))
    monkeypatch.setattr(memory, "container_headroom", partial(memory.container_headroom, tmp_path))
    with pytest.raises(sf.InputError, match=r"0\.02 GB is free"):
        sf.path(np.ones((2000, 1000)), np.arange(2000.0))
