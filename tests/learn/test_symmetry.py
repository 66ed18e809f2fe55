"""Tied weights make a policy commute with the mirror, and only symmetric robots get them."""

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from rsl_rl.modules import MLP
from small_runs import TINY, train
from torch.testing import assert_close

import gpusim
from gpusim.cli import main
from gpusim.config.robot import RobotSpec
from gpusim.env.mirror import Reflection, Twins
from gpusim.learn.optimizer import Optimizer
from gpusim.learn.policy import load_policy
from gpusim.learn.symmetry import Mirror, TiedWeights, find_mirror
from gpusim.robots.load import load_robot
from gpusim.robots.symmetry import asymmetry

CPU = torch.device("cpu")


def random_reflection(rng, size):
    order, signs = list(range(size)), rng.choice([-1.0, 1.0], size).tolist()
    for a, b in rng.permutation(size)[: 2 * rng.integers(size // 2 + 1)].reshape(-1, 2).tolist():
        order[a], order[b], signs[b] = b, a, signs[a]
    return Reflection(order, signs)


@pytest.mark.parametrize("seed", range(8))
def test_any_tied_network_stays_equivariant_while_it_fits_anything(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    inputs, outputs, *hidden = rng.integers(2, 12, rng.integers(3, 6)).tolist()
    before, after = random_reflection(rng, inputs), random_reflection(rng, outputs)
    mlp = MLP(inputs, outputs, hidden, "swish")
    matrices = [mlp[0].weight] * (seed % 2)
    optimizer = Optimizer(mlp.parameters(), 0.01, matrices, tied=[TiedWeights(mlp, before, after)])
    x, y, losses = torch.randn(16, inputs), torch.randn(16, outputs), []
    for _ in range(30):
        assert_close(mlp(before.on(CPU)(x)), after.on(CPU)(mlp(x)), atol=1e-5, rtol=0)
        optimizer.zero_grad()
        losses.append((mlp(x) - y).square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    "keys", [[], ["algo=sac", "algo.warmup_steps=256", "algo.batch_size=16"]], ids=["ppo", "sac"]
)
def test_a_trained_policy_commutes_with_the_mirror_also_as_onnx(tmp_path, keys):
    run = train(tmp_path / "run", "algo.hidden_dims=[17,8]", *keys, iterations=12)
    env = gpusim.make("go1_flat", 64, device="cpu", threads=1)
    mirror, policy = Mirror(find_mirror(run.config().algo, env), CPU), load_policy(run, env)
    for _ in range(10):
        obs = mirror.with_mirrored(env.step(torch.randn(64, 12))[0])
    assert main(["export", f"run={run.folder}", f"out={tmp_path / 'export'}"]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "export/policy.onnx")
    exported = torch.from_numpy(session.run(None, {"obs": obs["policy"].numpy()})[0])
    for actions in (policy(obs).detach(), exported):
        assert actions.std(0).min() > 1e-3
        assert_close(actions[64:], mirror.actions(actions[:64]), atol=1e-5, rtol=0)


def scale(field, factor):
    """A change to the Go1's last actuator, its joint or its link."""

    def change(model):
        getattr(model, field)[-1] *= factor

    return change


def shift_trunk(metres):
    def change(model):
        model.body_ipos[1, 1] += metres
        model.body_sameframe[1] = 0

    return change


def heavier_leg(factor):
    def change(model):
        model.body_mass[model.jnt_bodyid[-1]] *= factor
        model.body_inertia[model.jnt_bodyid[-1]] *= factor

    return change


@pytest.mark.parametrize(
    ("small", "large", "cause"),
    [
        (shift_trunk(0.005), shift_trunk(0.1), "cm to the left"),
        (heavier_leg(1.05), heavier_leg(2), "inertia"),
        (scale("actuator_forcerange", 0.97), scale("actuator_forcerange", 0.7), "torque limits"),
        (scale("actuator_gainprm", 1.03), scale("actuator_gainprm", 1.5), "gains"),
        (scale("jnt_range", 1.02), scale("jnt_range", 0.7), "ranges"),
        (scale("dof_damping", 1.02), scale("dof_damping", 3), "damping"),
        (scale("dof_armature", 1.05), scale("dof_armature", 3), "inertia"),
        (scale("geom_friction", 1.03), scale("geom_friction", 2), "friction"),
    ],
)
def test_a_vendors_asymmetry_passes_and_a_real_one_is_named(small, large, cause):
    robot = load_robot(RobotSpec(source="go1"))
    joints, found = Twins(robot).joints, []
    for change in (small, large):
        model = robot.spec.compile()
        model.dof_damping[6:] = 0.5
        change(model)
        found.append(asymmetry(model, robot.qpos, joints.order, joints.signs))
    assert found[0] is None and cause in found[1]


def test_auto_does_without_for_a_lopsided_robot_and_true_insists(tmp_path, caplog):
    spec = load_robot(RobotSpec(source="go1")).spec.copy()
    load = spec.body("trunk").add_body(name="load", pos=[0, 0.15, 0.05])
    load.add_geom(
        type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[0.02] * 3, mass=3, contype=0, conaffinity=0
    )
    (path := tmp_path / "lopsided.xml").write_text(spec.to_xml())
    keys = [*TINY, "task=velocity", f"robot={path}", "backend=mujoco", "num_envs=2"]
    keys.append("task.robot.drop_test=false")  # its load tips it over
    auto = train(tmp_path / "auto", *keys, "total_steps=16")
    assert "without symmetry" in caplog.text and auto.config().algo.symmetry is False
    forced = train(tmp_path / "forced", *keys, "total_steps=16", "algo.symmetry=true")
    assert "with symmetry, although" in caplog.text and forced.config().algo.symmetry is True
