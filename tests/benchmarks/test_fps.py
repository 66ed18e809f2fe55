"""What the benchmarks report, and how it hangs together. No test here depends on a speed."""

import csv
import json
import multiprocessing

import pytest
import torch
from small_runs import SMALL_TERRAIN, refused, train

import gpusim
from gpusim import GpusimError
from gpusim.benchmarks import report, timer
from gpusim.benchmarks.fps import output
from gpusim.benchmarks.fps.cameras import Look
from gpusim.benchmarks.fps.point import Timing, measure
from gpusim.benchmarks.fps.policy import replayed
from gpusim.cli import main
from gpusim.compose.configs import Configs

QUICK = ["seconds=0.05", "repeats=3", "warmup_steps=1", "device=cpu"]


def briefly(mode):
    counts = {"repeats": 1, "warmup_steps": 1, "threads": torch.get_num_threads()}
    return Timing(mode=mode, seconds=0.01, device="cpu", seed=0, **counts)


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_a_sweep_reports_consistent_rows(tmp_path, capsys):
    sweep = ["backend=[fused,mujoco]", "substeps=[2,4]", "num_envs=16", "mode=[physics,env,direct]"]
    assert main(["bench", "bench=fps", *QUICK, *sweep, "render=off", f"out={tmp_path}"]) == 0
    found = results(tmp_path)
    assert found["machine"]["cores"] >= 1 and "mujoco" in found["machine"]["versions"]
    assert (
        len({(r["backend"], r["substeps"], r["mode"]) for r in found["rows"]})
        == len(found["rows"])
        == 10
    )
    for row in found["rows"]:
        dt = row["substeps"] * 0.005
        assert row["render"] == "none" and row["fps_q25"] <= row["fps"] <= row["fps_q75"]
        assert row["physics_steps_per_s"] == pytest.approx(row["fps"] * row["substeps"])
        assert row["real_time_factor"] == pytest.approx(row["fps"] / 16 * dt)
        assert row["aggregate_real_time_factor"] == pytest.approx(row["fps"] * dt)
        assert row["noisy"] == (row["fps_q75"] - row["fps_q25"] > 0.1 * row["fps"])
        assert row["peak_memory_mb"] > 50 and row["compile_s"] > 0
    with (tmp_path / "results.csv").open() as file:
        assert [float(row["fps"]) for row in csv.DictReader(file)] == [
            r["fps"] for r in found["rows"]
        ]
    assert (tmp_path / "fps.png").stat().st_size > 10_000 and "FPS" in capsys.readouterr().out


def test_a_failed_point_is_recorded_and_the_others_are_kept(tmp_path, capsys):
    sweep = [
        "backend=mujoco",
        "num_envs=[1e10,4]",
        "timestep=0.002",
        "iterations=3",
        "task.substeps=3",
    ]
    assert "1 of 2 points failed" in refused(capsys, "bench", *QUICK, *sweep, f"out={tmp_path}")
    failed, row, _ = results(tmp_path)["rows"]
    assert "GB is free" in failed["error"]
    assert (row["timestep"], row["iterations"], row["substeps"]) == (0.002, 3, 3)


def sweep(folder, *overrides):
    assert main(["bench", *QUICK, "num_envs=8", *overrides, f"out={folder}"]) == 0
    return results(folder)["rows"]


def test_rendering_off_and_on(tmp_path):
    rows = sweep(tmp_path, "render=[off,none,on]", "resolution=24x16", "mode=[env,render]")
    assert [(row["render"], row["resolution"], row["timed"]) for row in rows] == [
        ("none", None, "env"),
        ("rgb", "24x16", "env+render"),
        ("rgb", "24x16", "render"),
    ]
    assert rows[0]["render_share"] == 0 and all(0 < row["render_share"] < 1 for row in rows[1:])
    assert (tmp_path / "frames.png").stat().st_size > 5_000


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    keys = ["task=go1_flat", "backend=mujoco", "algo.rnn=gru", "task.episode_seconds=0.1"]
    return train(tmp_path_factory.mktemp("fps") / "run", *keys, iterations=1).folder


def test_a_run_adds_its_policys_actions(run, tmp_path, capsys):
    rows = sweep(tmp_path, f"run={run}", "backend=mujoco", "render=rgb", "resolution=24x16")
    assert [(row["mode"], row["timed"], row["actions"]) for row in rows] == [
        ("physics", "physics+render", "random"),
        ("env", "env+render", "random"),
        ("env", "env+render", "policy"),
    ]
    assert all(0 < row["render_share"] < 1 for row in rows)
    quiet, noisy = (row | {"noisy": flag} for row, flag in zip(rows, (False, True), strict=False))
    assert "noisy" not in output.text([quiet])
    marked = ["noisy" in line for line in output.text([quiet, noisy]).splitlines()]
    assert marked == [False, False, True, True]
    assert "Leave task= out" in refused(capsys, "bench", f"run={run}", "task=g1_flat")


