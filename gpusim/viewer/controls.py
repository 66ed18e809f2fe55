"""The viewer's inputs. What a browser sends waits in an `Inbox` for the simulation's thread."""

import math
import queue
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from gpusim.env.declaration import Channel
from gpusim.viewer import readouts
from gpusim.viewer.commands import SteeredCommand


class Inbox:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def deliver(self, handler: Callable[[Any], object]) -> Callable[[Any], Any]:
        """A callback for viser. As a coroutine, it keeps the order of the keystrokes."""

        async def callback(event: Any) -> None:
            if event.client is not None:  # else the server itself has set the value
                self._jobs.put(partial(handler, event.target.value))

        return callback

    def work(self, seconds: float) -> bool:
        """Handle all that waits, or else what first comes in this time. Returns if anything did."""
        handled = False
        with suppress(queue.Empty):
            while True:
                self._jobs.get(timeout=0 if handled else max(seconds, 0))()
                handled = True
        return handled


class NumberInput:
    """A box and a slider for one value, which stays in its range.

    The box is for text, and the slider is the kind that has no box of its own: viser's boxes for
    numbers turn "-0" into "0" as it is typed, and -0.5 becomes 0.5.
    """

    def __init__(
        self, gui: Any, inbox: Inbox, channel: Channel, changed: Callable[[], None]
    ) -> None:
        self._changed, self._range = changed, channel.range
        low, high = map(float, channel.range)
        self.value = min(max(0.0, low), high)
        step = 10.0 ** math.floor(math.log10((high - low or 1.0) / 30))
        label = f"{channel.name} ({channel.unit})" if channel.unit else channel.name
        self._box = gui.add_text(label, f"{self.value:.4g}")
        self._slider = gui.add_multi_slider("", low, high, step, (self.value,), visible=high > low)
        self._warning = gui.add_html("")
        self._box.on_update(inbox.deliver(self._typed))
        self._slider.on_update(inbox.deliver(self._dragged))

    def set(self, value: float) -> None:
        self._limit(value)
        self._box.value, self._slider.value = f"{self.value:.4g}", (self.value,)

    def show(self, value: float) -> None:
        """A value that isn't the user's needs no warning."""
        self.set(min(max(value, self._range[0]), self._range[1]))

    def set_range(self, low: float, high: float) -> None:
        self._range = self._slider.min, self._slider.max = float(low), float(high)
        self._slider.visible = high > low
        if not low <= self.value <= high:
            self.set(self.value)

    def _limit(self, value: float) -> None:
        low, high = self._range
        self.value = min(max(value, low), high)
        outside = f"{value:g} is outside {low:g} to {high:g}, so {self.value:g} is used."
        self._warning.content = "" if value == self.value else readouts.warning(outside)

    def _typed(self, text: str) -> None:
        """The box is left alone, as the user may be halfway through a number."""
        value = math.nan
        with suppress(ValueError):
            value = float(text)
        if math.isnan(value):
            unfinished, kept = not text.strip(" +-."), f"Not a number, so {self.value:g} is used."
            self._warning.content = "" if unfinished else readouts.warning(kept)
        else:
            self._limit(value)
            self._slider.value = (self.value,)
        self._changed()

    def _dragged(self, values: tuple[float]) -> None:
        self._limit(values[0])
        self._box.value = f"{self.value:.4g}"
        self._changed()


class CommandControls:
    """The task draws the command, until the user sets one of its values."""

    def __init__(self, gui: Any, inbox: Inbox, command: SteeredCommand) -> None:
        self.command, self.channels = command, command.channels()
        self._numbers = [NumberInput(gui, inbox, channel, self._hold) for channel in self.channels]
        self._drawn = gui.add_checkbox("as in training", True)
        self._drawn.on_update(inbox.deliver(lambda on: command.hold(None) if on else self._hold()))

    def set(self, values: list[float]) -> None:
        for number, value in zip(self._numbers, values, strict=True):
            number.set(value)
        self._hold()

    def zero(self) -> None:
        """Or as near to it as the ranges allow."""
        for number in self._numbers:
            number.show(0.0)
        self._hold()

    def follow(self) -> None:
        if self._drawn.value:
            for number, value in zip(self._numbers, self.command.values(), strict=True):
                number.show(value)

    def update_ranges(self) -> None:
        for number, channel in zip(self._numbers, self.command.channels(), strict=True):
            number.set_range(*channel.range)
        if not self._drawn.value:
            self._hold()

    def _hold(self) -> None:
        self._drawn.value = False
        self.command.hold([number.value for number in self._numbers])
