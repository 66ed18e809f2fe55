"""What only a GPU can show, each against its own oracle. `pytest -m gpu` runs these too.

A check returns its figures, and raises if they are wrong. None needs Warp or pytest.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor
from torch.testing import assert_close

from gpusim import conf
from gpusim.backends.factory import make_sim
from gpusim.benchmarks.fps.point import random_actions
from gpusim.benchmarks.gpu_check import workbench
from gpusim.benchmarks.gpu_check.pile import pile
from gpusim.codegen.random import philox
from gpusim.config.task import TaskSpec
from gpusim.env.base import VectorEnv
from gpusim.env.state.memory import Memory
from gpusim.errors import GpusimError
from gpusim.render.factory import make_camera
from gpusim.runtime.graph import EAGER_CALLS, Graph
from gpusim.tasks import make_env
from gpusim.tasks.scenes import build_scene
from gpusim.tasks.specs import task_spec
from gpusim.text_files import read_yaml
from gpusim.tracing import Fuser

Figures = dict[str, Any]
_ENVS = 37  # no multiple of a block
_MEDIAN_LIMIT, _P99_LIMIT = 1e-4, 1e-2
_REST_LIMIT, _STILL_LIMIT = 1e-3, 1e-3  # m, and m/s or rad/s
_SENSOR_LIMIT = 2e-3
_BALL = """
<mujoco><worldbody>
  <camera name="above" pos="0 0 2" fovy="90"/><geom type="plane" size="0 0 1"/>
  <body><joint type="slide" axis="1 0 0"/><geom size="0.7"/></body>
