"""Traced kernels against eager PyTorch, which defines what they must do."""

import pytest
import torch
from tracing.random_terms import TABLE, RandomTerms

from gpusim.env.state.memory import Memory
from gpusim.runtime import count_launches
from gpusim.tracing import Fuser
from gpusim.tracing.indexing import MOVING
from gpusim.tracing.pointwise import BINARY, IN_RESULT_TYPE, PREDICATES
from gpusim.tracing.reductions import ACCUMULATING, REDUCTIONS

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
CPU = torch.device("cpu")


def fused(memory, function):
    fuser = Fuser(memory, None)
    stage = fuser.stage("test", function)
    assert fuser.complete
    return stage


@pytest.mark.parametrize(("envs", "seed"), [(11, 0), (1, 1), (1, 2)])
def test_random_terms_give_pytorchs_values(envs, seed):
    memory = Memory(envs, CPU, 0)
    terms = RandomTerms(memory, seed)
    with torch.no_grad():
        terms.compare(fused(memory, terms)())


def test_the_random_terms_use_every_covered_operation():
    terms = RandomTerms(Memory(5, CPU, 0), 0)
    with count_launches() as launches:
        terms()
    used = {launch.name.split(".")[1].strip("_") for launch in launches}
    tables = (BINARY, IN_RESULT_TYPE, PREDICATES, ACCUMULATING, REDUCTIONS, MOVING)
    assert {name for table in tables for name in table} - used == {"matmul"}  # it becomes mm


def accumulated(x, y):
    total = torch.zeros(len(x), 3, device=x.device)
    total += x[:, :3]
    total[:, 1] *= 2
    total[:, [2, 0]] = y[:, :2]
    return total


def idioms(device):
    """Functions of two (envs, 6) tensors, as people write them in terms."""
    table, picks = TABLE.to(device), torch.tensor([5, 0, -2], device=device)
    layers = [torch.nn.Linear(6, 64), torch.nn.ELU(), torch.nn.Linear(64, 2)]
    network, per_joint = torch.nn.Sequential(*layers).to(device), torch.nn.Linear(2, 4).to(device)
    return [
        lambda x, y: x.view(-1, 2, 3).sum(1, keepdim=True).expand(-1, 2, 3).flatten(1),
        lambda x, y: torch.cat([x[:, picks], y[:, [1, 4]], x[:, 1:5:2], x[:, :0]], 1),
        lambda x, y: (x.view(-1, 2, 3) @ y.view(-1, 3, 2)).flatten(1),
        lambda x, y: x.view(-1, 2, 3)[:, [1, 0], [2, 2]] + x.view(-1, 3, 2)[..., [1], :][:, 0],
        lambda x, y: table[(y[:, 0] > 0).long() - 1, :, (y[:, 1] > 0).long()],
        lambda x, y: x * torch.linspace(1, 2, 6, device=device) * x.new_tensor([1, 2, 3] * 2),
        lambda x, y: table[0, 0].repeat(len(x), 3) + x[:, :2].repeat(1, 3),
        lambda x, y: network(x),
        lambda x, y: per_joint(torch.stack([x, y], -1)).sum(2),
        lambda x, y: torch.distributions.Normal(x, 2.0, validate_args=False).log_prob(y),
        lambda x, y: x[:, :3] * torch.tensor([3.0, 1.0, 2.0]).sort().values.to(device),
        lambda x, y: x[:, :2] - x.new_tensor([1.0, 2.0]).repeat(len(x), 1),
        accumulated,
    ]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("envs", [1, 6, 37])  # with 6, shapes can't tell the axes apart
def test_common_idioms_are_traced(envs, device):
    memory = Memory(envs, torch.empty(0, device=device).device, 0)
    x, y = (memory.scratch(6).copy_(memory.uniform(6, -2, 2)) for _ in range(2))
    fuser = Fuser(memory, None)
    terms = [fuser.term(str(k), lambda f=f: f(x, y)) for k, f in enumerate(idioms(device))]
    stage = fuser.stage("test", lambda: [term() for term in terms])
    assert fuser.untraceable == {}
    with torch.no_grad():
        torch.testing.assert_close(stage(), [term() for term in terms], atol=1e-5, rtol=1e-5)


