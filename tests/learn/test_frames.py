"""The frame store against a plain buffer of whole stacks."""

import io
import math
import sys
import tracemalloc

import numpy as np
import pytest
import torch

from gpusim.errors import GpusimError
from gpusim.learn.storage.codecs import CODECS, make_codec
from gpusim.learn.storage.frames import FrameStore
from gpusim.learn.storage.images import saved_images
from gpusim.learn.storage.ring import FrameRing

EVERY_CODEC = [(name, None) for name in CODECS] + [("zstd", -5), ("lz4_block", 9)]


class Episodes:
    """Envs that stack random frames, starting mid-episode. `odd` is how often they break rules."""

    def __init__(self, rng, num_envs, frame, stack, end_rate, odd=0.0):
        self.rng, self.frame, self.end_rate, self.odd = rng, frame, end_rate, odd
        self.stacks = [[self.draw() for _ in range(stack)] for _ in range(num_envs)]

    def draw(self):
        runs = self.rng.integers(256, size=math.prod(self.frame), dtype=np.uint8)
        return runs.repeat(self.rng.integers(1, 4))[: len(runs)].reshape(self.frame)

    def observe(self):
        return torch.from_numpy(np.array([np.concatenate(stack) for stack in self.stacks]))

    def advanced(self, stack):
        if self.rng.random() >= self.odd:
            return [*stack[1:], self.draw()]
        held, repeated, blank = stack, [*stack[1:], stack[-1]], [0 * stack[0]] * len(stack)
        return [held, repeated, blank, [self.draw() for _ in stack]][self.rng.integers(4)]

    def step(self):
        obs = self.observe()
        self.stacks = [self.advanced(stack) for stack in self.stacks]
        next_obs = self.observe()
        done = self.rng.random(len(obs)) < self.end_rate
        unannounced = self.rng.random(len(obs)) < self.odd / 4
        for env in np.flatnonzero(done | unannounced):
            self.stacks[env] = [self.draw()] * len(self.stacks[env])
        return obs, next_obs, torch.from_numpy(done)


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def check_a_random_history(seed, codec, device):
    rng = np.random.default_rng(seed)
    steps, num_envs, stack = (int(rng.integers(1, high)) for high in (10, 5, 5))
    frame = [(1, 4, 4), (3, 3, 5), (1, 2, 3), (3, 84, 84)][rng.choice(4, p=[0.3, 0.3, 0.3, 0.1])]
    shape, with_next = (stack * frame[0], *frame[1:]), rng.random() < 0.7
    episodes = Episodes(rng, num_envs, frame, stack, rng.choice([0, 0.2, 1]), rng.choice([0, 0.4]))
    arguments = (steps, num_envs, shape, stack, codec, device, int(rng.integers(1, 4)))
    store, adds = FrameStore(*arguments), 0
    plain = torch.zeros(2, steps, num_envs, *shape, dtype=torch.uint8)
    for _ in range(40):
        if rng.random() < 0.04:
            store.clear()
            adds = 0
        obs, next_obs, done = episodes.step()
        plain[:, adds % steps] = torch.stack([obs, next_obs])
        store.add(obs.to(device), next_obs.to(device) if with_next else None, done.to(device))
        obs.zero_(), next_obs.zero_()  # the store must have its own copy
        adds += 1
        order = torch.from_numpy(rng.permutation(min(adds, steps) * num_envs))
        slots, envs = order // num_envs, order % num_envs
        assert torch.equal(store.observations(slots, envs).cpu(), plain[0, slots, envs])
        if with_next:
            assert torch.equal(store.next_observations(slots, envs).cpu(), plain[1, slots, envs])
            later = (slots + int(rng.integers(3))) % min(adds, steps)
            first, last = store.pairs(slots, later, envs)
            assert first.device.type == last.device.type == device
            assert torch.equal(first.cpu(), plain[0, slots, envs])
            assert torch.equal(last.cpu(), plain[1, later, envs])
            if rng.random() < 0.08:
                assert_exports(store, plain, adds)


def assert_exports(store, plain, adds):
    slots = torch.arange(max(adds - store.steps, 0), adds) % store.steps
    pairs = saved_images(through_a_file(store.export(slots)), store.shape)
    assert torch.equal(torch.stack([torch.stack(pair) for pair in pairs], 1), plain[:, slots])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_ring_returns_what_a_plain_buffer_does(device):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        steps, num_envs, stack = (int(rng.integers(1, high)) for high in (10, 5, 5))
        episodes = Episodes(rng, num_envs, (3, 2, 5), stack, rng.choice([0, 0.2, 1]))
        shape = (3 * stack, 2, 5)
        ring = FrameRing(steps, num_envs, shape, stack, torch.device(device), with_next=True)
        plain = torch.zeros(2, steps, num_envs, *shape, dtype=torch.uint8)
        for adds in range(1, 25):
            step = episodes.step()
            plain[:, (adds - 1) % steps] = torch.stack(step[:2])
            ring.add(*(x.to(device) for x in step))
            slots, envs = torch.cartesian_prod(
                torch.arange(min(adds, steps)), torch.arange(num_envs)
            ).T
            found = ring.pairs(slots.to(device), slots.to(device), envs.to(device))
            assert torch.equal(torch.stack(found).cpu(), plain[:, slots, envs])
            assert_exports(ring, plain, adds)