def test_the_timed_steps_are_those_of_the_closed_loop(run):
    (env, policy), (reference, its_policy) = (gpusim.load(run, 4, "mujoco", "cpu") for _ in "ab")
    job, obs = replayed(env, policy), reference.observe()
    for calls in (3, 4):  # an episode ends on the way
        timer.seconds(job, env.device, calls)
    for _ in range(7):
        obs, _, terminated, truncated, _ = reference.step(its_policy(obs))
        its_policy.reset(terminated | truncated)
    assert torch.equal(env.sim.qpos, reference.sim.qpos)


def test_the_frames_on_the_sheet_are_those_that_were_timed():
    timing = briefly(["env"])
    task = Configs().task("go1_flat")
    [row] = measure(timing, task, "mujoco", 20, Look("rgbd", (24, 16)))
    rgb, depth = row["frames"].values()
    assert row["render"] == "rgbd" and rgb.shape == (8, 16, 24, 3) and depth.shape == (8, 16, 24)
    assert len({frame.tobytes() for frame in rgb}) == 8
    assert (depth[:, :8].min((1, 2)) < 1.2).all() and (depth[:, 0] > 3).all()


@pytest.mark.parametrize(
    ("task", "render", "expected"),
    [
        ("cartpole", None, [("env", "none")]),
        ("cartpole_pixels", None, [("env", "grey")]),
        ("cartpole_pixels", "none", [("env", "none")]),
        ("go1_depth", None, [("physics", "depth"), ("env", "depth")]),
        ("go1_depth", "none", [("physics", "none"), ("env", "none")]),
        ("ant", "rgb", [("physics", "rgb"), ("env", "rgb")]),
        ("gymnasium", None, [("env", "none")]),
    ],
)
def test_every_kind_of_task_is_timed(task, render, expected):
    if task in ("ant", "gymnasium"):
        pytest.importorskip("gymnasium")
    overrides = {"go1_depth": SMALL_TERRAIN, "gymnasium": ["id=Acrobot-v1"]}.get(task, [])
    timing = briefly(["physics", "env"])
    backend = "mujoco" if task in ("ant", "go1_depth") else "auto"
    rows = measure(timing, Configs().task(task, overrides), backend, 4, Look(render))
    assert [(row["mode"], row["render"]) for row in rows] == expected
    for row in rows:
        dt = row["substeps"] * row["timestep"]
        assert row["real_time_factor"] == pytest.approx(row["fps"] / 4 * dt)


def test_a_served_env_is_a_share_of_the_local_one(tmp_path):
    local, *served = sweep(tmp_path, "task=cartpole_pixels", "mode=[socket,tcp]", "repeats=1")
    assert [row["mode"] for row in served] == ["socket", "tcp"] and local["mode"] == "env"
    for row in served:
        assert row["share_of_local"] == pytest.approx(row["fps"] / local["fps"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["render=rbg"], "Did you mean rgb"),
        (["render=rgb", "resolution=64x"], "resolution must be like 64"),
        (["resolution=32"], "Add render=rgb"),
        (["task=cartpole", "substeps=2"], "cartpole fixes its own substeps"),
    ],
)
def test_bad_rendering_settings_are_refused(overrides, message, tmp_path, capsys):
    assert message in refused(capsys, "bench", *QUICK, *overrides, f"out={tmp_path}")


@pytest.mark.parametrize(
    ("task", "mode", "render", "message"),
    [
        ("gymnasium", "env", "rgb", "no model to draw"),
        ("cartpole", "physics", None, "mode=physics can't run here"),
        ("go1_flat", "render", None, "set render=rgb"),
    ],
)
def test_a_point_that_has_nothing_to_time_says_why(task, mode, render, message):
    timing, keys = briefly([mode]), ["id=Acrobot-v1"] * (task == "gymnasium")
    with pytest.raises(GpusimError, match=message):
        measure(timing, Configs().task(task, keys), "auto", 2, Look(render))


def test_65536_envs_fit_in_3_gb(tmp_path, monkeypatch):
    monkeypatch.setattr(timer.Worker, "context", multiprocessing.get_context("spawn"))
    assert main(["bench", *QUICK, "num_envs=65536", "mode=env", f"out={tmp_path}"]) == 0
    assert results(tmp_path)["rows"][0]["peak_memory_mb"] < 3000


def test_the_timer_takes_interleaved_medians(monkeypatch):
    clock, order = [0.0], []

    def job(name, costs):
        def run():
            order.append(name)
            clock[0] += next(costs)

        return run

    monkeypatch.setattr(timer.time, "perf_counter", lambda: clock[0])
    jobs = {"a": job("a", iter([1, 1, 50, 1])), "b": job("b", iter([2, 2, 100, 2]))}
    rates = timer.rates_in_turns(jobs, torch.device("cpu"), repeats=3, duration=3)
    assert order == ["a", "b"] * 4
    assert (rates["a"].median, rates["b"].median, rates["b"].relative) == (1, 0.5, 0.5)


def test_names_stay_text_in_the_csv(tmp_path):
    report.write_results(tmp_path, {}, [{"task": "=1+1", "fps": -1}])
    assert (tmp_path / "results.csv").read_text().splitlines()[1] == "'=1+1,-1"
