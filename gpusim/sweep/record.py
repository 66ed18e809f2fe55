"""`job.json`: what one run of a sweep was asked to do, and how that went."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from gpusim.config import Count, build
from gpusim.errors import GpusimError
from gpusim.files import require_version, write_json
from gpusim.text_files import read_text

RECORD_VERSION = 1
RECORD_NAME = "job.json"


@dataclass
class Record:
    sweep: str  # tells a job that was requeued from a later sweep into the same folder
    settings: dict[str, Any]  # the keys from the command line
    starts: Count = 1
    status: Literal["unfinished", "done", "failed"] = "unfinished"
    error: str | None = None

    @staticmethod
    def read(folder: Path) -> "Record":
        return build(Record, read_versioned(folder / RECORD_NAME, RECORD_VERSION))

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD_NAME, {"version": RECORD_VERSION, **asdict(self)})


def read_versioned(path: Path, supported: int) -> dict[str, Any]:
    """A JSON file's content, less its version."""
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise GpusimError(f"{path} is damaged: {error}.") from error
    version = content.pop("version", None) if isinstance(content, dict) else None
    require_version(path, version, supported)
    return content
