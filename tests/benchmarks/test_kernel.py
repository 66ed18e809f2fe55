"""What `bench=kernel` counts and reports. No test here depends on a speed."""

import json

import pytest
import torch
from codegen.compiled import ROWS, run
from small_runs import refused

from gpusim import codegen
from gpusim.benchmarks.tally import add_tally
from gpusim.cli import main
from gpusim.codegen import Cell, break_unless, loop, when

QUICK = ["bench", "bench=kernel", "seconds=0.02", "repeats=2", "samples=1", "threads=1"]


def test_a_tally_follows_loops_and_branches_and_skips_dead_code():
    with codegen.trace() as program:
        x = Cell(ROWS.load(0))
        for _ in loop(10):
            if break_unless(x.value < 5.0):  # an instruction
                break
            x.value / 7.0 + 1.0
            x.value = x.value * 2.0 + 1.0  # two operations in an instruction
        for _ in when(x.value > 6.0):  # an instruction
            x.value = codegen.sqrt(x.value)
        ROWS.store(0, x.value)
    add_tally(program)
    tally = torch.zeros(2, 32)
    results = run(program, torch.tensor([[0.0, 2.0, 9.0]]), lanes=1, tally=tally)
    assert results[0].tolist() == pytest.approx([7**0.5, 5.0, 3.0])
    assert tally[:, :3].tolist() == [[3 * 2 + 1, 2, 1], [4 + 3 + 2, 2 + 1 + 1, 1 + 2]]


def test_the_report_hangs_together(tmp_path, capsys):
    assert main([*QUICK, "task=ant", "num_envs=64", f"out={tmp_path}"]) == 0
    [row] = json.loads((tmp_path / "results.json").read_text())["rows"]
    # RK4 runs most of the source four times, and a block needs more than its average env.
    assert 2 * row["operations_in_source"] < row["operations_needed"] < row["operations"]
    assert 1 < row["operations_per_instruction"] < 2
    assert row["gflops"] == pytest.approx(row["operations"] * row["physics_steps_per_s"] / 1e9)
    assert row["share_of_peak"] > 0 and "of peak" in capsys.readouterr().out


@pytest.mark.parametrize(
    "override, message", [("device=cuda", "measures a CPU"), ("task=cartpole", "no MuJoCo physics")]
)
def test_what_has_no_cpu_kernel_is_refused(override, message, tmp_path, capsys):
    assert message in refused(capsys, *QUICK, override, f"out={tmp_path}")
