"""Each family of walking tasks learns. Standing still has an error of 0.77 m/s, or a biped 0.38."""

import pytest

import gpusim
from gpusim.tasks.locomotion.gait_report import gait_faults

pytestmark = pytest.mark.learning


def test_make_train_gives_a_go1_that_walks_well_and_trots_in_c_mujoco(learn):
    run = learn("go1_flat", None)
    summary = run.summary
    assert summary["walks_well"], summary["verdict"]
    assert summary["eval"]["survival"] >= 0.98
    assert summary["top_speed"] > 2.25 and summary["largest_push"] >= 2

    figures = gpusim.evaluate(run, backend="mujoco", episodes=16, threads=1)
    assert figures["lin_vel_error"] < 0.2 and figures["yaw_vel_error"] < 0.25
    assert not [fault for trial in figures["gait"] for fault in gait_faults(trial)]


def test_a_biped_walks(learn):
    figures = learn("g1_flat", 4e6, eval_episodes=64).summary["eval"]
    assert figures["lin_vel_error"] < 0.25 and figures["survival"] > 0.7


def test_the_go1_walks_on_rough_ground(learn):
    figures = learn("go1_rough", 2e6, eval_episodes=64).summary["eval"]
    assert figures["lin_vel_error"] < 0.35 and figures["survival"] > 0.6


def test_sac_walks(learn):
    figures = learn("go1_flat", None, algo="sac", eval_episodes=64).summary["eval"]
    assert figures["lin_vel_error"] < 0.35 and figures["survival"] > 0.7
