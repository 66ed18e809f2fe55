"""Overrides as people type them, and Hydra's results and complaints in plain form."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gpusim.compose.boxing import unboxed
from gpusim.errors import GpusimError


def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def in_task(override: str) -> str:
    key = override.lstrip("+~")
    signs = override.removesuffix(key)
    if key.startswith("robot="):
        key = key.replace("robot=", "robot.source=", 1)
    return signs + (key if key.startswith("task.") else f"task.{key}")


def listed(overrides: Sequence[str]) -> list[str]:
    if isinstance(overrides, str):
        raise GpusimError(f"overrides must be a list, such as [{overrides!r}].")
    return list(overrides)


def unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value


def quoted(value: str) -> str:
    return QuotedString(unquoted(value), Quote.single).with_quotes()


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
