"""Composing configs with Hydra, without its global state and without its silent surprises."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import OmegaConf, open_dict

from gpusim import conf
from gpusim.compose.boxing import boxed, boxed_text
from gpusim.compose.overrides import in_task, key_of, listed, plain, plain_errors, quoted, unquoted
from gpusim.config import merged, value_at
from gpusim.config.imports import add_folder, name_of
from gpusim.config.paths import input_paths, is_path_key
from gpusim.errors import GpusimError, notice, unknown
from gpusim.text_files import read_text, read_yaml

if TYPE_CHECKING:
    from gpusim.config.task import TaskSpec

BUILT_IN = Path(conf.__file__).parent
_SUFFIXES = (".yaml", ".yml")
_TERM_TABLES = {"actions", "cameras", "commands", "curriculum", "events", "metrics"}
_TERM_TABLES |= {"observations", "rewards", "terminations"}


def _read(path: Path) -> dict[str, Any]:
    return boxed(read_yaml(path, partial(_warn_of_bare_term, path)))


_read_built_in = cache(_read)


@cache  # Hydra reads a file more than once
def _warn_of_bare_term(path: Path, key: tuple[str, ...], line: int) -> None:
    """`low:` looks like a term with its defaults, but it is null, which removes the term."""
    *table, name = key[1:] if key[0] == "task" and len(key) > 1 else key
    is_term = len(table) == 1 or (len(table) == 2 and table[0] == "observations")
    if is_term and table[0] in _TERM_TABLES and name != "start_level":
        notice(
            f"{path}, line {line}: `{name}:` has no value, so {'.'.join(key)} is removed. Write"
            f" `{name}: {{}}` to use it, or `{name}: null` to remove it without this notice."
        )


class _Files(FileConfigSource):
    """What Hydra finds in a folder, such as through `defaults`, is read like any other file."""

    @staticmethod
    def scheme() -> str:
        return "gpusim"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        read = _read_built_in if path.is_relative_to(BUILT_IN) else _read
        config, header = OmegaConf.create(read(path)), self._get_header_dict(read_text(path))
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)


class Configs:
    """The built-in configs, and the user's from `config_dir`."""

    def __init__(self, config_dir: str | os.PathLike[str] | None = None) -> None:
        self._folders = [BUILT_IN]
        self._files: dict[Path, dict[str, Any]] = {}  # the user's in use; an earlier one wins
        if config_dir is not None:
            folder = Path(config_dir).expanduser().resolve()
            if not folder.is_dir():
                raise GpusimError(f"--config-dir: there is no folder {config_dir}.")
            for path in folder.glob("**/*.yaml") if folder != BUILT_IN.resolve() else ():
                if (BUILT_IN / path.relative_to(folder)).exists():
                    raise GpusimError(
                        f"{path} has the name of a built-in config, and Hydra would ignore it."
                        " Rename it."
                    )
            self._folders.append(folder)
            add_folder(folder)

    def search_path(self) -> ConfigSearchPath:
        path = create_config_search_path(f"{_Files.scheme()}://{BUILT_IN}")
        SourcesRegistry.instance().register(_Files)
        for folder in self._folders[1:]:
            path.prepend(
                "command-line",
                f"{_Files.scheme()}://{folder}",
                SearchPathQuery(provider="schema"),
            )
        return path

    def options(self, group: str) -> dict[str, Path]:
        return {
            p.stem: p for folder in self._folders for p in sorted((folder / group).glob("*.yaml"))
        }

    def choose(self, group: str, option: Any) -> str:
        """The name under which Hydra finds a group's option: a name, a file or a dict."""
        if isinstance(option, Mapping):
            return self._store(group, boxed(_as_in_yaml(option)), Path(group))
        name, options = str(_as_in_yaml(option)), self.options(group)
        if name.startswith("["):
            raise GpusimError(f"{group} takes one value. To run several: --multirun {group}=a,b")
        if name.lower().endswith(_SUFFIXES):
            path = Path(name).expanduser().resolve()
            add_folder(path.parent)
        elif name not in options:
            raise unknown(group, name, options)
        elif (path := options[name]).is_relative_to(BUILT_IN):
            return name
        self._note_file(group, path)
        return self._store(group, _read(path), path)

    def _note_file(self, group: str, path: Path) -> None:
        """With the user's other files that it builds on."""
        if path in self._files or path.is_relative_to(BUILT_IN):
            return
        self._files[path] = {group: (content := _read(path))}
        defaults, options = content.get("defaults"), self.options(group)
        for name in reversed(defaults) if isinstance(defaults, list) else ():
            if str(name) in options:
                self._note_file(group, options[str(name)])

    def _store(self, group: str, content: dict[str, Any], path: Path) -> str:
        if group == "task":
            content.setdefault("name", path.stem)
            if isinstance(content.get("robot"), str):
                content["robot"] = {"source": content["robot"]}
            _anchor_paths(content, path.parent)
            legged = content.get("kind", "legged") == "legged"
            defaults = content.setdefault("defaults", ["velocity"] if legged else [])
            if isinstance(defaults, list) and "_self_" not in defaults:
                defaults.append("_self_")
        stored = "user_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in path.stem)
        with plain_errors():
            ConfigStore.instance().store(stored, content, group)
        return stored

    def overrides(
        self, given: Sequence[str], groups: Sequence[str], sweep: bool = False
    ) -> list[str]:
        """Overrides as people type them, in Hydra's grammar."""
        translated = []
        for override in given:
            key, equals, value = override.partition("=")
            if not equals and not key.startswith("~"):
                raise GpusimError(f"{override!r} must have the form key=value.")
            values = value.split(",") if sweep and not value.startswith("[") else [value]
            is_list = key == "log" and value.startswith("[") and value.endswith("]")
            if key in groups:
                value = ",".join(self.choose(key, unquoted(name)) for name in values)
            elif is_path_key(key.lstrip("+")) and value != "null" and not is_list:
                value = ",".join(map(quoted, values))
            # Any key may be set: the typed configs judge it, and know the nearest valid names.
            untouched = key in groups or key.startswith(("+", "~", "hydra.", "hydra/"))
            translated.append(f"{'' if untouched else '++'}{key}{equals}{boxed_text(value)}")
        return translated

    def compose(
        self, verb: str, overrides: Sequence[str], keys: Mapping[str, Any]
    ) -> tuple[dict[str, Any], list[str]]:
        """A verb's values, and the keys that were given. An override may leave out `task.`."""
        groups = ("task", "algo") if verb == "train" else ()
        own = {*_read_built_in(BUILT_IN / f"{verb}.yaml"), *groups}
        given = []
        for override in listed(overrides):
            is_own = key_of(override) in own or key_of(override).startswith("algo.")
            given.append(override if is_own else in_task(override))
        chosen = [f"{group}={self.choose(group, keys[group])}" for group in groups if group in keys]
        values = self._load(verb, chosen + self.overrides(given, groups))
        plain_keys = _as_in_yaml({key: keys[key] for key in keys if key not in groups})
        return merged(values, plain_keys), [*keys, *map(key_of, given)]

    def task(self, task: Any, overrides: Sequence[str] = (), patch: Any = None) -> "TaskSpec":
        """A task, with `overrides` as on the command line and then a dict of changes."""
        from gpusim.tasks.specs import task_spec  # `gpusim --help` needn't wait for PyTorch

        values = self._task_values("make", [f"task={self.choose('task', task)}"], overrides)
        return task_spec(merged(values, patch or {}))

    def changes(self, overrides: Sequence[str]) -> dict[str, Any]:
        """`overrides` of a task, as `task` takes them, as a dict of changes to a stored one."""
        return self._task_values("eval", [], overrides)

    @contextmanager
    def naming_files(self, overrides: Sequence[str]) -> Iterator[None]:
        """Adds to an error about a key the name of the user's file that sets it."""
        try:
            yield
        except GpusimError as error:
            found = re.search(r"\b(?:task|algo)(?:\.[\w-]+)+", str(error))
            typed = [key_of(each) for given in overrides for each in (given, in_task(given))]
            if not found or any(f"{key}.".startswith(f"{found[0]}.") for key in typed):
                raise
            for path, content in self._files.items():
                if value_at(content, found[0]) is not None and str(path) not in str(error):
                    raise type(error)(f"{path}: {error}") from error
            raise

    def _task_values(self, name: str, chosen: list[str], overrides: Sequence[str]) -> Any:
        given = self.overrides(list(map(in_task, listed(overrides))), [])
        return self._load(name, chosen + given)["task"]

    def _load(self, name: str, overrides: list[str]) -> dict[str, Any]:
        with plain_errors():
            loader = ConfigLoaderImpl(self.search_path())
            config = loader.load_configuration(name, overrides, RunMode.RUN, from_shell=False)
            with open_dict(config):
                config.pop("hydra")
            return plain(config)


def _as_in_yaml(value: Any) -> Any:
    """A value from Python as a file would hold it."""
    if isinstance(value, Mapping):
        return {str(key): _as_in_yaml(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_as_in_yaml(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return name_of(value) if callable(value) else str(value)


def _anchor_paths(task: dict[str, Any], folder: Path) -> None:
    """A task file's paths count from that file."""
    for (*_, name), table in input_paths({"task": task}):
        path = folder / table[name]
        if path.is_file() or (name == "motion" and path.exists()):
            table[name] = str(path)
