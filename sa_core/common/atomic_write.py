"""Atomic file writes through a temporary file and a rename."""

import errno
import os
import shutil
import signal
import sys
import threading
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sa_core.common.errors import InputError
from sa_core.common.i18n import _

_TERMINATION_SIGNALS = [
    member for member in signal.Signals if member.name in ("SIGTERM", "SIGHUP", "SIGINT")
]
_UNSUPPORTED_OPERATION_ERRNOS = {errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL}
_temporary_paths: set[Path] = set()


def write_csv(path: Path, chunks: Iterable[str], column_names: Iterable[str]) -> None:
    """Write the text `chunks` to `path` atomically, as UTF-8.

    A byte-order mark is added if `column_names` are not all ASCII, because Excel needs one to
    detect UTF-8.
    """
    with open_atomic(path) as file:
        file.write(b"" if "".join(column_names).isascii() else BOM_UTF8)
        file.writelines(chunk.encode() for chunk in chunks)


@contextmanager
def open_atomic(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` when the block exits without an exception.

    Args:
        path: Destination. An existing file is left intact on failure.
        durable: Flush the data to the drive before the rename, so that it survives a power failure.

    Raises:
        InputError: `path` is write-protected or the write failed.
    """
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as file:
                yield file
            return
        # A rename checks only the directory's permissions, so check the file's explicitly.
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            reason = _(
                '"{path}" is write-protected. Choose another name, or make the file writable.'
            )
            raise InputError(reason.format(path=path))
        target = Path(os.path.realpath(path))
        with _reserve_temporary_path(target) as temporary_path:
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                if durable:
                    _flush_to_drive(file.fileno())
            with suppress(OSError):
                shutil.copymode(target, temporary_path)
            _replace_file(temporary_path, target)
    except OSError as error:
        reason = _('Could not write "{path}": {cause}. Choose another path.')
        raise InputError(reason.format(path=path, cause=error.strerror)) from None


def _flush_to_drive(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, `fsync` leaves the data in the drive's cache
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in _UNSUPPORTED_OPERATION_ERRNOS:  # as on a network file system
                raise


def _replace_file(temporary_path: Path, target: Path) -> None:
    try:
        temporary_path.replace(target)
    except PermissionError:
        if os.name != "nt":  # only Windows refuses to replace a file that is open
            raise
        reason = _(
            '"{path}" seems to be open in another program, such as Excel. '
            "Close it there and try again, or choose another name."
        )
        raise InputError(reason.format(path=target)) from None


@contextmanager
def _reserve_temporary_path(target: Path) -> Iterator[Path]:
    """Yield a path in the directory of `target`, and delete that file on exit or termination."""
    temporary_path = target.with_name(f"{target.name}.{os.getpid()}.part")
    _temporary_paths.add(temporary_path)
    with clean_up_on_signals():
        try:
            yield temporary_path
        finally:
            _temporary_paths.discard(temporary_path)
            temporary_path.unlink(missing_ok=True)


@contextmanager
def clean_up_on_signals() -> Iterator[None]:
    """Delete the temporary files before a termination signal ends the process.

    Only signals with the default handler are intercepted, and only on the main thread.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    unhandled_signals = [
        signal_number
        for signal_number in _TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL
    ]
    for signal_number in unhandled_signals:
        signal.signal(signal_number, _clean_up_and_terminate)
    try:
        yield
    finally:
        for signal_number in unhandled_signals:
            signal.signal(signal_number, signal.SIG_DFL)


def _clean_up_and_terminate(signal_number: int, _frame: object) -> None:
    for temporary_path in list(_temporary_paths):
        with suppress(OSError):
            temporary_path.unlink()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
