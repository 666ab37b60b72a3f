"""Find a Redis server program, or install one."""

import fcntl
import re
import shutil
import subprocess
import sys
from pathlib import Path

from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError

_CURE = "Install Redis 7.0 or later (or Valkey), or set STREAMNB_REDIS_URL."
_INSTALL_SECONDS = 900


def is_supported(version: str) -> bool:
    """Return whether a Redis or Valkey version, such as `7.0.15`, is new enough."""
    major = version.partition(".")[0]
    return major.isdecimal() and int(major) >= 7


def find_server(config: Config) -> Path:
    """Return the program for the embedded server, installing it if need be and allowed."""
    if config.redis_server:
        if program := _usable(str(config.redis_server)):
            return program
        raise StreamnbError(f"{config.redis_server} is not a Redis server of version 7.0 or later.")
    prefix = Path(config.data_dir).absolute() / "redis-server"
    installed = prefix / "bin" / "redis-server"
    # Our own copy comes first: an older server may be unable to read what it wrote.
    if (prefix / "complete").exists():
        return installed
    if program := _usable("redis-server") or _usable("valkey-server"):
        return program
    if not config.install_redis:
        raise StreamnbError(f"No Redis server was found, and install_redis is off. {_CURE}")
    install(prefix, "redis-server >=7")
    return installed


def _usable(name: str) -> Path | None:
    if (program := shutil.which(name)) is None:
        return None
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, timeout=30).stdout
    except OSError, subprocess.TimeoutExpired:
        return None
    version = re.search(rb"v=([\d.]+)", banner)
    return Path(program).absolute() if version and is_supported(version[1].decode()) else None


def install(prefix: Path, package: str) -> None:
    """Install a conda-forge package into a folder of its own, unless it is there."""
    prefix.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(prefix.with_suffix(".lock"), "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / "complete").exists():
            return
        print(
            f"streamnb: no {package} on PATH, so installing conda-forge's into {prefix} "
            "(STREAMNB_INSTALL_REDIS=false forbids this).",
            file=sys.stderr,
        )
        shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted install left.
        # In its own process, the installer's threads, memory and event loop stay out of ours.
        installer = Path(__file__).with_name("install.py")
        command = [sys.executable, "-P", str(installer), str(prefix), package]
        try:
            result = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=_INSTALL_SECONDS,
                pass_fds=[lock.fileno()],
            )
            problem = " ".join(result.stderr.split())[-300:]
        except subprocess.TimeoutExpired:
            problem = "it took too long"
        if not (prefix / "complete").exists():
            raise StreamnbError(f"Could not install Redis from conda-forge ({problem}). {_CURE}")
