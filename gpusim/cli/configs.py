"""Composing configs with Hydra, without its global state and without its silent surprises."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gpusim import conf
from gpusim.cli.boxing import boxed, boxed_text, unboxed
from gpusim.config import build, merged
from gpusim.errors import GpusimError, notice, unknown
from gpusim.text_files import read_text, read_yaml

if TYPE_CHECKING:
    import torch

    from gpusim.config.task import TaskSpec

BUILT_IN = Path(conf.__file__).parent
_SUFFIXES = (".yaml", ".yml")
_PATH_KEYS = {"out", "run", "resume", "robot", "source", "file", "teacher", "sweep"}
_PATH_KEYS |= {"address", "ca", "cert", "key", "task_name", "weights", "motion"}
_TERM_TABLES = {"actions", "cameras", "commands", "curriculum", "events", "metrics"}
_TERM_TABLES |= {"observations", "rewards", "terminations"}


def _read(path: Path) -> dict[str, Any]:
    return boxed(read_yaml(path, partial(_warn_of_bare_term, path)))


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


class _UsersFiles(FileConfigSource):
    """What Hydra finds in the user's folder, such as through `defaults`, is read like any file."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        config, header = OmegaConf.create(_read(path)), self._get_header_dict(read_text(path))
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)


class Configs:
    """The built-in configs, and the user's from `config_dir`."""

    def __init__(self, config_dir: str | os.PathLike[str] | None = None) -> None:
        self._folders = [BUILT_IN]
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
            _make_importable(folder)

    def search_path(self) -> ConfigSearchPath:
        path = create_config_search_path("pkg://gpusim.conf")
        SourcesRegistry.instance().register(_UsersFiles)
        for folder in self._folders[1:]:
            path.prepend(
                "command-line",
                f"{_UsersFiles.scheme()}://{folder}",
                SearchPathQuery(provider="schema"),
            )
        return path

    def options(self, group: str) -> dict[str, Path]:
        return {
            p.stem: p for folder in self._folders for p in sorted((folder / group).glob("*.yaml"))
        }

    def choose(self, group: str, name: str) -> str:
        """The name under which Hydra finds a group's option, which may be the path of a file."""
        if name.startswith("["):
            raise GpusimError(f"{group} takes one value. To run several: --multirun {group}=a,b")
        options = self.options(group)
        if name.lower().endswith(_SUFFIXES):
            path = Path(name).expanduser().resolve()
            _make_importable(path.parent)
        elif name not in options:
            raise unknown(group, name, options)
        elif (path := options[name]).is_relative_to(BUILT_IN):
            return name
        content = _read(path)
        if group == "task":
            content.setdefault("name", path.stem)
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
            if key in groups:
                value = ",".join(self.choose(key, _unquoted(name)) for name in values)
            elif key.lstrip("+").rpartition(".")[2] in _PATH_KEYS and value != "null":
                value = ",".join(map(_quoted, values))
            # Any key may be set: the typed configs judge it, and know the nearest valid names.
            untouched = key in groups or key.startswith(("+", "~", "hydra.", "hydra/"))
            translated.append(f"{'' if untouched else '++'}{key}{equals}{boxed_text(value)}")
        return translated

    def task(self, name: str, overrides: Sequence[str] = (), patch: Any = None) -> "TaskSpec":
        """A task, with `overrides` as on the command line and then a dict of changes."""
        from gpusim.config.task import TaskSpec

        chosen = self.overrides([f"task={name}"], ["task"])
        values = merged(self._compose_task("make", chosen, overrides), patch or {})
        return build(TaskSpec, values, "task")

    def changes(self, overrides: Sequence[str]) -> dict[str, Any]:
        """`overrides` of a task, as `task` takes them, as a dict of changes to a stored one."""
        return self._compose_task("eval", [], overrides)

    def _compose_task(self, config_name: str, chosen: list[str], overrides: Sequence[str]) -> Any:
        def in_task(override: str) -> str:
            key = override.lstrip("+~")
            signs = override.removesuffix(key)
            if key.startswith("robot="):
                key = key.replace("robot=", "robot.source=", 1)
            return signs + (key if key.startswith("task.") else f"task.{key}")

        if isinstance(overrides, str):
            raise GpusimError(f"overrides must be a list, such as [{overrides!r}].")
        given = chosen + self.overrides(list(map(in_task, overrides)), [])
        with plain_errors():
            config = ConfigLoaderImpl(self.search_path()).load_configuration(
                config_name, given, RunMode.RUN, from_shell=False
            )
            return plain(config.task)


def _make_importable(folder: Path) -> None:
    """So that a task can name terms in a Python file beside it."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _anchor_paths(task: dict[str, Any], folder: Path) -> None:
    """A task file's paths count from that file."""
    if isinstance(task.get("robot"), str):
        task["robot"] = {"source": task["robot"]}
    objects = task["objects"].values() if isinstance(task.get("objects"), dict) else ()
    sources = [(values, "source") for values in (task.get("robot"), *objects)]
    models = task["actuators"].values() if isinstance(task.get("actuators"), dict) else ()
    sources += [(values, "weights") for values in models]
    for values, key in (*sources, (task.get("terrain"), "file")):
        if isinstance(values, dict) and (folder / str(values.get(key))).is_file():
            values[key] = str(folder / values[key])
    if isinstance(task.get("motion"), str) and (folder / task["motion"]).exists():
        task["motion"] = str(folder / task["motion"])


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value


def _quoted(value: str) -> str:
    return QuotedString(_unquoted(value), Quote.single).with_quotes()


def plain(config: DictConfig) -> Any:
    return unboxed(OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


@contextmanager
def plain_errors() -> Iterator[None]:
    """Hydra's complaints about its input, as short messages."""
    try:
        yield
    except OverrideParseException as error:
        raise GpusimError(
            f"can't read {error.override.lstrip('+')!r}. Write a list as [a,b], and put quotes"
            " around text with other signs: \"key='text'\"."
        ) from error
    except RecursionError as error:
        raise GpusimError(
            "a config is nested too deeply, or leads back to itself. Check its `defaults` list, its"
            " ${...} and its brackets."
        ) from error
    except MissingConfigException as error:
        raise GpusimError(str(error).splitlines()[0] + ". Check its `defaults` list.") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        lines = str(error).replace("++", "").splitlines() + str(error.__cause__ or "").splitlines()
        raise GpusimError(" ".join(line.strip() for line in lines[:4])) from error


def make(
    task: str | os.PathLike[str],
    num_envs: int = 4096,
    seed: int = 0,
    backend: str = "auto",
    device: "str | torch.device" = "auto",
    overrides: Sequence[str] = (),
    *,
    threads: int | None = None,
) -> Any:
    """The env of a built-in task, or of a task's YAML file.

    `overrides` are as on the command line, with or without `task.`: ["rewards.tilt.weight=-1"].
    """
    from gpusim.tasks import make_env

    return make_env(
        Configs().task(os.fspath(task), overrides), num_envs, seed, backend, device, threads
    )
