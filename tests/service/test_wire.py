"""Messages come back exactly, and damaged ones are refused."""

import json
import pickle

import numpy as np
import pytest
import torch

from gpusim.errors import GpusimError
from gpusim.service import final_obs, wire

DTYPES = [torch.bool, torch.uint8, torch.int64, torch.bfloat16, torch.float32, torch.float64]


def random_tensor(rng):
    shape = rng.integers(0, 5, size=rng.integers(4)).tolist()
    tensor = torch.tensor(rng.normal(0, 50, shape)).abs().to(DTYPES[rng.integers(len(DTYPES))])
    tensor = tensor.permute(rng.permutation(len(shape)).tolist())
    if shape and rng.random() < 0.5:
        return tensor[..., 1::2] if rng.random() < 0.5 else tensor.expand(2, *tensor.shape)
    return tensor


def test_any_tensor_comes_back_exactly():
    rng = np.random.default_rng(0)
    for _ in range(300):
        tensors = {"a": random_tensor(rng), "é": {"b": random_tensor(rng), "c": random_tensor(rng)}}
        plain = {"text": "x\n", "list": [1, 0.1, None], "empty": {}}
        back = wire.decode(wire.encode({"tensors": tensors, "plain": plain}))
        torch.testing.assert_close(back["tensors"], tensors, rtol=0, atol=0)
        assert back["plain"] == plain


def test_final_observations_travel_as_the_rows_that_differ():
    obs = torch.zeros(3, 1000).T
    obs[5] = torch.nan
    final = obs.clone()
    final[7, 1], final[9, 2] = -0.0, 1.0
    thin = final_obs.thinned({"obs": {"a": obs}, "info": {"final_obs": {"a": final}}})
    assert thin["info"]["final_obs"]["a"]["rows"].tolist() == [7, 9]
    back = final_obs.restored(wire.decode(wire.encode(thin)))
    assert torch.equal(back["obs"]["a"].view(torch.int32), obs.view(torch.int32))
    assert torch.equal(back["info"]["final_obs"]["a"].view(torch.int32), final.view(torch.int32))


def test_a_damaged_message_is_read_or_refused():
    rng = np.random.default_rng(0)
    whole = wire.encode({"call": "step", "state": {"x": torch.ones(2, 3), "y": torch.ones(1)}})
    refusals = 0
    for _ in range(2000):
        data = bytearray(whole[: rng.integers(1, 4 * len(whole))])
        data[rng.integers(len(data))] = rng.choice(list(b'0129-.e[]{},"\xff'))
        try:
            assert isinstance(wire.decode(bytes(data)), dict)
        except GpusimError:
            refusals += 1
    assert 500 < refusals < 2000


def framed(header):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(4, "little") + text


@pytest.mark.parametrize(
    "data",
    [
        b"",
        pickle.dumps({"call": "reset"}),
        framed(b"[" * 100_000),
        framed([[], []]),
        framed([{}, [[["x"], "torch.float32", [10**12], [0]]]]),
        framed([{}, [[["x"], "torch.float32", [0, 10**30], [0, 1]]]]),
        framed([{}, [[["x"], "torch.float32", [-1], [0]]]]),
        framed([{}, [[["x"], "object", [0], [0]]]]),
        framed([{}, [[[], "torch.float32", [0], [0]]]]),
    ],
    ids=range(9),
)
def test_what_is_no_message_is_refused(data):
    with pytest.raises(GpusimError, match="message"):
        wire.decode(data)
