"""Value targets, against closed forms."""

import pytest
import torch
from rsl_rl.storage import RolloutStorage
from small_runs import train

import gpusim
from gpusim.learn.policy import batch, network
from gpusim.learn.ppo import PPO


class FirstColumn(torch.nn.Module):
    """A critic whose value is the observation's first number."""

    is_recurrent = False

    def forward(self, obs):
        return obs["policy"][:, :1]

    def get_hidden_state(self):
        return None

    def reset(self, dones=None, hidden_state=None):
        pass


def test_a_time_out_bootstraps_from_the_final_observation(tmp_path):
    env = gpusim.make("go1_flat", 3, backend="mujoco")
    actor = network(train(tmp_path, iterations=1).config().algo, env, ["policy"], actor=True)

    def valued(value):
        return batch({"policy": torch.full((3, 48), value)})

    ppo = PPO(actor, FirstColumn(), RolloutStorage("rl", 3, 1, valued(0.0), [12]), gamma=0.9)
    before, final, after_reset = valued(1.0), valued(10.0), valued(100.0)
    with torch.no_grad():
        ppo.act(before)
        extras = {"final_obs": final, "time_outs": torch.tensor([False, True, False])}
        ppo.process_env_step(
            after_reset, torch.full((3,), 2.0), torch.tensor([False, True, True]), extras
        )
        ppo.compute_returns(after_reset)
    going_on, timed_out, terminated = ppo.storage.returns.flatten().tolist()
    assert (going_on, timed_out, terminated) == pytest.approx((2 + 0.9 * 100, 2 + 0.9 * 10, 2))
