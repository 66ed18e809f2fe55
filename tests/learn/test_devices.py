"""What training on a GPU needs, as far as it shows without one."""

import re

import pytest
import torch
from small_runs import ITERATION, TINY, algo_config, refused, same_weights, train
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

import gpusim
from gpusim.cli import main
from gpusim.learn import learner as learner_module
from gpusim.learn import memory
from gpusim.learn.learner import Learner
from gpusim.learn.precision import tensor_cores
from gpusim.learn.ranks import ALONE

PPO = {
    "steps_per_env": 2,
    "epochs": 1,
    "minibatches": 1,
    "final_rate": 1,
}  # annealing sets the rate outside the graph
REPLAY = {"warmup_steps": 8, "replay_size": 24, "return_steps": 2, "batch_size": 8}
IMAGES = {"cnn": [[4, 8, 8]]}
STATIC = {
    "ppo": ("go1_flat", "ppo", PPO),
    "ppo adaptive": ("pendulum", "ppo", PPO | {"desired_kl": 0.01, "max_grad_norm": 1}),
    "ppo pixels": ("cartpole_pixels", "ppo", PPO | IMAGES),
    "sac": ("go1_flat", "sac", REPLAY),
    "dqn pixels": ("cartpole_pixels", "dqn", REPLAY | IMAGES),
}


