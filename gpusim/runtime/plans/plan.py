"""A plan is stages of tasks. Threads take the tasks in order, and a stage waits for the one before.

Which thread runs a task changes only the scratch memory that it uses. So if no two tasks of a stage
write the same place, the results are the same for any number of threads. A thread waits for tasks
and never for another thread, so one that has lost its core holds up only the task that it began.
"""

import ctypes
import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gpusim.codegen.entry import ENTRY
from gpusim.runtime.plans.blocks import ITEM, Word, aligned_zeros, terms_of
from gpusim.runtime.plans.calls import Call, compiled
from gpusim.runtime.threads import on_each_thread

_RUNNER = f"""\
typedef long long word;
struct Task {{ word waits_for, start, end, item, steps; }};
struct Plan {{
  word taken, apart[15], finished, away[15], joined;
  word total, first_round, per_round; const Task* tasks; const word* calls;
  word* arguments; word arguments_pitch; void (*yield)();
}};

static void run(const Plan& plan, const Task& task, word thread, word round) {{
  word* const arguments = plan.arguments + thread * plan.arguments_pitch;
  for (word step = 0; step < task.steps; ++step)
    for (const word* next = plan.calls + task.start; next < plan.calls + task.end;) {{
      const auto function = (void (*)(word*))*next++;
      const word count = *next++;
      for (word k = 0; k < count; ++k, next += 5)
        arguments[k] = next[0] + next[1] * task.item + next[2] * step + next[3] * thread + next[4] * round;
      function(arguments);
    }}
}}

extern "C" void {ENTRY}(Plan* shared) {{
  const word thread = __atomic_fetch_add(&shared->joined, 1, __ATOMIC_RELAXED);
  const Plan& plan = *shared;
  for (word k, spins = 0; (k = __atomic_load_n(&shared->taken, __ATOMIC_RELAXED)) < plan.total;) {{
    const word round = k / plan.per_round;
    const Task& task = plan.tasks[k % plan.per_round];
    if (__atomic_load_n(&shared->finished, __ATOMIC_ACQUIRE) < round * plan.per_round + task.waits_for) {{
      if (++spins > 4000) plan.yield();  // the thread that it waits for may need this core
    }} else if (__atomic_compare_exchange_n(&shared->taken, &k, k + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {{
      run(plan, task, thread, plan.first_round + round);
      __atomic_fetch_add(&shared->finished, 1, __ATOMIC_RELEASE);
      spins = 0;
    }}
  }}
}}
"""  # noqa: E501
_JOINED = 32  # the place of that word in the struct


@dataclass(frozen=True)
class Job:
    """A task for each of `items`, which makes the `calls` in order, `steps` times over."""

    calls: Sequence[Call]
    items: Sequence[int] = (0,)
    steps: int = 1


Stage = Sequence[Job]


@dataclass
class PlanTally:
    """Totals over all the plans that have run, for benchmarks."""

    seconds: float = 0.0
    shared_seconds: float = 0.0  # in those that have work for several threads
    multiply_adds: int = 0


TALLY = PlanTally()


def in_blocks(
    count: int, size: int, calls: Callable[[Word, int], list[Call]], steps: int = 1
) -> list[Job]:
    """The jobs that make `calls(first, length)` for each block of `count` things."""
    whole, rest = divmod(count, size)
    # Kernels prefetch the next block's memory, so those that run together should lie apart.
    stride = next(k for k in range(int(0.38 * whole), whole + 2) if math.gcd(k, whole) == 1)
    jobs = [Job(calls(ITEM * size, size), [k * stride % whole for k in range(whole)], steps)]
    return jobs + ([Job(calls(whole * size, rest), steps=steps)] if rest else [])


class CallPlan:
    """`threads` may be no more than the blocks of `per_thread` in its calls were made for."""

    def __init__(self, stages: Iterable[Stage], threads: int = 1) -> None:
        self._stages = stages = [stage for stage in stages if stage]
        code: list[int] = []
        tasks: list[tuple[int, ...]] = []
        for stage in stages:
            earlier = len(tasks)
            for job in stage:
                start = len(code)
                for call in job.calls:
                    code += [call.address, len(call.words)]
                    code += [term for word in call.words for term in terms_of(word)]
                tasks += [(earlier, start, len(code), item, job.steps) for item in job.items]
        self._code, self._tasks = np.array(code, np.int64), np.array(tasks, np.int64)
        self._widest = max(sum(len(job.items) for job in stage) for stage in stages)
        self._multiply_adds = sum(
            call.multiply_adds * job.steps * len(job.items)
            for stage in stages
            for job in stage
            for call in job.calls
        )
        self._threads = min(threads, self._widest)

        most = max(len(call.words) for stage in stages for job in stage for call in job.calls)
        self._arguments = aligned_zeros(self._threads, most + 32, dtype=np.int64)
        self._words = words = aligned_zeros(_JOINED + 9, dtype=np.int64).numpy()
        words[_JOINED + 3 : _JOINED + 6] = len(tasks), *map(_address, (self._tasks, self._code))
        words[_JOINED + 6 :] = self._arguments.data_ptr(), most + 32, _yield_function()
        self._runner, self._pointer = compiled(_RUNNER), ctypes.c_void_p(_address(words))

    def run(self, first_round: int = 0, rounds: int = 1, leave_out: int = 0) -> None:
        """It stops short of the last `leave_out` tasks."""
        words, started = self._words, time.perf_counter()
        words[: _JOINED + 1] = 0
        words[_JOINED + 1], words[_JOINED + 2] = rounds * len(self._tasks) - leave_out, first_round
        on_each_thread(self._runner, self._pointer, self._threads)
        elapsed = time.perf_counter() - started
        TALLY.seconds += elapsed
        TALLY.shared_seconds += elapsed if self._widest > 1 else 0.0
        TALLY.multiply_adds += rounds * self._multiply_adds


def _address(array: np.ndarray) -> int:
    return array.ctypes.data


def _yield_function() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0
