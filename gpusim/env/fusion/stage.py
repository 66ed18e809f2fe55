"""A stage of the env's step as a kernel, or else as it is, with a notice."""

from collections.abc import Callable

from gpusim.backends.simulator import Simulator
from gpusim.env.fusion.kernel import fuse
from gpusim.env.fusion.value import Untraceable
from gpusim.env.memory import Memory
from gpusim.errors import notice


def fastest(
    name: str,
    stage: Callable[[], None],
    forget: Callable[[], object],
    memory: Memory,
    sim: Simulator,
    threads: int,
    trusted: bool,
) -> Callable[[], None]:
    """`forget` drops the readings that the env has cached, which in a trace hold no values."""

    def traced() -> None:
        try:
            stage()
        finally:
            forget()

    fields = [*sim.state.values(), *sim.params.values(), *vars(sim.bodies).values()]
    try:
        return fuse(traced, memory, fields, threads, f"the task's {name}", trusted)
    except Untraceable as error:
        culprit = getattr(error, "__notes__", ["a term"])[0]
        notice(
            f"{culprit} can't be traced into a kernel: it {error}. So the task's {name} run in"
            " plain PyTorch, which is slower."
        )
        return stage
