"""Outside programs that tests need."""

import os
import shutil

import pytest


def require(*programs):
    """Skip the test if a program is missing; in CI, fail it."""
    if missing := [program for program in programs if not shutil.which(program)]:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"needs {', '.join(missing)}; see .ci/debian-packages.txt")
