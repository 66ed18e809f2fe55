"""The message format: nested dicts as JSON, with their tensors as raw buffers behind it.

A message is a 4-byte length, a JSON header of that length, and the buffers. A tensor keeps the
order that its axes have in memory, so neither side pays for a transpose.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from gpusim.errors import GpusimError

PROTOCOL = 2
SESSION, STATUS = "/gpusim.Env/Session", "/gpusim.Env/Status"
PROTOCOL_KEY, TOKEN_KEY = "gpusim-protocol", "gpusim-token-bin"
ALIGNMENT = 64  # bytes

Message = dict[str, Any]
# A message with None for each tensor, and each tensor's keys, dtype, shape and strides.
Layout = tuple[Message, list[tuple[tuple[str, ...], torch.dtype, torch.Size, tuple[int, ...]]]]

_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_FLOATS = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
_DTYPES = {str(dtype): dtype for dtype in (*_INTEGERS, *_FLOATS)}


@dataclass(frozen=True)
class TensorSlot:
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

    def copy(self, buffers: memoryview) -> Tensor:
        if self.start == self.end:
            return torch.empty(self.shape, dtype=self.dtype)
        # A plain memcpy. PyTorch's would wake workers that then spin against the other process.
        flat = torch.frombuffer(bytearray(buffers[self.start : self.end]), dtype=self.dtype)
        return flat.as_strided(self.shape, self.strides)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def split(message: Message) -> tuple[Layout, list[Tensor]]:
    """All but the tensors' values, and the tensors in the order in which that lists them."""
    tensors, listed = [], []

    def without_tensors(node: Any, path: tuple[str, ...]) -> Any:
        if isinstance(node, dict):
            return {key: without_tensors(value, (*path, key)) for key, value in node.items()}
        if not isinstance(node, Tensor):
            return node
        tensors.append(node)
        listed.append((path, node.dtype, node.shape, node.stride()))
        return None

    return (without_tensors(message, ()), listed), tensors


def header_of(layout: Layout) -> bytes:
    listed = [
        (path, str(dtype), shape, sorted(range(len(shape)), key=strides.__getitem__, reverse=True))
        for path, dtype, shape, strides in layout[1]
    ]
    return json.dumps([layout[0], listed]).encode()


@lru_cache(maxsize=8)  # every step has the same header
def fields(header: bytes) -> tuple[TensorSlot, ...]:
    return tuple(_fields(json.loads(header)[1]))


def _fields(listed: list[Any]) -> Iterator[TensorSlot]:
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
        yield TensorSlot(tuple(path), _DTYPES[name], tuple(shape), tuple(strides), start, end)


@lru_cache(maxsize=8)
def _skeleton(header: bytes) -> Message:
    skeleton = json.loads(header)[0]
    if not isinstance(skeleton, dict):
        raise ValueError("its header holds no JSON object")
    return skeleton


def _copied(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _copied(value) for key, value in node.items()}
    return [_copied(item) for item in node] if isinstance(node, list) else node


def join(header: bytes, tensors: Iterable[Tensor]) -> Message:
    """The message, given a tensor for each of the header's fields."""
    message = _copied(_skeleton(header))
    for field, tensor in zip(fields(header), tensors, strict=True):
        node = message
        for key in field.path[:-1]:
            node = node[key]
        node[field.path[-1]] = tensor
    return message


def encode(message: Message) -> bytes:
    layout, tensors = split(message)
    header = header_of(layout)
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
        return join(header, (field.copy(buffers) for field in fields(header)))
    except GpusimError:
        raise
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise GpusimError(f"not a gpusim message: {error}. Use gpusim.connect.") from error
