"""The limits that containers and clusters set on a process's memory."""

import re
import sys

import psutil
import pytest
import torch

import gpusim
from gpusim.backends import devices

CPU = torch.device("cpu")
VERSIONS = {
    "0::/job/step": ("job", "memory.max", "memory.current", "max", ""),
    "4:memory:/job/step": (
        *("memory/job", "memory.limit_in_bytes", "memory.usage_in_bytes", str(2**63 - 4096)),
        "inactive_file 1\nactive_file 1\n",  # the group's own, before the totals
    ),
}


@pytest.mark.parametrize("line", VERSIONS)
def test_the_limit_of_a_cgroup_above_counts_less_what_is_used(tmp_path, monkeypatch, line):
    job, limit, used, unlimited, stats = VERSIONS[line]
    (tmp_path / job / "step").mkdir(parents=True)
    for folder, most in ((tmp_path / job, "9000"), (tmp_path / job / "step", unlimited)):
        (folder / limit).write_text(most)
        (folder / used).write_text("5000")
        (folder / "memory.stat").write_text(f"{stats}inactive_file 300\nactive_file 200\n")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(devices, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(devices, "_CGROUPS", tmp_path)
    assert devices.free_memory(CPU) == 9000 - 5000 + 500


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_under_a_limit_on_addresses_the_advised_count_runs():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    gpusim.make("ant", 1, backend="mujoco", threads=1)  # imports take addresses too
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9, before[1]))
    try:
        with pytest.raises(gpusim.GpusimError, match="GB is free") as refusal:
            gpusim.make("ant", 1024, backend="mujoco", threads=1)
        count = int(re.findall(r"Use num_envs=(\d+)", str(refusal.value))[0])
        env = gpusim.make("ant", count, backend="mujoco", threads=1)
        assert env.step(torch.zeros(count, 8))[1].isfinite().all()
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
