"""A run's own copies of the files that it was made from, and hashes of the user's terms.

`config.yaml` names the originals. `inputs/inputs.yaml` has the keys that point to the copies.
"""

import dataclasses
import hashlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpusim.config import merged, to_plain, to_yaml
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import notice
from gpusim.files import require_version, write_bytes
from gpusim.robots.freeze import freeze, freeze_object
from gpusim.tasks import copy_task_files
from gpusim.text_files import read_yaml

INPUTS_VERSION = 1
_PATHS = ("source", "file", "teacher", "weights", "motion")  # the keys that name a copy


@dataclasses.dataclass(frozen=True)
class Inputs:
    folder: Path

    def exist(self) -> bool:
        return self._index.exists()

    def write(self, env: VectorEnv, task: dict[str, Any], algo: dict[str, Any]) -> None:
        """`algo` has keys that point to copies which are here already."""
        copies = self._copy_scene(env) if isinstance(env, Env) else {}
        terms = {module: _hash(module) for module in sorted(set(_modules(task)))}
        index = {
            "version": INPUTS_VERSION,
            "copies": {"task": copies, "algo": algo},
            "terms": terms,
        }
        write_bytes(self._index, to_yaml(index).encode())

    def applied(self, config: dict[str, Any], own_robot: bool = True) -> dict[str, Any]:
        """A run's config, with its copies in place of the originals."""
        if not self.exist():
            return config
        copies = self._anchored(self._read()["copies"])
        if robot := copies["task"].pop("robot", None):  # its tables replace the config's
            config = config | {"task": config["task"] | ({"robot": robot} if own_robot else {})}
        return merged(config, copies)

    def report_changed_terms(self, task: dict[str, Any]) -> None:
        """Of those that `task` uses. One that can't be found is reported when it is imported."""
        stored = self._read()["terms"] if self.exist() else {}
        for module in sorted(stored.keys() & set(_modules(task))):
            if _hash(module) not in (stored[module], None):
                notice(
                    f"{_source(module)} has changed since {self.folder.parent} was started, so its"
                    " terms may now mean something else."
                )

    @property
    def _index(self) -> Path:
        return self.folder / "inputs.yaml"

    def _read(self) -> dict[str, Any]:
        index = read_yaml(self._index)
        require_version(self._index, index.get("version"), INPUTS_VERSION)
        return index

    def _anchored(self, values: dict[str, Any]) -> dict[str, Any]:
        def anchored(key: str, value: Any) -> Any:
            if isinstance(value, dict):
                return self._anchored(value)
            return str(self.folder.resolve() / value) if key in _PATHS and value else value

        return {key: anchored(key, value) for key, value in values.items()}

    def _copy_scene(self, env: Env) -> dict[str, Any]:
        task, copies = env.config, dict[str, Any]()
        if task.robot.source:
            copies["robot"] = to_plain(freeze(env.robot, self.folder))
        for name, given in task.objects.items():
            if given:
                source = freeze_object(given.source, self.folder, name)
                copies.setdefault("objects", {})[name] = {"source": source}
        for i, (name, term) in enumerate(env.terms.actuators.items()):
            if term.built_in and (weights := term.params.get("weights")):
                file = f"actuator_{i}.npz"
                copies.setdefault("actuators", {})[name] = {"weights": file}
                write_bytes(self.folder / file, Path(weights).expanduser().read_bytes())
        if task.terrain and task.terrain.file:  # generated terrain follows from its seed
            path = Path(task.terrain.file).expanduser()
            copies["terrain"] = {"file": f"terrain{path.suffix}"}
            write_bytes(self.folder / copies["terrain"]["file"], path.read_bytes())
        return copies | copy_task_files(env, self.folder)


def _modules(values: Any) -> Iterator[str]:
    """Those of the user's that a task names."""
    if isinstance(values, dict):
        for key in ("func", "module"):
            if module := str(values.get(key, "")).replace(":", ".").rpartition(".")[0]:
                yield module
        for value in values.values():
            yield from _modules(value)


def _source(module: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin) if spec and spec.origin and Path(spec.origin).is_file() else None


def _hash(module: str) -> str | None:
    """Whichever line ends a checkout has given it."""
    if (path := _source(module)) is None:
        return None
    return hashlib.sha256(b"\n".join(path.read_bytes().splitlines())).hexdigest()
