import pytest

import gpusim


@pytest.fixture
def learn(tmp_path, pytestconfig):
    """Trains with a task's defaults, but for fewer steps."""

    def train(task, steps, *overrides, **keys):
        keys = {"device": "cpu", "threads": 1, "seed": pytestconfig.getoption("seed")} | keys
        keys |= {"total_steps": steps} if steps else {}
        run = gpusim.train(task, out=tmp_path / "run", overrides=overrides, **keys)
        print(run.summary.get("eval"))  # for `-rP`, which shows how wide the margins are
        return run

    return train
