"""Terms: the functions of the env that a task names in YAML, bound to their parameters."""

import importlib
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from torch import Tensor

from gpusim.config import NonNegative, build
from gpusim.env.config import TaskConfig, TermTable
from gpusim.errors import GpusimError, unknown

# The keys of each kind of term that aren't passed to its function: (type, default).
_OWN_KEYS: dict[str, dict[str, tuple[Any, Any]]] = {
    "observations": {"scale": (float, 1.0), "noise": (NonNegative, 0.0)},
    "rewards": {"weight": (float, None)},
    "terminations": {},
    "metrics": {},
}


@dataclass(frozen=True)
class Term:
    key: str  # its place in the config
    function: Callable[..., Tensor]
    params: dict[str, Any]
    weight: float = 1.0
    scale: float = 1.0
    noise: float = 0.0

    def __call__(self, env: Any) -> Tensor:
        try:
            return self.function(env, **self.params)
        except Exception as error:
            error.add_note(self.key)
            raise

    def probe(self, env: Any, dims: tuple[int, ...] = (1,)) -> Tensor:
        """Call it once at start-up, so that a mistake is reported with the term's name."""
        try:
            value = self(env)
        except GpusimError as error:
            raise GpusimError(f"{self.key}: {error}") from error
        if not isinstance(value, Tensor) or value.dim() not in dims or len(value) != env.num_envs:
            got = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
            shape = "(num_envs, n)" if 2 in dims else "(num_envs,)"
            raise GpusimError(f"{self.key} must return a tensor of shape {shape}, not {got}.")
        return value


@dataclass(frozen=True)
class Terms:
    observations: dict[str, dict[str, Term]]
    rewards: dict[str, Term]
    terminations: dict[str, Term]
    metrics: dict[str, Term]

    @property
    def built_in(self) -> bool:
        """Whether a step calls no function of the user's."""
        tables = (*self.observations.values(), self.rewards, self.terminations)
        modules = [term.function.__module__ for table in tables for term in table.values()]
        return all(module.startswith("gpusim.") for module in modules)


def bind_terms(config: TaskConfig, library: Mapping[str, ModuleType]) -> Terms:
    """`library` has the module of built-in terms for each kind."""

    def table(kind: str, entries: TermTable, key: str) -> dict[str, Term]:
        return {
            name: _bind(name, entry, f"task.{key}.{name}", _OWN_KEYS[kind], library[kind])
            for name, entry in entries.items()
            if entry is not None
        }

    groups = {
        group: terms
        for group, entries in config.observations.items()
        if (terms := table("observations", entries or {}, f"observations.{group}"))
    }
    if "policy" not in groups:
        raise GpusimError("task.observations.policy must have at least one term.")
    for group in config.history:
        if group not in groups:
            raise unknown("group in task.history", group, groups)
    others = (table(kind, getattr(config, kind), kind) for kind in list(_OWN_KEYS)[1:])
    return Terms(groups, *others)


def _bind(
    name: str, entry: dict[str, Any], key: str, own: dict[str, Any], builtins: ModuleType
) -> Term:
    given = dict(entry)
    function = _find(build(str, given.pop("func", name), f"{key}.func"), key, builtins)
    _, *parameters = inspect.signature(function).parameters.values()
    valid = ["func", *own, *(parameter.name for parameter in parameters)]
    for extra in given:
        if extra not in valid:
            raise unknown(f"key of {key}", extra, valid)
    required = [p.name for p in parameters if p.default is p.empty]
    for missing in [*required, *(k for k, (_, default) in own.items() if default is None)]:
        if missing not in given:
            raise GpusimError(f"{key}.{missing} must be set.")

    settings = {
        k: build(kind, given.pop(k, value), f"{key}.{k}") for k, (kind, value) in own.items()
    }
    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except NameError:  # annotations that exist for a type checker alone
        hints = {}
    params = {k: build(hints.get(k, Any), value, f"{key}.{k}") for k, value in given.items()}
    return Term(key, function, params, **settings)


def _find(name: str, key: str, builtins: ModuleType) -> Callable[..., Tensor]:
    """A built-in term, or the user's `module.function`."""
    path, _, name = name.replace(":", ".").rpartition(".")
    try:
        module = importlib.import_module(path) if path else builtins
    except ModuleNotFoundError as error:
        raise GpusimError(
            f"{key}.func: there is no module {error.name!r}. Install it, or pass its folder with"
            " --config-dir."
        ) from error
    # Only functions written as terms, so that a stored config can't name just any callable.
    terms = {
        found: function
        for found, function in vars(module).items()
        if inspect.isfunction(function)
        and not found.startswith("_")
        and list(inspect.signature(function).parameters)[:1] == ["env"]
    }
    if name not in terms:
        place = f" in {path} (a term's first parameter is `env`)" if path else ""
        raise unknown(f"term{place} at {key}:", name, terms)
    return terms[name]