class Recorder(TorchDispatchMode):
    """Each operation with all that a graph would freeze: shapes, offsets and Python numbers."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        def frozen(x):
            return (x.shape, x.storage_offset(), x.device) if isinstance(x, torch.Tensor) else x

        if func.namespace == "aten":
            self.calls.append(f"{func}{tree_map(frozen, (args, kwargs))}")
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", STATIC)
def test_an_iteration_reads_nothing_back_and_is_the_same_every_time(name):
    """A `meta` tensor has no values, so reading one raises."""
    task, algo, keys = STATIC[name]
    env = gpusim.make(task, 8, device="meta")
    learner = Learner(algo_config(algo, hidden_dims=[8], **keys), env, 0, ALONE)
    assert learner.algorithm.capturable
    recordings = []
    for _ in range(5):  # the replay buffers wrap round
        with Recorder() as recorder:
            learner.iterate()
        recordings.append(recorder.calls)
    assert learner.gradient_steps
    for first, *later in zip(*recordings[2:], strict=True):
        assert later == [first] * len(later)


@pytest.mark.gpu
@pytest.mark.parametrize("name", STATIC)
def test_graphs_are_captured_and_go_on_learning(name, caplog):
    task, algo, keys = STATIC[name]
    learner = Learner(algo_config(algo, **keys), gpusim.make(task, 8, device="cuda"), 0, ALONE)
    logs = []
    for _ in range(12):
        learner.iterate()
        logs.append(learner.read_log())
    assert "graph" not in caplog.text and logs[-1] != logs[-2]
    assert not learner.replay or learner.replay.steps_added() == 12


def test_tf32_is_on_for_the_networks_alone():
    matmul, seen = torch.backends.cuda.matmul, {"env": set(), "policy": set()}
    env = gpusim.make("pendulum", 8, device="cpu", threads=1)
    learner, step = (
        Learner(algo_config("ppo", precision="tf32", fuse=False), env, 0, ALONE),
        env.step,
    )
    env.step = lambda actions: seen["env"].add(matmul.fp32_precision) or step(actions)
    learner.algorithm.policy.mlp.register_forward_hook(
        lambda *_: seen["policy"].add(matmul.fp32_precision)
    )
    before = matmul.fp32_precision
    learner.iterate()
    assert seen == {"env": {before}, "policy": {"tf32"}} and before != "tf32"
    with tensor_cores("float32"):
        assert matmul.fp32_precision == before


def test_pytorch_can_be_asked_for_its_precision_inside_tf32():
    with tensor_cores("tf32"):
        assert torch.get_float32_matmul_precision() == "high"
    assert torch.get_float32_matmul_precision() == "highest"


def test_training_leaves_pytorchs_settings_as_they_were(tmp_path, monkeypatch):
    def settings():
        checks, random = torch.distributions.Distribution._validate_args, torch.get_rng_state()
        precision = torch.backends.cuda.matmul.fp32_precision
        return torch.get_num_threads(), checks, precision, random.tolist()

    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", True)
    before = settings()
    train(tmp_path / "run", "task=pendulum", f"threads={before[0] + 1}", "algo.precision=tf32")
    assert settings() == before


def test_a_failed_capture_of_sacs_update_falls_back_with_a_notice(monkeypatch, caplog):
    from rsl_rl.algorithms import sac

    def capture(*_):
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(sac, "CudaGraphCallable", capture)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda _: None)
    env = gpusim.make("pendulum", 16, device="cpu", threads=1)
    learner = Learner(algo_config("sac", fuse=False, **REPLAY | {"replay_size": 64}), env, 0, ALONE)
    learner.algorithm.sac.use_cuda_graph = True
    for _ in range(2):
        learner.iterate()
    assert caplog.text.count("runs eagerly") == 1 and learner.gradient_steps == 4


@pytest.mark.parametrize("asked", [[], ["device=cpu"]])
def test_a_run_from_a_gpu_resumes_on_a_cpu_with_a_notice(tmp_path, monkeypatch, caplog, asked):
    with monkeypatch.context() as patch:
        patch.setattr(learner_module, "_hardware", lambda _: "NVIDIA H100")
        run = train(tmp_path / "moved", "task=pendulum", "algo.precision=tf32")
    path = run.folder / "config.yaml"
    path.write_text(path.read_text().replace("device: cpu", "device: cuda:99"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert main(["train", f"resume={run.folder}", f"total_steps={3 * ITERATION}", *asked]) == 0
    assert "from NVIDIA H100 to CPU" in caplog.text and run.config().device == "cpu"
    assert same_weights(run, train(tmp_path / "whole", "task=pendulum", iterations=3))


@pytest.mark.parametrize(
    ("keys", "advised"),
    [
        (["algo.hidden_dims=[300000,300000]"], "algo.hidden_dims"),
        (["algo.rnn=lstm", "algo.rnn_size=1e6"], "algo.rnn_size"),
        (
            ["algo=sac", "algo.warmup_steps=0", "algo.replay_size=1e3", "algo.batch_size=1e11"],
            "algo.batch_size",
        ),
        (["algo.steps_per_env=1e9"], "algo.steps_per_env"),
        (["num_envs=1e10"], "num_envs"),
    ],
)
def test_a_size_that_cant_fit_is_refused_with_one_that_does(
    tmp_path, capsys, monkeypatch, keys, advised
):
    monkeypatch.setattr("gpusim.backends.devices.free_memory", lambda _: 4_000_000)
    keys = ["task=pendulum", *keys]
    message = refused(capsys, "train", *TINY, *keys, f"out={tmp_path / 'run'}")
    [advice] = re.findall(rf"{advised}=(?:\[.*?\]|\d+)", message)
    assert "GB is free" in message and not (tmp_path / "run").exists()
    assert train(tmp_path / "run", *keys, advice, "total_steps=1").load()["env_steps"]


def test_the_estimate_counts_the_critics_observations_and_the_history():
    sizes = memory.Sizes(48, 48, 48, (), 12)
    longer = memory.Sizes(48, 48_000_000, 48_000_048, (), 12, history=1_000_000)
    algo = algo_config("ppo")
    memory.require_training_room(algo, 64, sizes, torch.device("cpu"))
    with pytest.raises(gpusim.GpusimError, match=r"task\.history\.GROUP=\d+"):
        memory.require_training_room(algo, 64, longer, torch.device("cpu"))


def test_running_out_of_memory_later_is_a_short_error(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(Learner, "update", lambda _: torch.empty(10**15))
    assert "run out of memory" in refused(
        capsys, "train", *TINY, "task=pendulum", f"out={tmp_path}"
    )
