"""The live viewer: a server for the browser, and the loop that steps the env in real time."""

import errno
import math
import socket
import time
from collections.abc import Mapping

from gpusim.errors import GpusimError, import_extra, notice
from gpusim.viewer.commands import SteeredCommand, steerable
from gpusim.viewer.panel import Panel
from gpusim.viewer.playback import Playback

_USUAL_PORT = 8080
_SCENE_PERIOD, _PANEL_PERIOD, _CHECKPOINT_PERIOD = 0.015, 0.1, 1.0  # s
_MOST_LAG = 0.1  # s, that the simulation hurries to make up


class _Timer:
    def __init__(self, period: float) -> None:
        self._period, self._last = period, -math.inf

    def due(self) -> bool:
        if due := time.monotonic() - self._last >= self._period:
            self._last = time.monotonic()
        return due


def require_address(host: str, port: int | None) -> None:
    """viser would take another port without a word, or wait for ever on a wrong host."""
    try:
        family, *_, address = socket.getaddrinfo(host, port or 0, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise GpusimError(
                f"port {port} is in use. Give another port=, or leave it out for a free one."
            ) from error
        where = f"host={host}" + (f" port={port}" if port else "")
        raise GpusimError(
            f"can't listen on {where}. Give an address of this machine, such as 127.0.0.1, and a"
            " port from 1024 on."
        ) from error


def show_live(
    playback: Playback,
    held: Mapping[str, list[float]],
    about: Mapping[str, str],
    address: tuple[str, int | None],
    seconds: float | None,
) -> None:
    from gpusim.viewer.scene import (
        BrowserScene,  # its trimesh is slow to import, and a video needs none
    )

    viser, env = import_extra("viser", "play", "the live viewer"), playback.env
    commands, (host, port) = [SteeredCommand(env, name) for name in steerable(env)], address
    if host not in ("127.0.0.1", "localhost", "::1"):
        notice(f"anyone who can reach {host} can see and steer this viewer.")
    server = viser.ViserServer(host, _USUAL_PORT if port is None else port, "gpusim", verbose=False)
    try:
        server.gui.configure_theme(show_share_button=False, show_logo=False)
        server.gui.main_panel.dock_right()
        server.gui.main_panel.set_width(360)
        panel = Panel(server.gui, playback, commands, about)
        if "velocity" in panel.controls:
            panel.controls["velocity"].zero()
        for name, values in held.items():
            panel.controls[name].set(values)
        playback.reset()
        scene = BrowserScene(server, playback)
        shown = f"[{host}]" if ":" in host else host
        print(f"Open http://{shown}:{server.get_port()} in a browser. Ctrl-C stops it.", flush=True)
        timers = map(_Timer, (_SCENE_PERIOD, _PANEL_PERIOD, _CHECKPOINT_PERIOD))
        scene_timer, panel_timer, checkpoint_timer = timers
        due = time.monotonic()
        while playback.steps * env.dt < (seconds or math.inf):
            panel.inbox.work(_PANEL_PERIOD if panel.paused else due - time.monotonic())
            if not panel.paused and time.monotonic() >= due:
                panel.step()
                due = max(due + env.dt, time.monotonic() - _MOST_LAG)
            if checkpoint_timer.due() and playback.driver.refresh():
                for controls in panel.controls.values():
                    controls.update_ranges()
            with server.atomic():
                if scene_timer.due():
                    scene.show(playback.qpos, playback.ghost, playback.extras)
                if panel_timer.due():
                    panel.update()
    finally:
        server.stop()
