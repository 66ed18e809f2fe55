"""Actuator terms, against C MuJoCo stepped by hand with the same laws in PyTorch."""

import copy
import pickle
import runpy

import mujoco
import numpy as np
import pytest
import torch
from manual import DOCS
from small_envs import arm, go1, idle, random_actions, term
from small_runs import train
from torch import nn

import gpusim
from gpusim import GpusimError, codegen
from gpusim.runtime import Kernel, simd_lanes
from gpusim.tracing.scalars import call_on_scalars


class Lstm(nn.Module):
    """legged_gym's shape. The servo's share keeps a robot with random weights on its feet."""

    def __init__(self):
        super().__init__()
        self.lstm, self.linear = nn.LSTM(2, 8, 2, batch_first=True), nn.Linear(8, 1)
        self.in_scale = nn.Buffer(torch.tensor([[[2.0, 0.25]]]))
        self.out_scale = nn.Buffer(torch.tensor([20.0]))

    def forward(self, x, state):
        hidden, state = self.lstm(x[:, None] * self.in_scale, state)
        return self.out_scale * self.linear(hidden) + x[:, None, :1] * 30 - x[
            :, None, 1:
        ] / 2, state


def saved(folder, module):
    np.savez(folder / "net.npz", **module.state_dict())
    return folder / "net.npz"


def errors_from_mujoco(env, torque_law, steps=25):
    """Redo each step with plain motors. `torque_law(targets so far, pos, vel)` is per substep."""
    model, parts = copy.copy(env.sim.model), env.parts
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:], model.actuator_ctrllimited = 1, 0, 0
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-10
    datas, targets, errors = [mujoco.MjData(model) for _ in range(env.num_envs)], [], []
    low, high = np.where(
        env.sim.model.actuator_ctrllimited, env.sim.model.actuator_ctrlrange.T, [[-99], [99]]
    )
    for step in range(steps):
        for data, qpos, qvel in zip(datas, env.sim.qpos, env.sim.qvel, strict=True):
            data.qpos, data.qvel = qpos.numpy(), qvel.numpy()
        assert not any(env.step(random_actions(env, step))[2])
        for _ in range(env.scene.substeps):
            targets.append(env.sim.ctrl.numpy().clip(low, high))
            qpos = torch.tensor(np.array([data.qpos for data in datas]))
            qvel = torch.tensor(np.array([data.qvel for data in datas]))
            with torch.no_grad():
                torques = torque_law(targets, qpos[:, parts.qpos], qvel[:, parts.qvel])
            for data, torque in zip(datas, torques, strict=True):
                data.ctrl = torque.numpy()
                mujoco.mj_step(model, data)
        errors += list(np.abs([data.qvel for data in datas] - env.sim.qvel.numpy()).max(1))
    return np.array(errors)


NO_ENDS = "terminations={body_contact:null,tilted:null,low:null}"


@pytest.mark.parametrize("backend", ["fused", "mujoco"])
def test_a_delayed_lstm_with_a_dc_motor_matches_mujoco(tmp_path, backend):
    torch.manual_seed(1)
    net, state = Lstm(), [None]
    env = go1(
        "actuators.delay={substeps:[0,5]}",
        f"actuators.network={{module:{__name__}.Lstm,weights:{saved(tmp_path, net)}}}",
        "actuators.dc_motor={no_load_speed:{.*:8,.*calf.*:5}}",
        "randomize.motor_strength=[0.8,0.8]",
        NO_ENDS,
        num_envs=8,
        backend=backend,
    )
    assert backend == "mujoco" or all(env.fused.values())
    effort = torch.tensor(env.sim.model.actuator_forcerange[:, 1])
    top_speed, limited = torch.tensor([8.0, 8.0, 5.0] * 4), []

    def law(targets, pos, vel):
        lags = (env.memory.zeros("task.actuators.delay/lot", 1)[:, 0] * 6).long().tolist()
        late = [targets[max(len(targets) - 1 - lag, 0)][i] for i, lag in enumerate(lags)]
        x = torch.stack([torch.tensor(np.array(late)) - pos, vel], 2).flatten(0, 1)
        torque, state[0] = net(x.float(), state[0])
        bounds = [(effort * (side - vel / top_speed)).clamp(-effort, effort) for side in (-1, 1)]
        given = torque.view(pos.shape).double().clamp(*bounds)
        limited.append((given != torque.view(pos.shape)).double().mean())
        return 0.8 * given

    median, p99 = np.percentile(errors_from_mujoco(env, law), [50, 99])
    assert median < 1e-4 and p99 < 1e-2 and 0.005 < np.mean(limited) < 0.9


