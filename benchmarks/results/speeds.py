"""The tables of the results page that come from benchmarks: each takes one's rows."""

from gpusim.benchmarks.peers.libraries import OURS
from gpusim.benchmarks.results.markdown import by, number
from gpusim.reports import Row


def _fps(row: Row) -> str:
    return number(row["fps"]) + (r"\*" if row["noisy"] else "")


def envs(rows: list[Row]) -> list[Row]:
    def name(row: Row) -> str:
        return f"{row['timed']} FPS, {row['actions']} actions"

    return [
        {"envs": f"{point[0]['num_envs']:,}"}
        | {name(row): _fps(row) for row in point}
        | {"real-time factor": point[-1]["real_time_factor"]}
        | {"peak MB": point[0]["peak_memory_mb"]}
        for point in by("num_envs", rows)
    ]


def served(rows: list[Row]) -> list[Row]:
    return [{row["mode"]: f"{row['share_of_local']:.0%}" for row in rows if row["mode"] != "env"}]


def rendering(rows: list[Row]) -> list[Row]:
    return [
        {"env+render FPS": line[0]["render"]} | {row["resolution"]: _fps(row) for row in line}
        for line in by("render", rows)
    ]


def meshes(rows: list[Row]) -> list[Row]:
    return [{f"`{row['renderer']}` frames/s": _fps(row) for row in rows}]


def peers(rows: list[Row]) -> list[Row]:
    def against_fastest(point: list[Row]) -> str:
        rival = max(point, key=lambda row: row["fps"])
        return f"{number(rival['speedup'], 2)} ({rival['peer']})"

    compared = [row for row in rows if "speedup" in row and row["peer"] != OURS]
    return [
        {"task": f"`{task[0]['task']}`"}
        | {
            f"`num_envs={point[0]['num_envs']}`": against_fastest(point)
            for point in by("num_envs", task)
        }
        for task in by("task", compared)
    ]


def kernel(rows: list[Row]) -> list[Row]:
    return [
        {
            "task": f"`{row['task']}`",
            "FLOP per step": row["operations"],
            "lost to divergence": f"{1 - row['operations_needed'] / row['operations']:.0%}",
            "share of peak": f"{row['share_of_peak']:.0%}",
        }
        for row in rows
    ]


def algorithms(rows: list[Row]) -> list[Row]:
    return [
        {
            "algo": f"`{row['algo']}`",
            "steps/s": row["train_steps_per_s"],
            "time in the env": f"{row['env_share']:.0%}",
            **_scaling(row.get("by_threads", [])),
            "ONNX inferences/s": row["onnx_predictions_per_s"],
        }
        for row in rows
    ]


def _scaling(by_threads: list[Row]) -> Row:
    """The prediction is Amdahl's law, from the serial share of one thread's time."""
    if not by_threads or "serial_share" not in by_threads[0]:
        return {}
    one, most = by_threads[0], by_threads[-1]
    predicted = one["train_steps_per_s"] / (one["serial_share"] + (1 - one["serial_share"]) / 16)
    return {
        "update's share of the CPU's peak": f"{most['update_share_of_peak']:.0%}",
        "against one thread": f"{most['speedup']:.2f}",
        "serial": f"{one['serial_share']:.1%}",
        "at most, predicted for 16 cores": round(predicted, -4),
    }


def buffers(rows: list[Row]) -> list[Row]:
    return [
        {
            "buffer": f"{row['library']}, {row['codec']}",
            "memory": f"{row['share_of_plain']:.1%}",
            "ms per batch": row["sample_ms"],
        }
        for row in rows
    ]


def engine(rows: list[Row]) -> list[Row]:
    def line(first: Row, *others: Row) -> Row:
        errors = [f"{first[key]:.0e}" for key in ("median_error", "p99_error") if key in first]
        return {
            "model": first["model"],
            "physics steps/s": first["physics_steps_per_s"],
            "× C MuJoCo": first["speedup"],  # noqa: RUF001
            "`qvel` error: median, 99%": ", ".join(errors),
        } | {f"`{row['engine']}`, × C MuJoCo": row["speedup"] for row in others}  # noqa: RUF001

    measured = [row for row in rows if "speedup" in row]
    return [line(*group) for group in by("model", measured)]


def fit(rows: list[Row]) -> list[Row]:
    return [
        {"value": f"`{row['value']}`", "determined": f"{row['determined']:.0%}"}
        | {
            f"{key} error": f"{row[f'{key}_error']:.2g} {row['unit']}"
            for key in ("median", "worst")
        }
        | {"in its 95% interval": f"{row['covered']:.0%}", "CPU s per fit": row["cpu_seconds"]}
        for row in rows
        if row["determined"]
    ]


fit_arm = fit
