"""Which code this is. Users install from git, so a version number does not say."""

import hashlib
from pathlib import Path

_BUILD_LENGTH = 12
"""In hexadecimal digits."""


def source_digest(package: Path) -> str:
    """A digest of a package's Python files, which is the same wherever and on whatever system it is installed."""
    files: dict[str, Path] = {}
    for folder, subfolders, names in package.walk():
        subfolders[:] = set(subfolders) - {"__pycache__", ".ipynb_checkpoints"}
        within = "".join(f"{part}/" for part in folder.parts[len(package.parts) :])
        files |= {within + name: folder / name for name in names if name.endswith(".py") and name[0] != "."}
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + b"\0" + files[name].read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()[:_BUILD_LENGTH]


BUILD = source_digest(Path(__file__).parents[1])
"""It is read on import, so that a notebook which outlives an upgrade does not take the new build's name."""
