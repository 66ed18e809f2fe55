"""Which keys name files. All that quotes, anchors, copies or confines a path asks here."""

from collections.abc import Iterator
from typing import Any

Key = tuple[str, ...]

# `*` stands for any entry of a table.
_OF_A_SCENE = ("robot.source", "objects.*.source", "terrain.file", "actuators.*.weights", "motion")
_OF_A_TASK = (*_OF_A_SCENE, *(f"evaluation.{key}" for key in _OF_A_SCENE))
_INPUTS = (*(f"task.{key}" for key in _OF_A_TASK), "algo.teacher")
_OF_A_COMMAND = ("out", "run", "resume", "init", "robot", "task_name", "sweep", "page", "log")
_OF_A_SERVER = ("address", "ca", "cert", "key")


def is_path_key(key: str) -> bool:
    """By its last part, as a command may give a task's key under several prefixes."""
    known = (*_INPUTS, *_OF_A_COMMAND, *_OF_A_SERVER)
    return key.rpartition(".")[2] in {name.rpartition(".")[2] for name in known}


def input_paths(values: dict[str, Any]) -> Iterator[tuple[Key, dict[str, Any]]]:
    """For each file that a run's settings name: its key, and the table with the key's last part."""
    for pattern in _INPUTS:
        *parents, name = pattern.split(".")
        tables: dict[Key, Any] = {(): values}
        for part in parents:
            tables = {
                (*prefix, key): entry
                for prefix, table in tables.items()
                for key, entry in table.items()
                if part in ("*", key) and isinstance(entry, dict)
            }
        for prefix, table in tables.items():
            # The parameters of a user's own term are the user's to interpret.
            if isinstance(table.get(name), str) and "." not in str(table.get("func", "")):
                yield (*prefix, name), table
