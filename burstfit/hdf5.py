"""Opening HDF5 files, such as h5ad and `posterior.nc`, and telling a damaged file from a failure of the machine."""

import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING

from burstfit.errors import InputError

if TYPE_CHECKING:
    import h5py

HDF5_SIGNATURE = b"\x89HDF"
"""The first bytes of an HDF5 file."""
_OUT_OF_MEMORY = ("memory allocation failed", "H5MM_")
_SPARE_BYTES = 1 << 26
_MACHINE_ERRORS = (errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE, errno.ETIMEDOUT, errno.EACCES)


def open_hdf5(path: Path, source: str) -> "h5py.File":
    """The file, open for reading. `source` is what messages call it.

    One that a program is writing is refused, since counts that are not yet written would be read as zeros.
    """
    import h5py

    try:
        return h5py.File(path, "r")
    except OSError as error:
        if isinstance(error, BlockingIOError) or "already open for write" in str(error):
            raise InputError(
                f"{source} is open for writing in another program, such as a notebook. Close it there, or give a copy."
            ) from None
        if "unable to lock file" not in str(error):
            raise
    return h5py.File(path, "r", locking=False)  # The file system has no locks.


def raise_unless_damage(error: Exception, source: str) -> None:
    """Raise the true cause of a library's `error` in reading `source`, if that is the machine and not the file."""
    code = getattr(error, "errno", None)
    if code == errno.ENOMEM or any(words in str(error) for words in _OUT_OF_MEMORY):
        raise MemoryError from error
    if code in _MACHINE_ERRORS:
        reason = os.strerror(code)
        raise InputError(f"{source} cannot be read: {reason}. Check the disk that it is on, and try again.") from None
    # A decompressor that gets no memory fails in the same words as on damage. This raises MemoryError if none is left.
    bytes(_SPARE_BYTES)
