"""The side panel: the buttons, a folder for each command, the terrain, and the readouts."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpusim.env.declaration import Channel
from gpusim.viewer import readouts
from gpusim.viewer.commands import SteeredCommand
from gpusim.viewer.controls import CommandControls, Inbox, NumberInput
from gpusim.viewer.playback import Playback

_MEAN_SECONDS, _GAIT_SECONDS = 1.0, 2.0
_PUSH = Channel("push", "m/s", (0.0, 10.0))


class Panel:
    """All browser tabs share it. `about` has the first rows of its status table."""

    def __init__(
        self, gui: Any, playback: Playback, commands: list[SteeredCommand], about: Mapping[str, str]
    ) -> None:
        self._gui, self._playback, self._about = gui, playback, about
        self.inbox, self.paused = Inbox(), False
        env = playback.env
        window, gait = (max(1, round(span / env.dt)) for span in (_MEAN_SECONDS, _GAIT_SECONDS))
        self._measured: list[deque[list[float]]] = [deque(maxlen=window) for _ in commands]
        self._rewards: deque[list[float]] = deque(maxlen=window)
        self._contacts: deque[list[float]] = deque(maxlen=gait)
        self._feet = env.robot.feet if hasattr(type(env.state), "foot_contact") else []

        gui.add_html(readouts.STYLE)
        self._status = gui.add_html("")
        self._pause = self._button("Pause", lambda: self._set_paused(True), icon="player-pause")
        look = {"icon": "player-play", "color": "green", "visible": False}
        self._play = self._button("Play", lambda: self._set_paused(False), **look)
        gui.add_button_group("", ["Step", "Reset"]).on_click(self.inbox.deliver(self._clicked))
        self.controls, self._tables = {}, []
        self._push: NumberInput | None = None
        if commands:
            self._button("Zero the commands", self._zero)
        for command in commands:
            with gui.add_folder(f"Command: {command.name}"):
                self._tables.append(gui.add_html(""))
                self.controls[command.name] = CommandControls(gui, self.inbox, command)
        if terrain := env.scene.terrain:
            with gui.add_folder("Terrain"):
                kinds = [f"{k}: {kind}" for k, kind in enumerate(terrain.kinds)]
                self._choose_tile("level", [str(k) for k in range(len(terrain.origins))])
                self._choose_tile("column", kinds)
        if env.parts.base_qvel is not None:
            with gui.add_folder("Disturb"):
                self._push = speed = NumberInput(gui, self.inbox, _PUSH, lambda: None)
                speed.set(1.0)
                self._button("Push", lambda: playback.push(speed.value))
        self._metric_names = [name for name in env.terms.metrics if name not in env.final_metrics]
        with gui.add_folder("Metrics", visible=bool(self._metric_names)):
            self._metrics = gui.add_html("")
        with gui.add_folder(f"Foot contacts, last {_GAIT_SECONDS:g} s", visible=bool(self._feet)):
            self._gait = gui.add_html("")
        self._per = 1 / env.dt if env.config.reward_per_second else 1.0
        unit = "second" if env.config.reward_per_second else "step"
        with gui.add_folder(f"Rewards per {unit}, last {_MEAN_SECONDS:g} s"):
            self._terms = gui.add_html("")

    def step(self) -> None:
        env = self._playback.env
        self._playback.step()
        self._rewards.append([value.item() for value in env.reward_terms().values()])
        for history, controls in zip(self._measured, self.controls.values(), strict=True):
            history.append(controls.command.measured())
        if self._feet:
            self._contacts.append(env.state.foot_contact[0].tolist())

    def update(self) -> None:
        playback, env = self._playback, self._playback.env
        status = {
            **self._about,
            "policy": playback.driver.label,
            **playback.status(),
            "time": f"{playback.steps * env.dt:.2f} s" + ", paused" * self.paused,
            "episode": f"{env.steps.item() * env.dt:.2f} s",
            "falls": f"{playback.falls}, the last {playback.last_fall}" if playback.falls else "0",
        }
        self._status.content = readouts.table("status", status.items())
        for table, history, controls in zip(
            self._tables, self._measured, self.controls.values(), strict=True
        ):
            command = controls.command
            mean = np.mean(history or [command.measured()], axis=0).tolist()
            table.content = readouts.command(
                command.name, controls.channels, command.values(), mean
            )
            controls.follow()
        if self._push:
            self._push.refill()
        metrics = env.metrics()
        rows = [(name, f"{metrics[name].item():z.3f}") for name in self._metric_names]
        self._metrics.content = readouts.table("metrics", rows)
        terms = np.mean(self._rewards or [[0.0] * len(env.terms.rewards)], axis=0) * self._per
        self._terms.content = readouts.rewards(dict(zip(env.terms.rewards, terms, strict=True)))
        contacts = {
            env.parts.body_names[foot] or f"body {foot}": [row[k] for row in self._contacts]
            for k, foot in enumerate(self._feet)
        }
        self._gait.content = readouts.feet(contacts, self._contacts.maxlen or 1)

    def _button(self, label: str, action: Callable[[], None], **look: Any) -> Any:
        button = self._gui.add_button(label, **look)
        button.on_click(self.inbox.deliver(lambda _: action()))
        return button

    def _choose_tile(self, axis: str, options: list[str]) -> None:
        def move(option: str) -> None:
            index.fill_(options.index(option))
            self._reset()

        index = getattr(self._playback.env.ground, axis)
        dropdown = self._gui.add_dropdown(axis, options, initial_value=options[index])
        dropdown.on_update(self.inbox.deliver(move))

    def _set_paused(self, paused: bool) -> None:
        self.paused, self._play.visible, self._pause.visible = paused, paused, not paused

    def _clicked(self, label: str) -> None:
        if label == "Reset":
            self._reset()
        else:
            self._set_paused(True)
            self.step()

    def _reset(self) -> None:
        self._playback.reset()
        for history in (*self._measured, self._rewards, self._contacts):
            history.clear()

    def _zero(self) -> None:
        for controls in self.controls.values():
            controls.zero()
