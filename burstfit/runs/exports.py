"""The files that are made from a run for people to look at: figures and reports."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from burstfit.errors import InputError, UsageError
from burstfit.messages import note
from burstfit.runs.folder import whole_file
from burstfit.settings import FilePath


class Export(NamedTuple):
    """A kind of file. No file of a run has one of its endings, so none can be replaced."""

    noun: str
    endings: Sequence[str]
    """The usual one first."""

    @property
    def default_name(self) -> str:
        return self.noun + self.endings[0]

    def checked(self, out: FilePath) -> Path:
        """Refuses a path that no such file can go to."""
        path = Path(out)
        if path.is_dir():
            raise InputError(
                f"{path} is a folder. Give the {self.noun} a file name, such as {path / self.default_name}."
            )
        if path.suffix.lower() not in self.endings:
            endings = f"{', '.join(self.endings[:-1])} or {self.endings[-1]}"
            raise UsageError(f"The {self.noun}'s file is {str(out)!r}; give a name that ends in {endings}.")
        if not path.parent.is_dir():
            raise self._unwritable(path, f"there is no folder {path.parent}. Make it first")
        if not os.access(path.parent, os.W_OK):
            raise self._unwritable(path, "its folder is read-only. Name a file elsewhere")
        return path

    @contextmanager
    def writing(self, path: Path) -> Iterator[IO[bytes]]:
        """The file, which appears whole or not at all. The user is told where it is."""
        try:
            with whole_file(path) as file:
                yield file
        except OSError as error:
            raise self._unwritable(path, str(error.strerror or error)) from None
        note(f"The {self.noun} is in {path}")

    def _unwritable(self, path: Path, reason: str) -> InputError:
        return InputError(f"Cannot write the {self.noun} to {path}: {reason}.")


FIGURE = Export("figure", (".png", ".svg", ".pdf"))
REPORT = Export("report", (".html", ".htm"))
