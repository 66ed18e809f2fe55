"""The viewer's inputs. What a browser sends waits in an `Inbox` for the simulation's thread."""

import math
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from gpusim.env.declaration import Channel
from gpusim.viewer import readouts
from gpusim.viewer.commands import SteeredCommand

_TYPING_SECONDS = 3.0  # an emptied box is left alone this long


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

    The box is for text, and `readouts.STYLE` hides the slider's own: viser's boxes for numbers
    turn "-0" into "0" as it is typed, and -0.5 becomes 0.5.
    """

    def __init__(
        self, gui: Any, inbox: Inbox, channel: Channel, changed: Callable[[], None]
    ) -> None:
        self._changed, self._range, self._typed_at = changed, channel.range, -math.inf
        low, high = map(float, channel.range)
        self.value = min(max(0.0, low), high)
        step = 10.0 ** math.floor(math.log10((high - low or 1.0) / 30))
        label = f"{channel.name} ({channel.unit})" if channel.unit else channel.name
        self._box = gui.add_text(label, "")
        self._slider = gui.add_slider("", low, high, step, self.value, visible=high > low)
        self._warning = gui.add_html("")
        self._box.on_update(inbox.deliver(self._typed))
        self._slider.on_update(inbox.deliver(self._dragged))

    def set(self, value: float) -> None:
        self._limit(value)
        self._box.value, self._slider.value = f"{self.value:.4g}", self.value

    def nearest(self, value: float) -> float:
        return min(max(value, self._range[0]), self._range[1])

    def follow(self, value: float) -> None:
        """Show a value that isn't the user's. It stays out of the box, where they may be typing."""
        if self.nearest(value) != self.value:
            self._slider.value = self.value = self.nearest(value)

    def clear(self) -> None:
        self._box.value = self._warning.content = ""

    def refill(self) -> None:
        if not self._box.value.strip() and time.monotonic() > self._typed_at + _TYPING_SECONDS:
            self.set(self.value)

    def set_range(self, low: float, high: float) -> None:
        self._range = self._slider.min, self._slider.max = float(low), float(high)
        self._slider.visible = high > low
        if not low <= self.value <= high:
            self.set(self.value)

    def _limit(self, value: float) -> None:
        self.value, (low, high) = self.nearest(value), self._range
        outside = f"{value:g} is outside {low:g} to {high:g}, so {self.value:g} is used."
        self._warning.content = "" if value == self.value else readouts.warning(outside)

    def _typed(self, text: str) -> None:
        """The box is left alone, as the user may be halfway through a number."""
        value, self._typed_at = math.nan, time.monotonic()
        with suppress(ValueError):
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        if math.isnan(value):
            kept = f"Type a number, such as 0.5. Until then {self.value:g} is used."
            self._warning.content = readouts.warning(kept) if text.strip(" +-.,") else ""
        else:
            self._limit(value)
            self._slider.value = self.value
        self._changed()

    def _dragged(self, value: float) -> None:
        self._limit(value)
        self._box.value = f"{self.value:.4g}"
        self._changed()


class CommandControls:
    """The task draws the command, until the user sets one of its values."""

    def __init__(self, gui: Any, inbox: Inbox, command: SteeredCommand) -> None:
        self.command, self.channels = command, command.channels()
        self._numbers = [NumberInput(gui, inbox, channel, self._hold) for channel in self.channels]
        self._drawn = gui.add_checkbox("as in training", True)
        self._drawn.on_update(inbox.deliver(lambda on: self._release() if on else self._hold()))

    def set(self, values: list[float]) -> None:
        for number, value in zip(self._numbers, values, strict=True):
            number.set(value)
        self._hold()

    def zero(self) -> None:
        """Or as near to it as the ranges allow."""
        for number in self._numbers:
            number.set(number.nearest(0.0))
        self._hold()

    def follow(self) -> None:
        for number, value in zip(self._numbers, self.command.values(), strict=True):
            if self._drawn.value:
                number.follow(value)
            else:
                number.refill()

    def update_ranges(self) -> None:
        for number, channel in zip(self._numbers, self.command.channels(), strict=True):
            number.set_range(*channel.range)
        if not self._drawn.value:
            self._hold()

    def _release(self) -> None:
        self.command.hold(None)
        for number in self._numbers:
            number.clear()

    def _hold(self) -> None:
        self._drawn.value = False
        self.command.hold([number.value for number in self._numbers])
