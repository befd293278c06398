"""Where compiled code is kept between runs."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


@cache
def cache_folder() -> Path:
    """`$BURSTFIT_CACHE_DIR` or the user's cache folder; where that is read-only, a private temporary one."""
    folder = Path(os.environ.get("BURSTFIT_CACHE_DIR") or platformdirs.user_cache_dir("burstfit")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = _temporary_folder()
    return folder


def _temporary_folder() -> Path:
    # Cached code is executed, so a folder that someone else made, or can write to, must not be used.
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir()) / f"burstfit-{os.getuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    folder = Path(tempfile.mkdtemp(prefix="burstfit-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
