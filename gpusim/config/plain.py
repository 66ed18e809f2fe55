"""Settings as plain values: dicts, lists and scalars."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import yaml
from pydantic import BaseModel


def merged(base: Any, *patches: Any) -> Any:
    """Each patch over what came before, as Hydra merges: dicts key by key, all else replaced."""
    for patch in patches:
        if isinstance(base, dict) and isinstance(patch, dict):
            patch = base | {key: merged(base.get(key), value) for key, value in patch.items()}
        base = patch
    return base


def value_at(values: Any, key: str) -> Any:
    """The value of a dotted key, such as "task.rewards.tilt"."""
    for part in key.split("."):
        if not isinstance(values, Mapping) or part not in values:
            return None
        values = values[part]
    return values


def to_plain(config: Any) -> Any:
    """The inverse of `build`."""
    if isinstance(config, BaseModel):
        config = config.model_dump(warnings=False)
    elif dataclasses.is_dataclass(config):
        config = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    if isinstance(config, Mapping):
        return {name: to_plain(value) for name, value in config.items()}
    return [to_plain(value) for value in config] if isinstance(config, list | tuple) else config


def to_yaml(config: Any) -> str:
    return yaml.safe_dump(
        to_plain(config), sort_keys=False, allow_unicode=True, default_flow_style=None
    )
