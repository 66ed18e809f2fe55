"""The results page is made of what its commands wrote, and of nothing else."""

import json
import shlex

import pytest
from small_runs import ITERATION, TINY, refused

from gpusim.benchmarks import report
from gpusim.benchmarks.results.markdown import number
from gpusim.benchmarks.results.outputs import COMMANDS, Plan
from gpusim.cli import main
from gpusim.config import build
from gpusim.files import write_json
from gpusim.text_files import read_yaml

RESULTS = ["bench", "bench=results", "commands=list.yaml", "out=kept"]
SERVED = [{"mode": "env"}, {"mode": "tcp", "share_of_local": 0.684}]


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report.write_results(tmp_path / "kept/served", report.machine(), SERVED)
    return tmp_path / "kept"


def plan(kept, benchmarks=("served",), **sections):
    sections["benchmarks"] = dict.fromkeys(benchmarks, "bench=fps")
    write_json(kept.parent / "list.yaml", sections)


def test_kept_outputs_become_the_tables(kept, caplog):
    walk = {"keys": "task=dog", "seeds": 3, "evals": {"mujoco": "backend=mujoco"}}
    plan(kept, walking={"dog": walk})
    for seed, (error, survival) in enumerate([(0.1, 0.96), (0.13, 1.0)]):
        figures = {"lin_vel_error": error, "yaw_vel_error": 0.2, "survival": survival}
        summary = {
            "env_steps": 2_007_040,
            "wall_s": 30.0 + 20 * seed,
            "eval": figures,
            "walks_well": seed,
        }
        write_json(kept / f"dog/{901 + seed}/summary.json", summary)
    write_json(kept / "dog/mujoco/summary.json", figures | {"lin_vel_error": 0.11})
    assert main([*RESULTS, "measure=false", "page=docs"]) == 0
    page = (kept.parent / "docs/results.md").read_text(encoding="utf-8")
    assert "| `task=dog` | 2 | 2M | 40 | 0.13 (0.11) | 0.20 (0.20) | 96.0% (100.0%) | 1 |" in page
    assert "| tcp |\n|---|\n| 68% |" in page and report.machine()["cpu"] in page
    assert "lacks them: dog/903." in caplog.text


def test_crossings_and_robustness_get_tables_of_their_own(kept):
    plan(kept, walking={"dog": {"keys": "task=dog", "evals": {"hills": "", "ice": ""}}})
    levels = {"stairs_up": [1.0, 0.9, 0.5], "slopes": [0.75]}
    write_json(kept / "dog/hills/summary.json", {"success_by_level": levels})
    points = [{"disturbance": "friction", "value": v, "survival": 2 * v} for v in (0.1, 0.4)]
    write_json(kept / "dog/ice/summary.json", {"robustness": points})
    assert main([*RESULTS, "measure=false"]) == 0
    page = (kept / "results.md").read_text(encoding="utf-8")
    assert "| `dog/hills` | 80 (50) | 75 |" in page
    assert "| `dog/ice` | friction | 0.1, 0.4 | 20, 80 |" in page


def test_the_page_replaces_an_earlier_one_and_no_other_file(kept, capsys):
    plan(kept)
    assert main([*RESULTS, "measure=false"]) == main([*RESULTS, "measure=false"]) == 0
    (kept / "results.md").write_text("mine")
    assert "already holds results.md" in refused(capsys, *RESULTS, "measure=false")
    assert (kept / "results.md").read_text() == "mine"


@pytest.mark.parametrize("jobs", [1, 2])
def test_only_what_is_missing_runs_and_a_failure_leaves_no_output(kept, capsys, jobs):
    keys = shlex.join(["task=cartpole", *TINY, f"total_steps={ITERATION}", "eval_episodes=2"])
    good = {"pole": {"keys": keys, "evals": {"few": "episodes=3"} if jobs > 1 else {}}}
    plan(kept, other_tasks={"bad": {"keys": "task=no_such"}, **good})
    assert "these failed: bad/901." in refused(capsys, *RESULTS, f"jobs={jobs}")
    assert not (kept / "bad/901").exists() and not (kept / "results.md").exists()
    plan(kept, other_tasks=good)
    assert main(RESULTS) == 0 and "gpusim train" not in capsys.readouterr().err
    earned = json.loads((kept / "pole/901/summary.json").read_text())["eval"]["return"]
    assert f"| return {earned:.0f} |" in (kept / "results.md").read_text(encoding="utf-8")


def test_outputs_of_two_machines_are_refused(kept, capsys):
    plan(kept, ["served", "envs"])
    report.write_results(kept / "envs", report.machine() | {"cpu": "Another"}, [])
    assert "envs is from Another" in refused(capsys, *RESULTS)


def test_numbers_keep_three_digits():
    values = (0.09237, 6.104, 95.44, 999.7, 357_499.0, 37_940_000.0)
    assert list(map(number, values)) == ["0.0924", "6.1", "95.4", "1,000", "357,000", "37.9M"]


def test_the_projects_commands_compose(capsys):
    for name, line in build(Plan, read_yaml(COMMANDS)).commands().items():
        if "/" not in name or name.endswith("01"):
            assert main([*line, "--cfg", "job"]) == 0, name