def test_a_phase_a_hash_and_shared_tensors_of_any_type_stay_exact():
    memory = Memory(900, CPU, 0)
    steps = memory.scratch(dtype=torch.int32).copy_(torch.arange(900))
    shared = [torch.ones((), dtype=dtype) for dtype in (torch.int64, torch.bool, torch.float64)]

    def terms():
        time, hashed = steps * 0.02, (steps.long() * 1103515245 + 12345) % 1000
        return [time % 0.8 / 0.8, time // 0.1, hashed, torch.full_like(steps, 0.7)] + [
            steps * tensor for tensor in shared
        ]

    stage = fused(memory, terms)
    for value in (0, 2**40 + 1):
        for tensor in shared:
            tensor.copy_(torch.tensor(value))
        torch.testing.assert_close(stage(), terms(), atol=0, rtol=0)


def test_sines_are_within_two_ulps_at_any_angle():
    memory = Memory(4000, CPU, 0)
    x = memory.scratch(3)
    x[:, 0] = memory.uniform(1, -7, 7)[:, 0]
    x[:, 1] = torch.arange(4000.0, dtype=torch.float64) * 15 * torch.pi / 2  # zeros and peaks
    x[:, 2] = -torch.logspace(-20, 20, 4000)
    x[:2, 0] = torch.tensor([torch.nan, torch.inf])
    ours = torch.stack(fused(memory, lambda: [x.sin(), x.cos()])()).double()
    exact = torch.stack([x.double().sin(), x.double().cos()])
    torch.testing.assert_close(ours, exact, atol=0, rtol=2 * 2.0**-23, equal_nan=True)
    assert ours.nan_to_num().abs().max() == 1


KEPT, OWN = [], torch.Generator()


def swallowing(x):
    try:
        return x.sort(1).values
    except Exception:
        return x


@pytest.mark.parametrize(
    "function, reason",
    [
        (lambda x: x - x.mean(0), "across envs"),
        (lambda x: x - x.mean(), "across envs"),
        (lambda x: x - x[0], "across envs"),
        (lambda x: x + x.T, "across envs"),
        (lambda x: x.roll(1, 0), "across envs"),
        (lambda x: x[torch.tensor([1, 0, 2, 3])], "across envs"),
        (lambda x: x[(x[:, 0] > 0).long()], "across envs"),
        (lambda x: x + TABLE[:, 0, :1], "across envs"),
        (lambda x: x.flatten().view(4, 4), "failed when traced"),
        (lambda x: x * x[:, 0].tolist()[0], "reads a tensor's values"),
        (lambda x: torch.from_numpy(x.numpy() + 1), "reads a tensor's values"),
        (lambda x: x if TABLE.sum() > 0 else -x, "reads a tensor's values"),
        (lambda x: x[x > 0].sum() + x, "indexes with a mask"),
        (lambda x: x.half().float(), "float16"),
        (lambda x: x.view(torch.int32).float(), "another type"),
        (swallowing, "aten.sort"),
        (lambda x: x + torch.rand(()), "a draw per env"),
        (lambda x: torch.rand(4, 4, generator=OWN.manual_seed(0)), "generator of its own"),
        (lambda x: x + TABLE.mul_(1).sum(), "changes a tensor"),
        (lambda x: KEPT.append(2 * x) or x, "keeps a tensor"),
    ],
)
def test_what_a_kernel_cannot_do_is_untraceable(function, reason, caplog):
    memory = Memory(4, torch.device("cpu"), 0)  # square, so that shapes can't tell the axes apart
    x, fuser = memory.scratch(4).copy_(memory.normal(4)), Fuser(memory, None)
    term = fuser.term("task.rewards.mine", lambda: function(x))
    stage = fuser.stage("test", lambda: term() * 2)
    assert reason in fuser.untraceable["task.rewards.mine"]
    assert caplog.text.count("task.rewards.mine can't be traced into a kernel") == 1
    state = memory.random.get_state()
    ours = stage()
    memory.random.set_state(state)
    assert torch.equal(ours, term() * 2)
