"""An object's size, mass and friction, and mocap bodies, in an env."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from small_envs import ARM, arm, go1, idle, term

from gpusim import GpusimError
from gpusim.tasks.common.object_randomizers import size_scale

CUBE = "objects.object={size:0.04,pos:[0.6,0,-0.08],friction:0.5}"
RANGES = (
    "randomize={object_size:[0.5,2],object_mass:[3,4],object_friction:[0.2,0.3],link_mass:[5,6]}"
)


def test_an_object_of_a_random_size_has_its_density_and_rests_on_the_floor(tmp_path):
    env = arm(tmp_path, CUBE, RANGES, "reset=null", num_envs=32)
    model, params, scale = env.sim.model, env.sim.params, size_scale(env)[:, 0]
    body, geom = model.body("object").id, model.geom("object/shape").id
    assert 0.5 <= scale.min() < 0.7 and 1.8 < scale.max() <= 2
    side, mass = 2 * params["geom_size"][:, geom, 0], params["body_mass"][:, body]
    assert_allclose(side, 0.04 * scale, rtol=1e-5)
    assert_allclose(mass / side**3 / 600, 3.5, atol=0.5)
    assert_allclose(params["body_inertia"][:, body, 0], mass * side**2 / 6, rtol=1e-5)
    assert_allclose(params["geom_friction"][:, geom, 0], 0.25, atol=0.05)
    for _ in range(3):
        assert_allclose(env.state.body("object").pos[:, 2], side / 2 - 0.1, atol=2e-4)
        env.step(idle(env))
    other = arm(tmp_path, CUBE, RANGES, "reset=null", num_envs=32, seed=1)
    other.load_state_dict(env.state_dict())
    for each in (env, other):
        each.step(idle(env))
    assert torch.equal(other.sim.qpos, env.sim.qpos)


def test_a_friction_that_the_other_geom_outweighs_is_told(tmp_path, caplog):
    arm(tmp_path, "objects.object={size:0.04}", "randomize.object_friction=[0.2,0.3]")
    assert "higher `priority`" in caplog.text
    with pytest.raises(GpusimError, match=r"'cub'"):
        arm(tmp_path, CUBE, "randomize={object:cub,object_size:[1,2]}")


def raise_marker(env, mask):
    env.write_state(mask, mocap_pos=env.sim.mocap_pos + env.constant([0.0, 0.0, 0.1]))


def test_an_event_moves_a_mocap_body_until_the_episode_ends(tmp_path):
    marker = '<body name="marker" mocap="true" pos="1 0 0"><geom size="0.02"/></body>'
    (tmp_path / "arm.xml").write_text(ARM.replace("</worldbody>", f"{marker}</worldbody>"))
    event = term("events.raise", raise_marker, "when:step")
    env = go1(f"robot={tmp_path / 'arm.xml'}", event, "episode_seconds=0.06", task="reach")
    for height in (0.1, 0.2, 0.0):
        env.step(idle(env))
        assert_allclose(env.state.body("marker").pos, np.tile([1, 0, height], (4, 1)), atol=1e-6)
    env.write_state(torch.arange(4) == 2, mocap_pos=[[0.0, 2.0, 0.0]])
    assert env.state.body("marker").pos[:, 1].tolist() == [0, 0, 2, 0]
    with pytest.raises(GpusimError, match="no body has mocap"):
        arm(tmp_path).write_state(env.terminated, mocap_pos=[[0.0, 2.0, 0.0]])
