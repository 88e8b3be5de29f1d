import errno
import os
import sys
from types import SimpleNamespace

import pytest

from sa_core.common import atomic_write
from sa_core.common.errors import InputError


class FakeMacosFcntl:
    """Records the file size and the destination's content at each F_FULLFSYNC."""

    F_FULLFSYNC = 51

    def __init__(self, path):
        self.path = path
        self.error_number = None
        self.calls = []

    def fcntl(self, descriptor, command):
        assert command == self.F_FULLFSYNC
        self.calls.append((os.fstat(descriptor).st_size, self.path.read_bytes()))
        if self.error_number:
            raise OSError(self.error_number, os.strerror(self.error_number))


@pytest.fixture
def fake_fcntl(tmp_path, monkeypatch):
    fake = FakeMacosFcntl(tmp_path / "experiment.toml")
    fake.path.write_bytes(b"old")
    monkeypatch.setitem(sys.modules, "fcntl", fake)
    monkeypatch.setattr(atomic_write, "sys", SimpleNamespace(platform="darwin"))
    return fake


def write_new_content(path, durable=True):
    with atomic_write.open_atomic(path, durable) as file:
        file.write(b"new content")


@pytest.mark.parametrize(("durable", "expected_calls"), [(True, [(11, b"old")]), (False, [])])
def test_durable_write_on_macos_flushes_drive_cache_before_rename(
    fake_fcntl, durable, expected_calls
):
    write_new_content(fake_fcntl.path, durable)
    assert fake_fcntl.calls == expected_calls
    assert fake_fcntl.path.read_bytes() == b"new content"


def test_write_succeeds_on_file_system_without_full_fsync(fake_fcntl):
    fake_fcntl.error_number = errno.ENOTSUP
    write_new_content(fake_fcntl.path)
    assert fake_fcntl.path.read_bytes() == b"new content"


def test_failed_full_fsync_preserves_file(fake_fcntl):
    fake_fcntl.error_number = errno.EIO
    with pytest.raises(InputError, match=os.strerror(errno.EIO)):
        write_new_content(fake_fcntl.path)
    assert fake_fcntl.path.read_bytes() == b"old"
