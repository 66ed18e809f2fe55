"""`train`: a new run, or more of a stored one."""

from pathlib import Path

from gpusim.files import folder_name, output_folder, require_free, write_json
from gpusim.learn.ranks import joined
from gpusim.learn.runs import folder
from gpusim.learn.runs.resume import resumed_config
from gpusim.learn.runs.run import Run
from gpusim.learn.training import train as training
from gpusim.learn.training.fine_tuning import inherited_keys
from gpusim.learn.training.loop import OnIteration
from gpusim.learn.training.presets import train_config
from gpusim.learn.training.served import with_served_task
from gpusim.verbs.evaluate import Evaluator
from gpusim.verbs.request import Request, pop_text


def train(request: Request, on_iteration: OnIteration | None = None) -> tuple[Run, bool]:
    """Also returns whether this process has the results: of several ranks, only the first has."""
    values = request.with_robot()
    out, resume = pop_text(values, "out"), pop_text(values, "resume")
    if resume is None:
        init = values["init"] = pop_text(values, "init")
        inherited = inherited_keys(init) if init else None
        config = train_config(with_served_task(values, request.typed), inherited)
    else:
        stored = Run(Path(resume).expanduser())
        config = resumed_config(stored, values, request.typed)

    def destination() -> Run:
        place = output_folder(out, Path("runs", folder_name(config.task.name)))
        if resume is None:
            require_free(place, folder.NAMES)
            return Run(place)
        is_elsewhere = out is not None and place.resolve() != stored.folder.resolve()
        return folder.copy_run(stored, place) if is_elsewhere else stored

    with joined(config.device, config.backend) as ranks:
        run = ranks.by_leader(destination)
        summary = training.train(config, run, resume is not None, ranks, on_iteration)
    if summary.get("eval") and not config.address:  # this machine may be unable to simulate that
        evaluator = Evaluator(run, config.seed + 1, config.backend, config.device, config.threads)
        if judged := evaluator.judge(summary["eval"], run.folder):
            write_json(run / "summary.json", summary | judged)
    return run, ranks.leads