@pytest.mark.parametrize("backend", ["mjwarp", "mjx"])
def test_the_other_engines_run_them_too(tmp_path, backend):
    pytest.importorskip({"mjwarp": "mujoco_warp", "mjx": "mujoco.mjx"}[backend])
    models = [
        "actuators.delay={seconds:0.01}",
        f"actuators.network={{module:{__name__}.Lstm,joints:[elbow]}}",
        "actuators.dc_motor={no_load_speed:1}",
    ]
    ours, theirs = (arm(tmp_path, *models, backend=name) for name in (backend, "mujoco"))
    for step in range(5):
        ours.step(random_actions(ours, step)), theirs.step(random_actions(ours, step))
    torch.testing.assert_close(ours.state.qvel, theirs.state.qvel, atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", ["mlp", "lstm", "gru"])
def test_weights_alone_make_the_network(tmp_path, kind):
    torch.manual_seed(2)
    layers = [nn.Linear(6, 32), nn.Softsign(), nn.Linear(32, 32), nn.Softsign(), nn.Linear(32, 1)]
    rnn = (nn.GRU if kind == "gru" else nn.LSTM)(2, 8, 2)
    net = nn.ModuleDict({"core": rnn, "head": nn.Linear(8, 1)})
    net = nn.Sequential(*layers) if kind == "mlp" else net
    keys = f"weights:{saved(tmp_path, net)},activation:softsign,input_scale:[-2,0.5],output_scale:9"
    env = arm(tmp_path, f"actuators.network={{{keys}}}")
    past, state = [torch.zeros(12, 2)] * 2, [None]

    def law(targets, pos, vel):
        past.append(
            torch.stack([2 * (pos - torch.tensor(targets[-1])), vel / 2], 2).flatten(0, 1).float()
        )
        if kind == "mlp":
            return 9 * net(torch.stack(past[:-4:-1], 2).flatten(1)).view(pos.shape)
        hidden, state[0] = rnn(past[-1][None], state[0])
        return 9 * net["head"](hidden).view(pos.shape)

    assert errors_from_mujoco(env, law, steps=5).max() < 1e-4


def test_the_example_fits_a_network_that_stands_in_for_the_logged_actuator(tmp_path, monkeypatch):
    example = runpy.run_path(str(DOCS.parent / "examples/fit_actuator.py"))
    log, weights = tmp_path / "log.npz", tmp_path / "lstm.npz"
    monkeypatch.setattr("sys.argv", ["fit", str(log), str(weights), "--iterations=200"])
    with pytest.raises(SystemExit, match="No such file"):
        example["main"]()
    example["simulate"](log, steps=250, robots=4)
    example["main"]()

    keys = ["substeps=1", f"actuators.network.weights={weights}"]
    env = gpusim.make("anymal_c_flat", 1, backend="mujoco", overrides=keys)
    env.reset()
    for _ in range(200):
        assert not env.step(idle(env))[2]
    servo = env.sim.model.actuator_gainprm[:, 0] * (env.sim.ctrl - env.state.joint_pos).numpy()
    assert np.abs(env.state.torque.numpy() - servo).mean() < 0.3 * np.abs(servo).mean()


def test_a_delay_of_one_control_step_is_the_latency():
    late = go1("actuators.delay={seconds:0.02}", "reset=null", num_envs=2)
    slow = go1("randomize.latency=[1,1]", "reset=null", num_envs=2)
    for actions in [idle(late), *(random_actions(late, step) for step in range(4))]:
        late.step(actions), slow.step(actions)
    for name in ("qpos", "peak_contact"):
        torch.testing.assert_close(late.sim.state[name], slow.sim.state[name])


def test_each_episode_draws_a_delay_and_starts_without_a_past(tmp_path):
    env = arm(tmp_path, "actuators.delay={substeps:[1,3]}", "substeps=1", num_envs=40)

    def lags():
        env.reset()
        env.step(idle(env))
        held, waited = env.sim.batch.ctrl.copy(), np.zeros(40)
        np.testing.assert_allclose(held, env.sim.ctrl)
        for _ in range(5):
            env.step(idle(env) + 1)
            waited += (env.sim.batch.ctrl == held).all(1)
        return waited

    first, second = lags(), lags()
    assert set(first) == {1, 2, 3} and (first != second).any()
    env.set("actuators.delay.substeps", [0, 0])
    assert not lags().any()
    with pytest.raises(GpusimError, match="at most the config's 3"):
        env.set("actuators.delay.substeps", [0, 4])


def low_pass(env, joint, seconds: float = 0.05):
    held = joint.memory("held")
    held += (joint.target - held) * joint.dt / seconds
    joint.target = held


def test_a_users_term_keeps_its_memory_through_a_checkpoint(tmp_path):
    env, twin = (arm(tmp_path, term("actuators.lag", low_pass)) for _ in range(2))
    env.step(idle(env) + 1)
    expected = env.sim.ctrl * (1 - 0.9**env.scene.substeps)
    np.testing.assert_allclose(env.sim.batch.ctrl, expected, rtol=1e-5)
    twin.load_state_dict(env.state_dict())
    assert torch.equal(env.step(idle(env))[0]["policy"], twin.step(idle(env))[0]["policy"])


def test_a_run_keeps_its_own_weights(tmp_path):
    weights = saved(tmp_path, nn.Linear(2, 1))
    run = train(tmp_path / "run", "backend=mujoco", f"task.actuators.network.weights={weights}")
    weights.unlink()
    env, _ = gpusim.load(run.folder, num_envs=1, backend="mujoco")
    assert "network" in env.terms.actuators


def test_the_polynomial_activations_are_pytorchs():
    def activations(x):
        functions = torch.tanh, torch.sigmoid, nn.functional.silu, nn.functional.elu
        return [torch.cat([function(x) for function in functions], 1)]

    x, cpu = (
        torch.cat([torch.linspace(-9, 9, 999), torch.tensor([-1e9, 99, np.nan])]),
        torch.device("cpu"),
    )
    with codegen.trace() as program:
        [row] = call_on_scalars(activations, codegen.read_input("x", "real", (1,)))
        codegen.write_output("y", "real", (4,), row)
    kernel = Kernel("activations", codegen.render(program, simd_lanes(cpu)), {}, len(x), cpu)
    [found], [expected] = kernel(x[:, None]), activations(x[:, None])
    torch.testing.assert_close(found, expected, atol=3e-7, rtol=1e-6, equal_nan=True)


class _RunsCode:
    def __reduce__(self):
        return exec, ("raise SystemExit('it ran')",)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "save",
    [
        lambda path: path.write_bytes(pickle.dumps(_RunsCode())),
        lambda path: torch.save({"weight": _RunsCode()}, path),
        lambda path: torch.jit.trace(nn.Linear(2, 1), torch.zeros(2)).save(path),
        lambda path: np.savez(path, weight=np.array([_RunsCode()])),
    ],
    ids=["pickle", "torch.save", "TorchScript", "objects"],
)
def test_no_file_that_can_run_code_is_loaded(tmp_path, save):
    save(tmp_path / "net.npz")
    with pytest.raises(GpusimError, match=r"can run code.*numpy\.savez"):
        arm(tmp_path, f"actuators.network.weights={tmp_path / 'net.npz'}")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("delay={}", "one of `seconds` and `substeps`"),
        ("delay={seconds:20}", "milliseconds"),
        ("delay={seconds:-1}", "at least 0"),
        ("delay={substeps:1,joints:[wrist]}", "wrist"),
        ("dc_motor={no_load_speed:{elbow:3}}", "no value for yaw, shoulder"),
        ("network={}", "`weights`, `module` or both"),
        ("network={weights:nowhere.npz}", "No such file"),
        ("network={module:os.system}", "unknown torch.nn.Module"),
        ("network={weights:NET}", "which `activation`"),
        ("network={weights:NET,activation:relu}", "gives 3 values"),
        ("network={weights:NET,activation:relu,history:2}", "shapes cannot be multiplied"),
        (f"network={{weights:NET,module:{__name__}.Lstm}}", "Missing key"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, message):
    weights = saved(tmp_path, nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 3)))
    with pytest.raises(GpusimError, match=rf"task\.actuators.*{message}"):
        arm(tmp_path, "actuators." + keys.replace("NET", str(weights)))
