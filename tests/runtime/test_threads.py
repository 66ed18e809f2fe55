"""Jobs on several threads."""

import multiprocessing

import pytest
import torch

from gpusim.runtime import threads


@pytest.mark.parametrize("openmp", [True, False])
def test_each_job_runs_once_and_errors_are_passed_on(openmp, monkeypatch):
    if not openmp:
        monkeypatch.setattr(threads, "_openmp_parallel", lambda: None)
    done = []
    threads.run_together([lambda k=k: done.append(k) for k in range(50)], threads=3)
    assert sorted(done) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        threads.run_together([lambda: 1 / 0], threads=3)


def _threaded_work():
    done = []
    threads.run_together([lambda: done.append(torch.ones(10**6).sum())] * 4, threads=2)
    assert sum(done) + torch.ones(10**6).sum() == 5e6


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_after_threaded_work_can_work():
    _threaded_work()
    child = multiprocessing.get_context("fork").Process(target=_threaded_work, daemon=True)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
