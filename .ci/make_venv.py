"""Bring .venv up to date with requirements.lock: `python3 .ci/make_venv.py [EXTRA...]`.

Every `run` script starts with this. Old versions of Python 3 must be able to read it, so that it
can tell their users what to do.
"""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 14)
ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
LOCK = ROOT / "requirements.lock"


def bring_up_to_date(extras: "list[str]") -> None:
    stamp = VENV / "streamnb-installed"
    # The checkout's path counts too: an editable install still points there after a move.
    inputs = LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    digest = hashlib.sha256(inputs).hexdigest()
    installed = stamp.read_text().split() if stamp.exists() and PYTHON.exists() else []
    if {digest, *extras} <= set(installed):
        return
    is_usable = f"import pip, sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    if not (PYTHON.exists() and succeeds(str(PYTHON), "-c", is_usable)):
        create()
    extras = sorted({*extras, *installed[1:]})
    print(f"streamnb: installing the locked packages into {VENV}.", file=sys.stderr)
    stamp.write_text("")  # An interrupted install matches no lock, old or new.
    project = f".[{','.join(extras)}]" if extras else "."
    install = ["install", "--quiet", "--disable-pip-version-check", "-c", LOCK.name, "-e", project]
    if not succeeds(str(PYTHON), "-m", "pip", *install):
        sys.exit("streamnb: pip failed. Put right what it reports above, then run this again.")
    stamp.write_text(" ".join([digest, *extras]))


def create() -> None:
    if "PYTHON" not in os.environ and create_with_pinned_python():
        return
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            f"streamnb needs Python 3.14 or later, but {sys.executable} is {version}. "
            "Name a newer one, as in `PYTHON=python3.14 ./run demo`, or fetch one with "
            "`workers/get-python .venv`."
        )
    if not importlib.util.find_spec("ensurepip"):
        sys.exit(
            f"streamnb: {sys.executable} lacks ensurepip, so it cannot make a virtual environment. "
            f"On Debian or Ubuntu, run `sudo apt-get install python{version}-venv`."
        )
    if not succeeds(sys.executable, "-m", "venv", "--clear", str(VENV)):
        sys.exit(f"streamnb: could not make {VENV}.")


def create_with_pinned_python() -> bool:
    """Some libraries have no build yet for a Python newer than the one in .python-version."""
    version = (ROOT / ".python-version").read_text().strip()
    pinned = shutil.which("python" + version)
    if pinned and succeeds(pinned, "-m", "venv", "--clear", str(VENV)):
        return True
    if sys.version_info[:2] <= tuple(map(int, version.split("."))):
        return False
    print(
        f"streamnb: some packages need Python {version}, so installing conda-forge's into {VENV} "
        "(PYTHON=python3 uses yours instead).",
        file=sys.stderr,
    )
    shutil.rmtree(VENV, ignore_errors=True)
    return succeeds(str(ROOT / "workers" / "get-python"), str(VENV))


def succeeds(*command: str) -> bool:
    # Standard input and output belong to the command that the user asked for.
    return not subprocess.call(command, cwd=str(ROOT), stdin=subprocess.DEVNULL, stdout=sys.stderr)


if __name__ == "__main__":
    # Several workers may be started at once; one installs, and the others wait for it.
    fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)
    bring_up_to_date(sys.argv[1:])
