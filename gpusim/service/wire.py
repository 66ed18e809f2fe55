"""The message format: nested dicts as JSON, with their tensors as raw buffers behind it.

A message is a 4-byte length, a JSON header of that length, and the buffers. A tensor keeps the
order that its axes have in memory, so neither side pays for a transpose.
"""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from gpusim.errors import GpusimError

PROTOCOL = 1
SESSION, STATUS = "/gpusim.Env/Session", "/gpusim.Env/Status"
PROTOCOL_KEY, TOKEN_KEY = "gpusim-protocol", "gpusim-token-bin"
ALIGNMENT = 64  # bytes

Message = dict[str, Any]

_DTYPES = {
    f"torch.{name}": getattr(torch, name)
    for name in ("bool", "uint8", "int8", "int16", "int32", "int64")
    + ("bfloat16", "float16", "float32", "float64")
}


@dataclass(frozen=True)
class Field:
    """Where a tensor lies among a message's buffers."""

    path: tuple[str, ...]  # its keys in the message
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int  # bytes
    end: int

    def on_device(self, buffers: Tensor) -> Tensor:
        """A view of `buffers`, a uint8 tensor."""
        return buffers[self.start : self.end].view(self.dtype).as_strided(self.shape, self.strides)

    def view(self, buffers: memoryview) -> Tensor:
        """A view that keeps `buffers` alive."""
        return self._over(buffers, self.start)

    def copy(self, buffers: memoryview) -> Tensor:
        # A plain memcpy. PyTorch's would wake workers that then spin against the other process.
        return self._over(bytearray(buffers[self.start : self.end]), 0)

    def _over(self, memory: memoryview | bytearray, offset: int) -> Tensor:
        if self.start == self.end:
            return torch.empty(self.shape, dtype=self.dtype)
        flat = torch.frombuffer(
            memory, dtype=self.dtype, count=math.prod(self.shape), offset=offset
        )
        return flat.as_strided(self.shape, self.strides)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def split(message: Message) -> tuple[bytes, list[Tensor]]:
    """The header, and the tensors in the order in which it lists them."""
    tensors, listed = [], []

    def without_tensors(node: Any, path: tuple[str, ...]) -> Any:
        if isinstance(node, dict):
            return {key: without_tensors(value, (*path, key)) for key, value in node.items()}
        if not isinstance(node, Tensor):
            return node
        strides = node.stride()
        axes = sorted(range(len(strides)), key=lambda axis: -strides[axis])
        tensors.append(node)
        listed.append((path, str(node.dtype), node.shape, axes))
        return None

    return json.dumps([without_tensors(message, ()), listed]).encode(), tensors


@lru_cache(maxsize=8)  # every step has the same header
def fields(header: bytes) -> tuple[Field, ...]:
    return tuple(_fields(json.loads(header)[1]))


def _fields(listed: list[Any]) -> Iterator[Field]:
    end = 0
    for path, name, shape, axes in listed:
        if name not in _DTYPES:
            raise GpusimError(f"a message can't hold {name}. Use one of {', '.join(_DTYPES)}.")
        sizes_valid = all(type(size) is int and size >= 0 for size in shape)
        if not sizes_valid or sorted(axes) != list(range(len(shape))):
            raise ValueError(f"no tensor has shape {shape} and axes {axes}")
        strides, count = [0] * len(shape), 1
        for axis in reversed(axes):
            strides[axis], count = count, count * shape[axis]
        start = aligned(end)
        end = start + count * _DTYPES[name].itemsize
        yield Field(tuple(path), _DTYPES[name], tuple(shape), tuple(strides), start, end)


def join(header: bytes, read: Callable[[Field], Tensor]) -> Message:
    """The inverse of `split`."""
    message = json.loads(header)[0]
    if not isinstance(message, dict):
        raise ValueError("its header holds no JSON object")
    for field in fields(header):
        node = message
        for key in field.path[:-1]:
            node = node[key]
        node[field.path[-1]] = read(field)
    return message


def encode(message: Message) -> bytes:
    header, tensors = split(message)
    parts: list[Any] = [len(header).to_bytes(4, "little"), header]
    end = 0
    for field, tensor in zip(fields(header), tensors, strict=True):
        tensor = tensor.detach().cpu()
        if tensor.stride() != field.strides:  # it has gaps or repeats
            tensor = torch.empty_strided(field.shape, field.strides, dtype=field.dtype).copy_(
                tensor
            )
        if tensor.numel():
            flat = tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)
            parts += [bytes(field.start - end), flat.numpy()]
        else:
            parts.append(bytes(field.start - end))
        end = field.end
    return b"".join(parts)


def decode(data: bytes) -> Message:
    """The message, with tensors of its own on the CPU."""
    length = int.from_bytes(data[:4], "little")
    header, buffers = data[4 : 4 + length], memoryview(data)[4 + length :]
    try:
        expected = max((field.end for field in fields(header)), default=0)
        if len(buffers) != expected:
            raise ValueError(f"it has {len(buffers):,} bytes of tensors and lists {expected:,}")
        return join(header, lambda field: field.copy(buffers))
    except GpusimError:
        raise
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise GpusimError(f"not a gpusim message: {error}. Use gpusim.connect.") from error
