"""How gpusim tells its user that something is wrong, or that it has made a choice for them."""

import difflib
import importlib
import logging
from collections.abc import Iterable
from functools import cache
from types import ModuleType

_log = logging.getLogger("gpusim")


class GpusimError(ValueError):
    """Bad input. The message names the cause and the fix, and is shown without a traceback."""


class ServerLost(GpusimError):
    """The server has stopped, died or frozen, or the network to it has failed."""


def notice(message: str) -> None:
    _log.warning("gpusim: %s", message)


notice_once = cache(notice)


def unknown(kind: str, name: object, valid: Iterable[str]) -> GpusimError:
    """The error for a name that doesn't exist, with the nearest ones that do."""
    names = sorted(set(valid))
    near = difflib.get_close_matches(str(name), names, n=3, cutoff=0.6)
    message = f"unknown {kind} {name!r}."
    if near:
        message += f" Did you mean {' or '.join(near)}?"
    if len(names) <= 24 or not near:
        more = ", ..." if len(names) > 40 else ""
        message += f" Valid: {', '.join(names[:40]) or 'none'}{more}."
    return GpusimError(message)


def require_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise GpusimError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise GpusimError(
            f"{purpose} needs {error.name or module}. In gpusim's folder, run:"
            f" pip install '.[{extra}]'"
        ) from error
