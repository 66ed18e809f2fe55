"""`gpusim VERB key=value ...`: a thin front end to one Hydra app per verb."""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpusim import __version__
from gpusim.cli.interrupts import no_lost_interrupts
from gpusim.cli.start_up import import_libraries
from gpusim.errors import GpusimError, unknown

# Each verb's purpose, and the keys that choose from a config group.
VERBS = {
    "train": ("train a policy", ("task", "algo")),
    "eval": ("evaluate a trained run, on any backend", ()),
    "bench": ("measure speed", ("bench",)),
    "check": ("import a robot, and see that it stands or holds its pose", ()),
    "fit": ("measure a real robot's motors from a log, or write a motion to log", ()),
    "play": ("watch a policy or a task, as a video or live in a browser", ()),
    "export": ("write a policy as ONNX, and check it in plain MuJoCo", ()),
    "serve": ("host a batch of envs for a learner in another process", ("task",)),
    "gather": ("turn a sweep's runs into a table and a plot", ()),
}


def _usage() -> str:
    verbs = "\n".join(f"  {verb:<8}{purpose}" for verb, (purpose, _) in VERBS.items())
    return (
        f"usage: gpusim VERB [key=value ...]\n\n{verbs}\n\n"
        "For example: gpusim train task=go1_flat\n`gpusim VERB --help` lists a verb's keys."
    )


def _parser(verb: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"gpusim {verb}", description=VERBS[verb][0], add_help=False)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("-h", "--help", action="store_true", help="show this, and the keys")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config")
    parser.add_argument("-p", "--package", help="with --cfg: print only this part")
    parser.add_argument("--resolve", action="store_true", help="with --cfg: resolve ${...}")
    parser.add_argument("-m", "--multirun", action="store_true", help="one run per value: seed=0,1")
    parser.add_argument("-cd", "--config-dir", help="a folder with your own configs and terms")
    parser.add_argument("-cn", "--config-name", default=verb, help="your own file for the verb")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    verb, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    # OpenMP's idle threads spin for milliseconds, which starves the rest when another program
    # wants a core. It reads this once, when PyTorch is imported.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "200")
    try:
        if verb in ("-h", "--help", "--version"):
            print(f"gpusim {__version__}" if verb == "--version" else _usage())
        elif verb in VERBS:
            with no_lost_interrupts():
                _run_verb(verb, arguments)
        else:
            raise unknown("verb", verb, VERBS)
    except GpusimError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0


def _run_verb(verb: str, arguments: list[str]) -> None:
    from hydra import version
    from hydra._internal.hydra import Hydra
    from hydra.core.global_hydra import GlobalHydra

    from gpusim.compose.configs import BUILT_IN, Configs
    from gpusim.compose.overrides import plain_errors
    from gpusim.sweep.launch import Sweep, plain_launcher_errors

    parser = _parser(verb)
    args = parser.parse_intermixed_args(arguments)
    configs, groups = Configs(args.config_dir), VERBS[verb][1]
    if args.help:
        print(parser.format_help())
        for path in [BUILT_IN / f"{verb}.yaml", *(configs.options(verb).values())]:
            print(_keys(path))
        for group in groups:
            print(f"{group}= takes: {', '.join(configs.options(group))}")
        return

    given = list(map({"bench": _for_bench, "play": _for_play}.get(verb, str), args.overrides))
    overrides = configs.overrides(given, groups, args.multirun)
    if args.multirun:  # each run gets a numbered folder inside `out`
        outs = [o.partition("=")[2] for o in overrides if o.lstrip("+").startswith("out=")]
        overrides += [f"hydra.sweep.dir={out}" for out in outs if out != "null"]
    version.setbase("1.3")
    job, ended = _Job(verb, configs, Sweep(given) if args.multirun and not args.cfg else None), []
    try:
        hydra = Hydra.create_main_hydra2(verb, configs.search_path())
        with plain_errors(), plain_launcher_errors():
            if args.cfg:
                hydra.show_cfg(args.config_name, overrides, args.cfg, args.package, args.resolve)
            elif args.multirun:
                batches = hydra.multirun(args.config_name, job, [*overrides, "hydra.mode=MULTIRUN"])
                ended = [run for batch in batches or () for run in batch]
                if ended:
                    sweep = shlex.quote(f"sweep={ended[0].hydra_cfg.hydra.sweep.dir}")
                    print(f"To compare: gpusim gather {sweep}")
            else:
                ended = [hydra.run(args.config_name, job, [*overrides, "hydra.mode=RUN"])]
    finally:
        GlobalHydra.instance().clear()
    if errors := [run.return_value for run in ended if run.return_value]:
        raise GpusimError("\n".join(errors))


def _for_bench(override: str) -> str:
    """Benchmarks sweep lists of tasks and algorithms, and Hydra keeps those keys for its groups."""
    override = re.sub(r"^\+*algo=", "compared=", override)
    return re.sub(r"^\+*task\.", "each_task.", re.sub(r"^\+*task=", "tasks=", override))


def _for_play(override: str) -> str:
    """`task` holds changes, to a run's task or to the one that `task=NAME` names."""
    return re.sub(r"^\+*task=(?!\{)", "task_name=", override)


def _keys(path: Path) -> str:
    """A config file with its comments, less Hydra's own lines."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return "\n".join(line for line in lines if not line.startswith(("defaults:", "# @package")))


class _Job:
    """What Hydra calls for each run. It returns its error, so that the rest of a sweep goes on."""

    def __init__(self, verb: str, configs: Any, sweep: Any) -> None:
        self._verb, self._configs, self._sweep = verb, configs, sweep

    def __call__(self, config: Any) -> str | None:
        from hydra.core.hydra_config import HydraConfig

        from gpusim.compose.overrides import key_of, plain, plain_errors

        hydra = HydraConfig.get()
        typed = list(map(key_of, hydra.overrides.task))
        try:
            with plain_errors():
                values = plain(config)
            if self._sweep:
                folder = Path(hydra.sweep.dir, str(hydra.job.num)).expanduser()
                self._sweep.run(self._work, values, typed, folder)
            else:
                self._work(values, typed)
        except GpusimError as error:
            return f"run {hydra.job.num}: {error}" if self._sweep else str(error)
        return None

    def _work(self, values: dict[str, Any], typed: list[str]) -> None:
        import_libraries(self._verb)
        from gpusim.cli import verbs
        from gpusim.verbs.request import Request

        with self._configs.naming_files(typed):
            getattr(verbs, f"run_{self._verb}")(Request(values, typed, self._configs))
