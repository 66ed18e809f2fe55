"""Filling in the keys of a training that the user didn't set."""

from typing import Any

from gpusim.backends.devices import resolve_device
from gpusim.config import build, merged
from gpusim.config.run import RunSpec
from gpusim.errors import GpusimError, unknown
from gpusim.tasks.specs import run_spec

_OF_THE_RUN = ("num_envs", "total_steps")  # tuned with the algorithm, but not keys of it
_MAY_BE_NULL = ["rnn", "desired_kl", "codec_level", "action_limit", "max_grad_norm"]
_MAY_BE_NULL += ["actor", "critic"]


def train_config(values: dict[str, Any], inherited: dict[str, Any] | None = None) -> RunSpec:
    """A key that isn't set is `inherited`, or from the task's `tuned` table, or `algo.preset`."""
    backend = build(str, values["backend"], "backend")
    device = resolve_device(build(str, values["device"], "device"), backend)
    algo = build(dict[str, Any], values["algo"], "algo")
    chosen = build(dict[str, Any], algo.pop("preset", {}), "algo.preset")
    task = build(dict[str, Any], values["task"], "task")
    tables = build(dict[str, dict[str, dict[str, Any]]], task.get("tuned", {}), "task.tuned")
    by_device = tables.get(str(algo.get("name")), {})
    for kind in by_device.keys() - {"all", "cpu", "cuda"}:
        raise unknown(f"key of task.tuned.{algo['name']}", kind, ["all", "cpu", "cuda"])
    for kind in ("all", "cpu" if device.type == "cpu" else "cuda"):
        for name in by_device.get(kind, {}).keys() - {*chosen, *algo, *_OF_THE_RUN}:
            raise unknown(f"key of task.tuned.{algo['name']}.{kind}", name, chosen)
        chosen = merged(chosen, by_device.get(kind, {}))
    for name in algo.keys() & set(_OF_THE_RUN):
        raise GpusimError(f"write {name}=, not algo.{name}=.")
    given = {k: v for k, v in algo.items() if v is not None or k in _MAY_BE_NULL}
    chosen = merged(chosen, {k: v for k, v in (inherited or {}).items() if k in chosen}, given)
    sizes = {name: chosen.pop(name, None) for name in _OF_THE_RUN}
    sizes |= {name: values[name] for name in _OF_THE_RUN if values.get(name) is not None}
    return run_spec(values | sizes | {"algo": algo | chosen})
