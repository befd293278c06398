"""Where compiled code is kept between runs."""

import atexit
import os
import shutil
import stat
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


@cache
def cache_folder() -> Path:
    """The folder for machine code, which exists and can be written to once this returns.

    It is `$BURSTFIT_CACHE_DIR`, or else the user's cache folder. Where that is read-only, as homes on clusters often
    are, it is a private temporary folder.
    """
    wanted = os.environ.get("BURSTFIT_CACHE_DIR") or platformdirs.user_cache_dir("burstfit")
    folder = Path(wanted).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = _temporary_folder()
    return folder


def _temporary_folder() -> Path:
    """A temporary folder that only this user can reach: a lasting one if possible, else one that is removed at exit.

    Cached code is executed, so a folder that someone else made, or can write to, must not be used.
    """
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir()) / f"burstfit-{os.getuid()}"
        folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
        status = folder.lstat()
        open_to_others = status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        if status.st_uid == os.getuid() and not open_to_others:
            return folder
    folder = Path(tempfile.mkdtemp(prefix="burstfit-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
