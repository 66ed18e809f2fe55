"""The user's own code, which settings name as `module.function`."""

import importlib
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from gpusim.errors import GpusimError

_inline = ModuleType("__inline__")  # holds lambdas and local functions, which have no other name
_named_folders: list[Path] = []  # by the user, as --config-dir or the place of a task's file
_files: dict[str, tuple[Path, int]] = {}  # their modules, each with the time of its last change


def add_folder(folder: Path) -> None:
    """Make a folder of the user's importable, ahead of any that were named before.

    A later call in a notebook then gets the same code as a new process would.
    """
    for path in folder.glob("*.py"):
        stamp = path, path.stat().st_mtime_ns
        before = _files.get(path.stem, stamp)
        loaded = getattr(sys.modules.get(path.stem), "__file__", None)
        if before != stamp and loaded == str(before[0]):
            del sys.modules[path.stem]
        _files[path.stem] = stamp
    earlier = [str(named) for named in _named_folders if named != folder]
    places = [k for k, entry in enumerate(sys.path) if entry in earlier]
    place = min(places, default=len(sys.path))
    if str(folder) not in sys.path[:place]:
        sys.path.insert(place, str(folder))
    if folder not in _named_folders:
        _named_folders.append(folder)
    importlib.invalidate_caches()


def name_of(function: Callable[..., Any]) -> str:
    """The name under which settings hold a function or a class."""
    module, name = getattr(function, "__module__", ""), getattr(function, "__name__", "")
    if name.startswith("_") or getattr(sys.modules.get(module), name, None) is not function:
        module, name = _inline.__name__, f"function_{secrets.token_hex(4)}"
        setattr(_inline, name, function)
    return name if module.startswith("gpusim.") else f"{module}.{name}"


def split_name(name: str) -> tuple[str, str]:
    """The module, which is empty for a built-in term, and the name in it."""
    module, _, attribute = name.replace(":", ".").rpartition(".")
    return module, attribute


def import_owner(name: str, key: str) -> ModuleType:
    """The module of `module.function`, which the setting `key` gives."""
    path, attribute = split_name(name)
    try:
        module = _inline if path == _inline.__name__ else importlib.import_module(path)
    except (ModuleNotFoundError, ValueError, TypeError) as error:
        raise GpusimError(
            f"{key}: there is no module {getattr(error, 'name', None) or path!r}. Install it, or"
            " pass its folder with --config-dir."
        ) from error
    if path in ("__main__", _inline.__name__) and not hasattr(module, attribute):
        raise GpusimError(
            f"{key} was defined in the notebook or script that trained this run, and a run holds no"
            f" code. Save it in a file, and give {key}=FILE.FUNCTION and --config-dir."
        )
    return module


def named_modules(values: Any) -> Iterator[str]:
    """The modules that settings would import."""
    if not isinstance(values, dict):
        return
    for key, value in values.items():
        if not isinstance(value, str):
            yield from named_modules(value)
        elif key in ("func", "module") and split_name(value)[0]:
            yield split_name(value)[0]
        elif key == "id" and ":" in value:  # Gymnasium's MODULE:ID
            yield value.partition(":")[0]


def module_places(module: str) -> list[Path]:
    """The file or folders of a module and of each package above it. Nothing is imported."""
    top, *rest = module.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return []
    places: list[str] = []
    while spec:
        folders = list(spec.submodule_search_locations or ())
        places += [*folders, spec.origin] if spec.has_location and spec.origin else folders
        spec = PathFinder.find_spec(rest.pop(0), folders) if rest and folders else None
    return [] if rest else [Path(os.path.abspath(place)) for place in places]


def refuse_code_from(run: Path, values: dict[str, Any]) -> None:
    """A run holds no code: what came with it is imported only from a folder that the user named."""
    inside = {Path(os.path.abspath(run)), run.resolve()}
    for module in named_modules(values):
        if module in sys.modules:
            continue
        if module.endswith(".__main__"):
            raise GpusimError(f"{run} names {module}, which is a program and no module of terms.")
        # A package above it runs first, even if the rest of the name leads nowhere.
        parts = module.split(".")
        names = [".".join(parts[: k + 1]) for k in range(len(parts))]
        for name in (name for name in names if name not in sys.modules):
            places = module_places(name)
            if not places or places[0].parent in _named_folders:
                continue
            if any(_overlap(place, folder) for place in places for folder in inside):
                raise GpusimError(
                    f"{run} names the module {module}, which came with that run. Read it, and if"
                    f" you trust it, pass {places[0].parent} as --config-dir or config_dir."
                )


def _overlap(first: Path, second: Path) -> bool:
    return first.is_relative_to(second) or second.is_relative_to(first)
