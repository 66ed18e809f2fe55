"""Keep MuJoCo's warnings from leaving MUJOCO_LOG.TXT in the user's folder."""

from collections.abc import Iterator
from contextlib import contextmanager

import mujoco


@contextmanager
def no_log_file() -> Iterator[None]:
    """Warnings still reach the console, and a log file that the user has named."""
    config = mujoco.MjLogConfig.get()
    if not config.logto_file or config.logfile != "MUJOCO_LOG.TXT":
        yield
        return
    # The setting is the whole process's, so it is changed for the length of a call only.
    config.logto_file = False
    config.set()
    try:
        yield
    finally:
        config.logto_file = True
        config.set()
