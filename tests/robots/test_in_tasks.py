"""What import finds, as the tasks use it."""

import numpy as np
import torch

import gpusim


def make(tmp_path, text, *overrides, task="velocity", envs=2):
    (tmp_path / "robot.xml").write_text(text)
    overrides = [f"robot={tmp_path / 'robot.xml'}", *overrides]
    return gpusim.make(task, envs, backend="mujoco", threads=1, overrides=overrides)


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
    assert env.command[:, 0].all() and not env.command[:, 1].any()
    for _ in range(15):
        env.step(torch.tensor([0.0, 0, 1, 1, -2, 1]).expand(32, 6))
        assert not env.reward_terms()["single_stance"].any()
    assert env.state.joint_vel[:, 2].median() > 2 and not env.state.joint_offset[:, 2].any()


def test_train_warns_of_a_pose_that_ends_every_episode(urdf, tmp_path, caplog):
    make(tmp_path, urdf, "robot.min_height=0.315")
    assert "episodes will end at once" in caplog.text and "lower `min_height`" in caplog.text
