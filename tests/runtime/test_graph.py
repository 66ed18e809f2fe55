"""The order of a capture's steps, on a stand-in for `torch.cuda`, and replays on a real GPU."""

import gc
import warnings
from contextlib import contextmanager
from unittest.mock import MagicMock, create_autospec

import pytest
import torch

from gpusim.runtime.graph import EAGER_CALLS, Graph, drop_recordings, forbid_capture

GPU = torch.device("cuda", 1)


@pytest.fixture
def cuda(monkeypatch):
    """It checks each call against the signature of the real one."""
    fake, signature = MagicMock(capturing=False), create_autospec(torch.cuda.graph)
    fake.is_current_stream_capturing = lambda: fake.capturing
    fake.CUDAGraph = create_autospec(torch.cuda.CUDAGraph)
    fake.replay = fake.CUDAGraph.return_value.replay

    @contextmanager
    def graph(*args, **options):
        signature(*args, **options)
        fake.capturing, fake.options = True, options
        try:
            yield
        finally:
            fake.capturing = False

    fake.graph = graph
    monkeypatch.setattr(torch, "cuda", fake)
    return fake


def run(work, times=EAGER_CALLS + 3, device=GPU):
    graph = Graph(work, device, "the work")
    for _ in range(times):
        graph()
    return graph


def test_off_cuda_it_just_calls():
    work = MagicMock()
    assert not run(work, 9, torch.device("cpu")).captured and work.call_count == 9


def test_it_records_once_on_its_own_device_and_with_no_garbage_about(cuda):
    class Cycle:
        def __del__(self):
            freed.append(cuda.capturing)

    def work():
        calls.append((cuda.capturing, gc.isenabled(), len(freed)))
        garbage = Cycle()
        garbage.itself = garbage

    calls, freed = [], []
    graph = run(work)
    assert calls[EAGER_CALLS:] == [(True, False, EAGER_CALLS)]
    assert not any(freed) and gc.isenabled() and cuda.replay.call_count == 3
    cuda.Stream.assert_called_once_with(GPU)
    assert cuda.options["stream"] is cuda.Stream.return_value
    graph.close()
    assert not graph.captured and cuda.CUDAGraph.return_value.reset.called


def test_an_inner_graph_is_part_of_the_outer(cuda):
    work = MagicMock()
    inner = Graph(work, GPU, "the inner work")
    outer = run(inner)
    assert outer.captured and not inner.captured and work.call_count == EAGER_CALLS + 1
    drop_recordings()
    assert not outer.captured


@pytest.mark.parametrize("fault", ["waits for the device at", "not permitted", "it counts"])
def test_what_cannot_be_replayed_stays_eager_with_a_notice(cuda, fault, caplog):
    def work():
        if "waits" in fault and cuda.set_sync_debug_mode.call_count == 1:
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        if "permitted" in fault and cuda.capturing:
            raise RuntimeError("operation not permitted when stream is capturing")
        if "counts" in fault:
            forbid_capture("it counts")
        done.append(None)

    done = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "zeros", MagicMock())
        assert not run(work, 8).captured
    assert len(done) == 8 and not cuda.replay.called and gc.isenabled()
    assert caplog.text.count("the work can't run as a CUDA graph") == 1 and fault in caplog.text


@pytest.mark.gpu
@pytest.mark.parametrize("waits", [False, True])
def test_replays_do_the_work(waits):
    total = torch.zeros(4, device="cuda")
    graph = run(lambda: total.add_(total.sum().item() * 0 + 1 if waits else 1), 9, total.device)
    assert graph.captured != waits and total.tolist() == [9] * 4