</worldbody></mujoco>"""


def accuracy(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """Drop robots at random attitudes, and redo each control step in converged C MuJoCo."""
    scene, count, rng = build_scene(task), 128, np.random.default_rng(seed)
    sim = make_sim(scene.spec, count, "fused", device, contacts=task.contacts)
    model, standing = scene.spec.compile(), scene.robot.qpos
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-10
    oracle = Batch(model, count)
    qpos = np.tile(standing, (count, 1))
    qpos[::2, 2] *= 2
    qpos[::2, 3:7] = rng.normal(size=(count // 2, 4))
    sim.reset(qpos)
    centre, errors = standing[model.jnt_qposadr[model.actuator_trnid[:, 0]]], []
    for _ in range(50):
        ctrl = np.float32(centre + rng.uniform(-0.25, 0.25, (count, model.nu)))
        oracle.qpos, oracle.qvel, oracle.ctrl = sim.qpos.cpu().numpy(), sim.qvel.cpu().numpy(), ctrl
        oracle.step(nstep=scene.substeps)
        sim.step(ctrl, scene.substeps)
        errors.append(np.abs(sim.qvel.cpu().numpy() - oracle.qvel).max(axis=1))
    median, p99 = np.percentile(np.nan_to_num(errors, nan=1e9), [50, 99]).tolist()
    if median > _MEDIAN_LIMIT or p99 > _P99_LIMIT:
        raise GpusimError(f"qvel is off by {median:.1e} at the median, and {p99:.1e} at 99%.")
    return {"qvel_error_median": median, "qvel_error_p99": p99}


def convex_contacts(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """Meshes, cylinders and a tendon come to rest where they do in C MuJoCo."""
    model, qpos = pile(_ENVS, seed)
    sim, oracle = make_sim(model, _ENVS, "fused", device), Batch(model, _ENVS)
    sim.reset(qpos)
    oracle.qpos = qpos
    sim.step(sim.ctrl, 500)
    oracle.step(nstep=500)
    sim.check()
    places = model.jnt_qposadr[:-1, None] + np.arange(3)  # of the free bodies
    apart = np.abs(sim.qpos.cpu().numpy() - oracle.qpos)
    error = max(apart[:, places].max(), apart[:, -1].max()).item()
    speed = sim.qvel.abs().amax(dim=1).quantile(0.9).item()
    if not (error < _REST_LIMIT and speed < _STILL_LIMIT):
        raise GpusimError(f"a body rests {error:.1e} m off, and qvel is {speed:.1e} at 90%.")
    height = apart[:, places[:, 2]].max().item()
    return {"position_error": error, "height_error": height, "qvel_p90": speed}


def sensors(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """Every kind against C MuJoCo, with sizes, mocap poses and equalities that differ by env."""
    errors = workbench.sensor_errors(workbench.simulator("fused", device))
    if errors[worst := max(errors, key=errors.__getitem__)] > _SENSOR_LIMIT:
        raise GpusimError(f"the sensor {worst} is off by {errors[worst]:.1e}.")
    return {"sensor_error": errors[worst]}


def random_numbers(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """The device's draws are Philox's, as Python computes it."""
    key = [seed % 2**32, seed >> 32]
    words = Memory(_ENVS, device, seed).random.words(4).long() % 2**32
    assert_close(words.cpu(), torch.tensor([philox([0, 0, env, 0], key) for env in range(_ENVS)]))
    return {}


def fused_step(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """The traced stages against PyTorch, with TF32 allowed, through resets and a divergence."""
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        with _twins(task, task.replace(fuse=False), device, seed) as (fused, eager):
            fused.sim.qvel[1] = torch.nan
            for actions in random_actions(fused, seed):
                eager.load_state_dict(fused.state_dict())
                assert_close(fused.step(actions), eager.step(actions), atol=2e-4, rtol=1e-4)
    finally:
        torch.set_float32_matmul_precision(precision)
    return {}


def replays(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """A step never waits for the device, runs on any stream, and replays from a graph."""
    with _twins(task, task, device, seed) as (replayed, plain):
        actions = torch.zeros(_ENVS, plain.num_actions, device=device)
        latest: list[Any] = []

        def step() -> None:
            latest[:] = replayed.step(actions)

        with closing(Graph(step, device, "the env's step")) as graph:
            for drawn in random_actions(plain, seed):
                actions.copy_(drawn)
                graph()
                assert_close(latest, list(plain.step(actions)), atol=0, rtol=0)
            if graph.captured != (device.type == "cuda"):
                raise GpusimError("the step wasn't captured. A notice above says why.")
        assert_close(replayed.state_dict(), plain.state_dict(), atol=0, rtol=0)
    return {}


def waiting_term(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """A term that waits for the host runs in PyTorch, and keeps a graph from freezing it."""
    memory = Memory(_ENVS, device, seed)
    total, fuser = memory.scratch().fill_(1), Fuser(memory, None)
    term = fuser.term("a check's term", lambda: total + total.max().item())
    stage = fuser.stage("check", lambda: total.copy_(term()))
    with closing(Graph(stage, device, "a check")) as graph:
        for _ in range(2 * EAGER_CALLS):
            graph()
    assert_close(total, torch.full_like(total, 4**EAGER_CALLS))
    return {}


def camera(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """Depth against `mj_ray`."""
    sim, size = make_sim(mujoco.MjSpec.from_string(_BALL), 2, "fused", device), 12
    sim.reset([[0.0], [0.4]])
    eye = make_camera(sim, "above", width=size, height=size, outputs=["depth"])
    data, expected = mujoco.MjData(sim.model), np.zeros((2, size, size), np.float32)
    across = (np.arange(size) + 0.5) * 2 / size - 1
    for env, row, column in np.ndindex(expected.shape):
        data.qpos = 0.4 * env
        mujoco.mj_forward(sim.model, data)
        ray = np.array([across[column], -across[row], -1])
        distance = mujoco.mj_ray(sim.model, data, data.cam_xpos[0], ray, None, True, -1, None)
        expected[env, row, column] = distance
    assert_close(eye.render(sim.qpos).depth, _like(expected, sim.qpos), atol=1e-3, rtol=0)
    return {}


def classic_task(task: TaskSpec, device: torch.device, seed: int) -> Figures:
    """CartPole's one kernel against its terms in PyTorch, on the CPU."""
    config = task_spec(read_yaml(Path(conf.__file__).parent / "task/cartpole.yaml"))
    env = make_env(config, _ENVS, seed, "fused", device)
    plain = make_env(config.replace(fuse=False), _ENVS, seed, "mujoco", "cpu")
    actions = random_actions(env, seed)[0]
    expected = plain.step(actions.cpu())[0]["policy"]
    assert_close(env.step(actions)[0]["policy"], expected.to(device))
    return {}


_OWN_MODELS = (random_numbers, classic_task, camera, waiting_term, convex_contacts, sensors)
CHECKS: dict[str, Callable[[TaskSpec, torch.device, int], Figures]] = {
    check.__name__: check for check in (*_OWN_MODELS, accuracy, fused_step, replays)
}


def _like(values: Any, tensor: Tensor) -> Tensor:
    return torch.tensor(np.asarray(values)).to(tensor)


@contextmanager
def _twins(
    first: TaskSpec, second: TaskSpec, device: torch.device, seed: int
) -> Iterator[tuple[VectorEnv, VectorEnv]]:
    """Two envs in one state, whose episodes are short enough to end."""
    short = [task.replace(episode_seconds=0.2) for task in (first, second)]
    with (
        closing(make_env(short[0], _ENVS, seed, "fused", device)) as one,
        closing(make_env(short[1], _ENVS, seed, "fused", device)) as other,
    ):
        one.stagger()
        other.load_state_dict(one.state_dict())
        yield one, other
