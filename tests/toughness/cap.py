"""The cap on memory. A test file takes it by importing the fixture, and a whole run by `-p tests.toughness.cap`."""

import resource
import sys

import psutil
import pytest

from tests.support.learning import put

MB = 1024 * 1024
ALLOWANCE = 400 * MB
PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture(autouse=True)
def capped_memory():
    """Past the allowance, this process and its children get `MemoryError`. Only Linux holds them to it."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + ALLOWANCE, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def sized(path, size, start=b"text\n" * 4000):
    """The rest is a hole, which takes no room on the disk."""
    with put(path, start).open("ab") as file:
        file.truncate(size)
    return path
