"""The tasks of docs/writing_a_task.md, as the page gives them."""

import json
import re
from pathlib import Path

import pytest
import torch
from docs.reader import Reader
from manual import DOCS, files
from onnxruntime import InferenceSession
from small_envs import idle
from small_runs import ITERATION, TINY, same_weights

import gpusim
from gpusim.cli import main
from gpusim.learn.runs.run import Run

PAGE = DOCS / "writing_a_task.md"


@pytest.fixture(scope="module", autouse=True)
def names(tmp_path_factory, store):
    """The tests work in the folder that the page has left."""
    with Reader(tmp_path_factory.mktemp("page"), store) as reader:
        reader.follow(PAGE)
        yield reader.names


@pytest.mark.parametrize("task", ["get_up", "duck", "touch|arm"])
def test_a_task_is_short_and_uses_no_private_name(task):
    text = "".join(
        content for name, content in files(PAGE).items() if re.search(f"/({task})", name)
    )
    assert 20 < text.count("\n") <= 60 and not re.search(r"\._|gpusim\.\w+ import", text)


def test_a_start_from_a_fall():
    env = gpusim.make("my_tasks/get_up.yaml", 400, device="cpu", threads=1)
    down = env.state.gravity[:, 2]
    assert env.state.base_height.tolist() == [pytest.approx(0.45)] * 400
    assert abs(down.mean()) < 0.1 and down.std() == pytest.approx(3**-0.5, abs=0.05)
    assert not any(env.step(idle(env))[2].any() for _ in range(30))
    assert env.fused and all(env.fused.values())
    [summary] = Path("runs/get_up/eval").glob("*/summary.json")
    assert 0 < json.loads(summary.read_text())["upright"] < 1


def test_a_height_command_whose_curriculum_resumes_bit_for_bit():
    train = ["train", "task=my_tasks/duck.yaml", *TINY, "algo.steps_per_env=16", "num_envs=16"]
    train += ["task.curriculum.widen.below=1"]
    train += ["task.events.push={when:{every:0.1},speed:0.5}", "task.episode_seconds=0.3"]
    assert main([*train, f"total_steps={4 * ITERATION}", "out=whole"]) == 0
    assert main([*train, f"total_steps={4 * ITERATION}", "max_seconds=1e-9", "out=parts"]) == 0
    assert Run(Path("parts")).load()["env_steps"] == ITERATION
    assert main(["train", "resume=parts"]) == 0
    assert same_weights(Run(Path("whole")), Run(Path("parts")))

    env, _ = gpusim.load("parts", num_envs=200, threads=1)
    assert env.total_steps == 4 * ITERATION and all(env.fused.values())
    assert env.get("commands.height.range") == pytest.approx((0.262, 0.3))
    assert env.get("rewards.tilt.weight") == pytest.approx(-5 * float(env.clock.seconds) / 40)
    assert env.get("rewards.tilt.weight") < 0
    assert 0.262 <= env.commands["height"].min() < 0.265
    env, _ = gpusim.load("parts", backend="mujoco", overrides=["commands.height.range=[0.2,0.2]"])
    assert (env.commands["height"] == 0.2).all()
    assert main(["export", "run=parts"]) == 0


def test_a_torque_controlled_arm_reaches_to_5_cm(names):
    env = names["env"]
    assert all(env.fused.values()) and names["distance"].mean() < 0.03
    env.step(idle(env) + 0.5)
    torch.testing.assert_close(env.state.torque, torch.full((256, 3), 3.0))


def test_a_randomiser_and_a_mirrored_exportable_observation_are_one_function_each():
    env = gpusim.make("my_tasks/worn.yaml", 64, device="cpu", threads=1)
    assert all(env.fused.values())
    drawn = env.sim.params["dof_damping"][:, 6:]
    assert 0 <= drawn.min() < 0.01 and 0.49 < drawn.max() <= 0.5
    mirror = env.mirror()
    assert mirror.observations["policy"].signs[-12:] == mirror.actions.signs

    order = env.parts.joint_names[::-1]
    gpusim.export("runs/worn", "policy", joint_order=order, config_dir="my_tasks")
    [as_trained] = Path("runs/worn/export").glob("*/policy.onnx")
    obs = torch.randn(1, 60, generator=torch.Generator().manual_seed(0))
    reordered = torch.cat([obs[:, :12], obs[:, 12:].view(1, 4, 12).flip(2).flatten(1)], 1)
    [plain] = InferenceSession(as_trained).run(None, {"obs": obs.numpy()})
    [found] = InferenceSession("policy/policy.onnx").run(None, {"obs": reordered.numpy()})
    assert found[0, ::-1] == pytest.approx(plain[0], abs=1e-5)
