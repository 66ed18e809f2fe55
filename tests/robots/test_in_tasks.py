"""What import finds, as the tasks use it."""

import mujoco
import numpy as np
import pytest
import torch
import trimesh
from backends.oracle import engines

import gpusim
from gpusim.config.camera import CameraConfig
from gpusim.render.view import resolve_view
from gpusim.tasks.locomotion.practice import Practice

PUCK = """<mujoco><default><geom contype="0" conaffinity="0"/></default><worldbody>
  <geom name="floor" type="plane" size="0 0 1"/>
  <body pos="0 0 0.0998"><joint type="slide" axis="1 0 0"/><joint type="slide"/>
    <geom name="puck" size="0.1"/></body>
  </worldbody><contact><pair geom1="floor" geom2="puck"/></contact></mujoco>"""


def make(tmp_path, text, *overrides, task="velocity", envs=2):
    (tmp_path / "robot.xml").write_text(text)
    overrides = [f"robot={tmp_path / 'robot.xml'}", *overrides]
    return gpusim.make(task, envs, backend="mujoco", threads=1, overrides=overrides)


@pytest.mark.parametrize("engine", engines("mujoco", "fused"))
def test_a_pairs_friction_differs_between_envs(engine):
    sim = gpusim.make_sim(mujoco.MjSpec.from_string(PUCK), 2, *engine, per_env=["pair_friction"])
    friction = np.array([0.1, 0.3])
    sim.set_params(pair_friction=np.tile(friction[:, None, None], (1, 1, 5)))
    sim.reset(sim.qpos, np.array([[1.5, 0], [1.5, 0]]))
    sim.step(np.zeros((2, 0)), 150)
    assert sim.qvel[:, 0].cpu().numpy() == pytest.approx(1.5 - friction * 9.81 * 0.3, abs=0.06)


def test_pairs_take_the_drawn_friction_on_terrain(mjcf, tmp_path):
    pairs = "".join(f'<pair geom1="floor" geom2="{leg}"/>' for leg in ("FL", "FR", "RL", "RR"))
    defaults = '<default><geom contype="0" conaffinity="0"/>'
    text = mjcf.replace("<default>", f"<contact>{pairs}</contact>{defaults}")
    env = make(tmp_path, text, "terrain.levels=1", "terrain.columns=2", task="go1_rough")
    params = env.sim.params
    assert torch.equal(params["pair_friction"][:, 2, 1], params["geom_friction"][:, 0, 0])
    assert params["pair_friction"][0, 0, 0] != params["pair_friction"][1, 0, 0]
    for _ in range(10):
        env.step(torch.zeros(2, 8))
    assert env.state.foot_contact.any(1).all()


def test_every_foot_starts_above_a_flight_of_stairs(tmp_path):
    x = np.arange(81) * 0.1 - 4
    stairs = np.floor(x / 0.3) * 0.17
    np.save(tmp_path / "map.npy", np.tile(stairs, (81, 1)))
    overrides = [f"terrain.file={tmp_path / 'map.npy'}"]
    env = gpusim.make("anymal_c_rough", 128, backend="mujoco", threads=1, overrides=overrides)
    feet = env.sim.bodies.pos[:, env.robot.feet].numpy()
    lowest = (feet[..., 2] - np.interp(feet[..., 0], x, stairs)).min(1)
    assert lowest.min() > 0 and np.median(lowest) < 0.2


def test_two_wheels_get_no_gait_and_no_sideways_command(tmp_path):
    legs = "".join(
        f"""<body pos="0 {y} 0"><joint range="-90 90"/><geom size=".02" fromto="0 0 0 0 0 -.1"/>
          <body pos="0 0 -.15"><joint range="-90 90"/><geom size=".02" fromto="0 0 0 0 0 -.1"/>
            <body pos="0 0 -.15"><joint/><geom type="cylinder" size=".05 .01" euler="90 0 0"/>
        </body></body></body>"""
        for y in (0.1, -0.1)
    )
    text = f"""<mujoco><default><joint axis="0 1 0"/><geom type="capsule"/></default>
      <worldbody><body><geom type="sphere" size="0.08"/>{legs}</body></worldbody></mujoco>"""
    env = make(tmp_path, text, task="biped", envs=32)
    assert env.command[:, 0].any() and not env.command[:, 1].any()
    for _ in range(15):
        ended = env.step(torch.tensor([0.0, 0, 1, 1, -2, 1]).expand(32, 6))[2]
        terms, lifted = env.reward_terms(), (env.gait.air_time > 0).sum(1)
        assert not any(terms[name].any() for name in ("idle_feet", "stride", "rhythm"))
        torch.testing.assert_close(terms["on_wheels"][~ended], 0.02 - 0.01 * lifted[~ended])
        hubs = env.state.foot_height
        torch.testing.assert_close(env.state.sole_height, hubs - 0.05, atol=1e-5, rtol=0)
    assert lifted.any()
    assert env.state.joint_vel[:, 2].median() > 2 and not env.state.joint_offset[:, 2].any()

    practice = env.shared(Practice)
    env.commands.hold((0.5, 0, 0))
    for speed, follows in [(0.4, False), (0.48, True)]:
        env.state.base_lin_vel = torch.tensor([speed, 0.0, 0]).expand(32, 3)
        for _ in range(600):
            practice.after_step()
        assert (practice.walks == follows).all()


def test_train_warns_of_a_pose_that_ends_every_episode(urdf, tmp_path, caplog):
    make(tmp_path, urdf, "robot.min_height=0.315")
    assert "episodes will end at once" in caplog.text and "lower `min_height`" in caplog.text


def test_the_fused_camera_sees_collision_shapes_in_place_of_visual_meshes(urdf, tmp_path):
    (tmp_path / "dog/meshes").mkdir(parents=True)
    trimesh.creation.box([0.1] * 3).export(tmp_path / "dog/meshes/trunk.stl")
    model = make(tmp_path, urdf).sim.model
    visual, box = model.geom("visual/0").id, model.geom("trunk/collision0").id
    for keys, hidden in (({}, visual), ({"visuals": True}, box), ({"renderer": "mjwarp"}, box)):
        view = resolve_view(model, None, "a", CameraConfig(pos=(1, 1, 1), **keys))
        assert set(range(model.ngeom)) - set(view.geoms) == {hidden}
