"""Streams, waiting and graph capture, which only a GPU can show."""

import pytest
import torch
from backends.oracle import SUBSTEPS, go1, needs, snapshot, starts

from gpusim import make_sim

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("backend", ["fused", pytest.param("mjwarp", marks=needs("mjwarp"))])
def test_a_cycle_never_waits_and_replays_from_a_graph(backend):
    sim = make_sim(go1().spec, 12, backend, "cuda", per_env=["body_mass"])
    qpos, qvel, ctrl = (torch.tensor(x, device="cuda").float() for x in vars(starts(12)).values())
    mask, mass = torch.arange(12, device="cuda") < 6, 1.5 * sim.params["body_mass"]

    def cycle():
        sim.reset(qpos, qvel)
        sim.set_params(mask, body_mass=mass)
        sim.step(ctrl, SUBSTEPS)
        sim.reset(mask=mask)
        return snapshot(sim)

    def assert_repeats(result):
        torch.cuda.synchronize()
        for name in ("qvel", "pos", "lin_vel"):
            torch.testing.assert_close(result[name], first[name], rtol=0, atol=1e-2)

    first = cycle()
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            on_side_stream = cycle()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_repeats(on_side_stream)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), sim.recording():
        recorded = cycle()
    for _ in range(2):
        sim.reset()
        graph.replay()
        assert_repeats(recorded)
    sim.check()
