"""Training on the envs of `gpusim serve`: the server decides the task and how it is simulated."""

from typing import Any

from gpusim.config import build
from gpusim.config.run import RunSpec
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.learn.ranks import Ranks

_THE_SERVERS = ("task", "robot", "num_envs", "backend")


def with_served_task(values: dict[str, Any], typed: list[str]) -> dict[str, Any]:
    """`typed` are the keys of `values` that the user gave. They must agree with the server."""
    if values["address"] is None:
        return values
    from gpusim.service.client import status

    address = build(str, values["address"], "address")
    spec = status(address.replace("{rank}", "0"), ca=build(str | None, values["ca"], "ca"))["spec"]
    served = {"task": spec["task"], "num_envs": spec["num_envs"], "backend": spec["backend"]}
    agreed = {key for key in ("num_envs", "backend") if values[key] in (served[key], "auto")}
    agreed |= {"task"} if values["task"]["name"] == spec["task"]["name"] else set()
    for key in typed:
        if key.partition(".")[0] in _THE_SERVERS and key not in agreed:
            raise GpusimError(
                f"the server at {address} decides {key}: it has {spec['num_envs']:,} envs of"
                f" {spec['task']['name']} on {spec['backend']}. Give {key}= to gpusim serve."
            )
    return values | served


def served_env(config: RunSpec, address: str, ranks: Ranks) -> VectorEnv:
    from gpusim.service.client import connect

    if ranks.size > 1 and "{rank}" not in address:
        raise GpusimError("each rank needs a server of its own. Put {rank} in the address.")
    env = connect(address.replace("{rank}", str(ranks.rank)), ca=config.ca, device=config.device)
    if (env.config.name, env.num_envs) != (config.task.name, config.num_envs):
        env.close()
        raise GpusimError(
            f"the server has {env.num_envs:,} envs of {env.config.name}, and this run needs"
            f" {config.num_envs:,} of {config.task.name}. Start it with those."
        )
    env.reset(ranks.seed(config.seed))
    return env
