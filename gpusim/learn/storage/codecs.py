"""Lossless compression of frames, by name and level."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpusim.errors import GpusimError, import_extra, unknown

Frames = NDArray[np.uint8]  # contiguous, of shape (frames, bytes per frame)

_GZIP_FORMAT = 31  # zlib's `wbits`
_NO_HEADER = -15


class Codec(ABC):
    """Compresses each frame on its own. Several threads may call one codec at once."""

    name: ClassVar[str]
    levels: ClassVar[range] = range(0)
    module: ClassVar[str] = "zlib"
    level: int | None = None  # a subclass gives its default

    def __init__(self, level: int | None) -> None:
        self._library = import_extra(self.module, "codecs", f"The codec {self.name}")
        if level is not None:
            self.level = level

    @abstractmethod
    def compress(self, frames: Frames) -> list[bytes]: ...

    @abstractmethod
    def decompress(self, packed: Sequence[bytes], out: Frames) -> None: ...


class _Zstd(Codec):
    """Whole batches go to the library in one call, as a frame takes only microseconds."""

    name, module, levels = "zstd", "zstandard", range(-(1 << 17), 23)
    level: int = 3

    def compress(self, frames: Frames) -> list[bytes]:
        # `compress` would return objects that each keep a whole frame's allocation.
        compressor = self._library.ZstdCompressor(self.level)
        packed = compressor.multi_compress_to_buffer([frame.data for frame in frames])
        return [packed[i].tobytes() for i in range(len(frames))]

    def decompress(self, packed: Sequence[bytes], out: Frames) -> None:
        decompressor = self._library.ZstdDecompressor()
        decompressor.stream_reader(b"".join(packed), read_across_frames=True).readinto(out.data)


class _FrameByFrame(Codec):
    @abstractmethod
    def _pack(self, frame: memoryview) -> bytes: ...

    def _unpack(self, packed: bytes) -> bytes:
        return self._library.decompress(packed)

    def compress(self, frames: Frames) -> list[bytes]:
        return [self._pack(frame.data) for frame in frames]

    def decompress(self, packed: Sequence[bytes], out: Frames) -> None:
        flat, size = out.data.cast("B"), out.shape[1]
        for i, frame in enumerate(packed):
            flat[i * size : (i + 1) * size] = self._unpack(frame)


class _Lz4Frame(_FrameByFrame):
    name, module, levels, level = "lz4_frame", "lz4.frame", range(17), 0

    def _pack(self, frame: memoryview) -> bytes:
        return self._library.compress(frame, compression_level=self.level)


class _Lz4Block(_FrameByFrame):
    name, module, levels, level = "lz4_block", "lz4.block", range(13), 0

    def _pack(self, frame: memoryview) -> bytes:
        mode = "high_compression" if self.level else "default"
        return self._library.compress(frame, mode=mode, compression=self.level)


class _Gzip(_FrameByFrame):
    name, levels, level = "gzip", range(10), 6

    def _pack(self, frame: memoryview) -> bytes:
        return self._library.compress(frame, self.level, _GZIP_FORMAT)

    def _unpack(self, packed: bytes) -> bytes:
        return self._library.decompress(packed, _GZIP_FORMAT)


class _Igzip(_Gzip):
    name, module, levels, level = "igzip", "isal.isal_zlib", range(4), 1


class _RunLength(_FrameByFrame):
    """zlib's run-length mode. It Huffman-codes the runs, so a busy frame doesn't swell."""

    name = "rle"

    def _pack(self, frame: memoryview) -> bytes:
        compressor = zlib.compressobj(wbits=_NO_HEADER, strategy=zlib.Z_RLE)
        return compressor.compress(frame) + compressor.flush()

    def _unpack(self, packed: bytes) -> bytes:
        return zlib.decompress(packed, _NO_HEADER)


_KINDS: tuple[type[Codec], ...] = (_Zstd, _Lz4Frame, _Lz4Block, _Gzip, _Igzip, _RunLength)
CODECS: dict[str, type[Codec] | None] = {"none": None, **{kind.name: kind for kind in _KINDS}}


def make_codec(name: str, level: int | None) -> Codec | None:
    """None for the name "none". Without a level, the codec takes its default."""
    if name not in CODECS:
        raise unknown("codec", name, CODECS)
    kind = CODECS[name]
    if level is not None:
        if kind is None or not kind.levels:
            raise GpusimError(f"the codec {name} has no levels. Set the level to null.")
        if level not in kind.levels:
            low, high = kind.levels[0], kind.levels[-1]
            raise GpusimError(f"the level of {name} must be from {low} to {high}, not {level!r}.")
    return None if kind is None else kind(level)
