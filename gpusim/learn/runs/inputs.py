"""A run's own copies of the files that it was made from, and hashes of the user's terms.

`config.yaml` names the originals. `inputs/inputs.yaml` has the keys that point to the copies.
"""

import dataclasses
import hashlib
import shutil
from pathlib import Path
from typing import Any

from gpusim.compat.robot import upgrade_robot
from gpusim.config import Spec, build, merged, to_plain, to_yaml
from gpusim.config.imports import module_places, named_modules
from gpusim.config.paths import input_paths
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import notice
from gpusim.files import require_version, write_bytes, writing
from gpusim.robots.freeze import freeze
from gpusim.robots.objects import freeze_object
from gpusim.tasks import copy_task_files
from gpusim.text_files import read_yaml

INPUTS_VERSION = 1
Values = dict[str, Any]


class Copies(Spec):
    """Changes to a run's settings, by which they name its own copies."""

    task: Values
    algo: Values


class InputsIndex(Spec):
    version: int
    copies: Copies
    terms: dict[str, str | None]  # a hash of each of the user's modules


@dataclasses.dataclass(frozen=True)
class Inputs:
    folder: Path

    def exist(self) -> bool:
        return self._index.exists()

    def has_copies(self) -> bool:
        """A served run has none, and neither has one that only names its files."""
        return self.exist() and bool(self._read()["copies"]["task"])

    def write(self, env: VectorEnv, config: Values, algo: Values) -> None:
        """`algo` has keys that point to copies which are here already."""
        copies = {"task": self._copy_scene(env) if isinstance(env, Env) else {}, "algo": algo}
        if isinstance(env, Env):
            copies = merged(self._copy_the_rest(config, copies), copies)
        terms = {module: _hash(module) for module in sorted(set(named_modules(config)))}
        index = {"version": INPUTS_VERSION, "copies": copies, "terms": terms}
        write_bytes(self._index, to_yaml(index).encode())

    def applied(self, config: Values, own_robot: bool = True) -> Values:
        """A run's config, with its copies in place of the originals."""
        if not self.exist():
            return config
        copies = self._read()["copies"]
        for (*_, name), table in input_paths(copies):
            table[name] = str(self.folder.absolute() / table[name])
        if robot := copies["task"].pop("robot", None):  # its tables replace the config's
            config = config | {
                "task": config["task"] | ({"robot": upgrade_robot(robot)} if own_robot else {})
            }
        return merged(config, copies)

    def report_changed_terms(self, task: Values) -> None:
        """Of those that `task` uses. One that can't be found is reported when it is imported."""
        stored = self._read()["terms"] if self.exist() else {}
        for module in sorted(stored.keys() & set(named_modules(task))):
            if _hash(module) not in (stored[module], None):
                notice(
                    f"{module_places(module)[-1]} has changed since {self.folder.parent} was"
                    " started, so its terms may now mean something else."
                )

    @property
    def _index(self) -> Path:
        return self.folder / "inputs.yaml"

    def _read(self) -> Values:
        index = read_yaml(self._index)
        require_version(self._index, index.get("version"), INPUTS_VERSION)
        return to_plain(build(InputsIndex, index, self._index.name))

    def _copy_scene(self, env: Env) -> Values:
        """What is stored as it was read, since its own file names others."""
        task, copies = env.config, dict[str, Any]()
        if task.robot.source:
            copies["robot"] = to_plain(freeze(env.robot, self.folder))
        for name, given in task.objects.items():
            if given and given.source:
                source = freeze_object(name, given, self.folder)
                copies.setdefault("objects", {})[name] = {"source": source}
        return copies | copy_task_files(env, self.folder)

    def _copy_the_rest(self, config: Values, done: Values) -> Values:
        """Every other file that the config names, as it is."""
        copies: Values = {}
        have = {key for key, _ in input_paths(done)}
        for k, (key, table) in enumerate(input_paths(config)):
            source = Path(table[key[-1]]).expanduser()
            if key in have or not source.exists():
                continue
            target = self.folder / f"{k}_{source.name}"
            if source.is_dir():
                with writing(target):
                    shutil.copytree(source, target, dirs_exist_ok=True)
            else:
                write_bytes(target, source.read_bytes())
            patch: Any = target.name
            for part in reversed(key):
                patch = {part: patch}
            copies = merged(copies, patch)
        return copies


def _hash(module: str) -> str | None:
    """Whichever line ends a checkout has given it."""
    places = module_places(module) if module != "__main__" else []
    if not places or not places[-1].is_file():
        return None
    return hashlib.sha256(b"\n".join(places[-1].read_bytes().splitlines())).hexdigest()
