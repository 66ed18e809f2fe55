"""The fused engine's determinism, and its source for one env at a time."""

import numpy as np
import pytest
import torch
from backends.oracle import Start, engines, errors, expected, go1, starts

from gpusim import make_sim
from gpusim.backends.fused import simulator


@pytest.mark.parametrize("engine", engines("fused"))
def test_a_trajectory_ignores_env_count_threads_and_neighbours(engine):
    pool, ends = starts(12), []
    for count, place, threads in [(1, 0, 1), (7, 5, 2), (4097, 4096, 1), (4097, 2050, 3)]:
        rows = np.random.default_rng(threads).integers(12, size=count)
        rows[place] = 3
        sim = make_sim(go1().model, count, *engine, threads)
        end = Start(pool.qpos[rows], pool.qvel[rows], pool.ctrl[rows]).run(sim, steps=10)
        assert (end["qvel"][rows == 3] == end["qvel"][place]).all()
        ends.append({name: value[place] for name, value in end.items()})
    for end in ends[1:]:
        torch.testing.assert_close(end, ends[0], rtol=0, atol=0)


def test_the_source_of_a_gpu_thread_matches_mujoco(monkeypatch):
    monkeypatch.setattr(simulator, "simd_lanes", lambda *_: 1)
    sim, start = make_sim(go1().model, 12, "fused", "cpu"), starts(12)
    assert sim.source.lanes == 1
    error = errors(start.run(sim)["qvel"], expected(start)["qvel"])
    assert np.median(error) < 5e-4 and error.max() < 1e-2
