"""The table and the plot of a sweep."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from small_runs import refused

from gpusim.cli import main
from gpusim.files import write_json
from gpusim.learn.runs.progress import mean_and_range
from gpusim.sweep.record import Record

ODD_NAMES = ["=SUM(A1)", "<script>alert(1)</script>", r"$\nosuch$ é"]


def add_run(number, settings, summary=None, status="done", error=None):
    folder = Path("sweep", str(number))
    Record("id", settings, status=status, error=error).write(folder)
    if summary:
        write_json(folder / "summary.json", {"version": 1, **summary})
    return folder


def gathered(*keys):
    assert main(["gather", "sweep=sweep", "out=table", *keys]) == 0
    return json.loads(Path("table/results.json").read_text())["rows"]


def test_the_table_has_the_keys_that_vary_and_the_runs_in_order(capsys):
    for number in range(12):
        settings = {"task": "go1_flat", "algo.hidden_dims": [8] * (1 + number // 6), "seed": number}
        add_run(number, settings, {"wall_s": 1.5, "eval": {"return": -number, "backend": "fused"}})
    rows = gathered()
    assert [row["eval.return"] for row in rows] == [-number for number in range(12)]
    assert rows[11] == {
        **{"job": 11, "algo.hidden_dims": "[8, 8]", "seed": 11, "status": "done", "starts": 1},
        **{"wall_s": 1.5, "eval.return": -11, "error": None},
    }
    assert capsys.readouterr().out.splitlines()[12].split()[-3:] == ["11", "done", "-11"]
    assert len(Image.open("table/sweep.png").getcolors(1 << 16)) > 50


def test_runs_without_a_result_are_shown_as_such(capsys):
    add_run(0, {"seed": 0}, {"wall_s": 1.0})
    add_run(1, {"seed": 1}, {"wall_s": 2.0}, "failed", "out of memory")
    add_run(2, {"seed": 2}, None, "unfinished")
    (add_run(3, {"seed": 3}) / "summary.json").write_text("{")
    write_json(add_run(4, {"seed": 4}) / "job.json", {"version": 2})
    rows = gathered()
    assert [row["status"] for row in rows] == ["done", "failed", "unfinished", "failed", "failed"]
    assert [row["wall_s"] for row in rows] == [1, None, None, None, None]
    assert "damaged" in rows[3]["error"] and "Upgrade" in rows[4]["error"]
    assert "failed: out of memory" in capsys.readouterr().out


def test_a_band_spans_the_runs_that_have_come_that_far():
    logs = [{0: 0, 4: 4}, {2: 6, 6: 2}, {}]
    runs = [[{"env_steps": k, "return": x} for k, x in log.items()] for log in logs]
    expected = [[0, 2, 4, 6], [0, 4, 4, 2], [0, 2, 4, 2], [0, 6, 4, 2]]
    np.testing.assert_array_equal(mean_and_range(runs, "return"), expected)
    assert mean_and_range(runs, "another").shape == (4, 0)


def test_a_sweep_that_failed_altogether():
    add_run(0, {"seed": 0}, None, "failed", "no GPU")
    assert gathered() == [{"job": 0, "status": "failed", "starts": 1, "error": "no GPU"}]


def test_names_stay_text():
    for number, name in enumerate(ODD_NAMES):
        add_run(number, {"robot": name}, {"@metric<b>$^$": 1.0}, error=name)
    assert [row["robot"] for row in gathered()] == ODD_NAMES
    lines = Path("table/results.csv").read_text(encoding="utf-8").splitlines()
    first = next(csv.DictReader(lines))
    assert first["robot"] == first["error"] == "'=SUM(A1)" and "'@metric<b>$^$" in first
    page = Path("table/results.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>" not in page


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ("", "sweep must be set"),
        ("sweep=nowhere", "holds no runs"),
        ("sweep=sweep metric=eval.retrun", "Did you mean eval.return"),
    ],
)
def test_bad_keys(keys, hint, capsys):
    add_run(0, {}, {"eval": {"return": 1.0}})
    assert hint in refused(capsys, "gather", *keys.split())
