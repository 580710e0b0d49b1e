"""Reads a run's photos for a page, as small JPEGs that keep none of their files' metadata."""

import base64
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

import cv2

from edge.errors import InputError
from edge.frames.images import UnreadableImageError, read_image
from edge.records.raw import Plan
from edge.report.page.gallery import Missing, Thumbnail
from edge.tasks.classify.labelled import load_labelled_set

LONGER_SIDE_PX = 400
_JPEG_QUALITY = 70
_STARTED_ROUNDING_S = 1


class RunPhotos:
    def __init__(self, plan: Plan) -> None:
        # Another machine's run could name any file on this one.
        if plan.origin == "import":
            raise InputError(
                f"run {plan.id} came from an exported file, so the photos that it names are not "
                f"read. Use --photos on {plan.machine.hostname}, with the run's id, or leave "
                "it out."
            )
        self._data = plan.data
        self._started_s = datetime.fromisoformat(plan.started).timestamp()
        self._read: dict[str, Thumbnail | Missing] = {}

    def photo(self, file: str) -> Thumbnail | Missing:
        if file not in self._read:
            self._read[file] = self._thumbnail(Path(file))
        return self._read[file]

    def labelled(self, name: str) -> Thumbnail | Missing:
        if self._root is None:
            return Missing("its labelled set can no longer be read")
        return self.photo(str(self._root / name))

    @cached_property
    def _root(self) -> Path | None:
        """Names start from here, which may be a table's folder or one inside --data."""
        with suppress(InputError, OSError):
            return load_labelled_set(Path(self._data)).root if self._data else None
        return None

    def _thumbnail(self, path: Path) -> Thumbnail | Missing:
        try:
            # Unlike mtime, ctime also moves when an older file is put in this one's place.
            if path.stat().st_ctime > self._started_s + _STARTED_ROUNDING_S:
                return Missing("its file has changed since the run")
            frame = read_image(path, (LONGER_SIDE_PX, LONGER_SIDE_PX))
        except FileNotFoundError:
            return Missing("its file has gone")
        except OSError as error:
            return Missing(str(error.strerror).lower())
        except UnreadableImageError as error:
            return Missing(error.reason)
        scale = min(1, LONGER_SIDE_PX / max(frame.shape[:2]))
        height, width = (max(1, round(scale * side)) for side in frame.shape[:2])
        small = cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
        quality = (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY)
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), quality)
        return Thumbnail(base64.b64encode(bytes(jpeg)).decode(), width, height)