@pytest.mark.parametrize(("name", "level"), EVERY_CODEC)
def test_returns_what_a_plain_buffer_does(name, level):
    for seed in range(25):
        check_a_random_history(seed, make_codec(name, level), "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["none", "zstd"])
def test_returns_what_a_plain_buffer_does_on_cuda(name):
    for seed in range(25):
        check_a_random_history(seed, make_codec(name, None), "cuda")


def filled(codec, adds, end_rate=0.0, steps=50, frame=(1, 32, 32)):
    episodes = Episodes(np.random.default_rng(0), 4, frame, 4, end_rate)
    store = FrameStore(steps, 4, (4, *frame[1:]), 4, codec, "cpu", 1)
    for _ in range(adds):
        store.add(*episodes.step())
    return store


def counting(method):
    """zstd, and the number of frames in each call of one of its methods."""
    codec, counts = make_codec("zstd", None), []
    original = getattr(codec, method)
    setattr(codec, method, lambda *args: counts.append(len(args[0])) or original(*args))
    return codec, counts


@pytest.mark.parametrize(("end_rate", "per_env"), [(0, 4 + 20), (1, 4 + 20 + 19)])
def test_each_frame_is_compressed_once(end_rate, per_env):
    codec, counts = counting("compress")
    filled(codec, 20, end_rate)
    assert sum(counts) == 4 * per_env


def test_a_pair_decompresses_each_frame_once():
    codec, counts = counting("decompress")
    slots = torch.tensor([7, 7])
    filled(codec, 20).pairs(slots, slots + 2, torch.tensor([1, 1]))
    assert sum(counts) == 4 + 3


@pytest.mark.parametrize("name", ["none", "zstd"])
def test_memory_stops_growing_once_the_ring_is_full(name):
    once, often = (filled(make_codec(name, None), adds, 0.1).nbytes for adds in (60, 500))
    assert often < 1.15 * once


def test_without_a_codec_each_frame_is_stored_once():
    assert 1 < filled(None, 120).nbytes / (50 * 4 * 32 * 32) < 1.25


@pytest.mark.parametrize("name", [name for name in CODECS if name != "none"])
def test_nbytes_is_what_the_allocator_sees(name):
    codec = make_codec(name, None)
    frames = torch.zeros(302, 4, 1, 32, 32, dtype=torch.uint8)
    frames[..., 0, :8] = torch.from_numpy(
        np.random.default_rng(0).integers(256, size=(302, 4, 1, 8))
    )
    tracemalloc.start()
    store = FrameStore(300, 4, (1, 32, 32), 1, codec, "cpu", 1)
    for step in range(300):
        store.add(frames[step], frames[step + 1], torch.zeros(4, dtype=torch.bool))
    reported, before = store.nbytes, tracemalloc.get_traced_memory()[0]
    del store
    freed = before - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert freed <= reported <= 1.3 * freed  # tracemalloc sees neither tensors nor padding
    assert reported < frames.nbytes / 4


def test_a_saved_state_stays_compressed():
    store = FrameStore(8, 1, (1, 84, 84), 1, make_codec("zstd", None), "cpu", 1)
    for shade in range(8):
        store.add(torch.full((1, 1, 84, 84), shade, dtype=torch.uint8), None, torch.tensor([False]))
    file = io.BytesIO()
    torch.save(store.export(torch.arange(8)), file)
    assert file.tell() < 84 * 84


@pytest.mark.parametrize(
    ("name", "level", "message"),
    [
        ("zip", None, "Valid: gzip, igzip, lz4_block, lz4_frame, none, rle, zstd"),
        ("zstd", 23, "from -131072 to 22"),
        ("igzip", 4, "from 0 to 3"),
        ("gzip", -1, "from 0 to 9"),
        ("rle", 1, "no levels"),
        ("none", 1, "no levels"),
    ],
)
def test_a_bad_codec_is_explained(name, level, message):
    with pytest.raises(GpusimError, match=message):
        make_codec(name, level)


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lz4.block", None)
    with pytest.raises(GpusimError, match=r"\[codecs\]"):
        make_codec("lz4_block", None)


def test_misuse_is_refused():
    store, first = filled(None, 3), torch.tensor([0])
    with pytest.raises(GpusimError, match="never added"):
        store.observations(first + 3, first)
    with pytest.raises(GpusimError, match=r"must be torch\.uint8"):
        store.add(torch.zeros(4, 4, 32, 32), None, torch.zeros(4, dtype=torch.bool))
