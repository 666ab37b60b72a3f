"""Every way to get streamnb ends in a program that works. These tests reach the package index."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from streamnb.processes.kernels import compile_kernels
from tests.programs import require

ROOT = Path(__file__).parent.parent
LOCK = ROOT / "requirements.lock"
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, check=True, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


def copy(names, folder):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)


def wheel(folder):
    run(*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    # A repository of its own, so that this tests the files as they are, committed or not.
    source = folder / "source"
    copy([".gitignore", "LICENSE", "README.md", "pyproject.toml", "streamnb"], source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    alone = {"PATH": os.environ["PATH"]}
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        run(*git, *arguments, cwd=source, env=alone)
    return f"git+{source.as_uri()}"


def install(make_source, folder):
    venv = folder / "venv"
    run(*UV, "venv", "--python", sys.executable, venv)
    arguments = ["pip", "install", "--python", venv, "--constraint", LOCK.name]
    run(*UV, *arguments, make_source(folder), cwd=ROOT)
    return venv


def package_in(venv):
    (package,) = venv.glob("lib/*/site-packages/streamnb")
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("install"))


def test_a_wheel_runs_the_demo_with_no_redis_on_the_machine(from_wheel, tmp_path):
    own = {"STREAMNB_DATA_DIR": str(tmp_path / "data")}
    environment = {**os.environ, **own, "PATH": str(tmp_path), "PYTHONPATH": ""}
    result = run(from_wheel / "bin" / "streamnb", "demo", cwd=tmp_path, env=environment)
    assert "installing conda-forge's" in result.stderr
    assert "verdicts" in result.stdout


def test_a_wheel_finds_the_kernels_that_the_same_source_compiled_elsewhere(from_wheel, tmp_path):
    assert compile_kernels()
    code = "from streamnb.features.html import *; from streamnb.features.html import _fill; "
    code += "visible_text(b'', new_page()); print(_fill.stats.cache_hits.total())"
    environment = {**os.environ, "PYTHONPATH": ""}
    result = run(from_wheel / "bin" / "python", "-c", code, cwd=tmp_path, env=environment)
    assert result.stdout == "1\n"


def test_an_install_from_a_git_url_is_the_same_program(from_wheel, tmp_path):
    require("git")
    venv = install(git_url, tmp_path)
    assert package_in(venv) == package_in(from_wheel)
    assert "demo" in run(venv / "bin" / "streamnb", "--help", cwd=tmp_path).stdout


def test_the_lock_pins_every_requirement_and_names_no_place():
    lines = [line for line in LOCK.read_text().splitlines() if not line.strip().startswith("#")]
    pins = {}
    for pin in map(Requirement, lines):  # It refuses options, such as an index's address.
        (exact,) = pin.specifier
        assert exact.operator == "=="
        pins.setdefault(canonicalize_name(pin.name), []).append(exact.version)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            if wanted.name == project["name"]:  # One extra may take in others.
                continue
            versions = pins.get(canonicalize_name(wanted.name))
            assert versions, f"{wanted} is not in the lock; run .ci/lock"
            assert all(v in wanted.specifier for v in versions), f"{wanted}: run .ci/lock"


@pytest.fixture
def checkout(tmp_path):
    """The real scripts around a stand-in project that is quick to install."""
    folder = tmp_path / "a check out"
    copy(["run", ".ci/make_venv.py", ".python-version"], folder)
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "stand_in"\nversion = "1"\ndependencies = ["iniconfig"]\n'
        'scripts = {streamnb = "stand_in:main"}\n'
    )
    (folder / "stand_in.py").write_text(
        "import importlib.metadata, sys\n"
        "def main(): print(importlib.metadata.version('iniconfig'), sys.argv[1:], input())\n"
    )
    (folder / LOCK.name).touch()
    return folder


def test_run_installs_what_the_lock_says_and_only_when_it_changes(checkout, tmp_path):
    def call():
        environment = {**os.environ, "PYTHON": sys.executable}
        return run(checkout / "run", "a b", cwd=tmp_path, env=environment, input="piped")

    for version in ("2.0.0", "2.1.0"):
        (checkout / LOCK.name).write_text(f"iniconfig=={version}\n")
        assert call().stdout == f"{version} ['a b'] piped\n"
    assert call().stderr == ""


@pytest.mark.parametrize(
    ("defect", "cure"),
    [
        (
            "sys.version_info = type('V', (tuple,), dict(major=3, minor=13))((3, 13))",
            "3.14 or later",
        ),
        ("sys.modules['ensurepip'] = None", "apt-get install python3"),
    ],
)
def test_a_python_that_will_not_do_is_told_the_cure(checkout, defect, cure):
    code = f"import runpy, sys; {defect}; runpy.run_path('.ci/make_venv.py', run_name='__main__')"
    environment = {**os.environ, "PYTHON": sys.executable}
    result = run(sys.executable, "-c", code, cwd=checkout, env=environment, check=False)
    assert result.returncode == 1
    assert cure in result.stderr
    assert not (checkout / ".venv").exists()


@pytest.mark.parametrize(("chosen", "is_fetched"), [({}, True), ({"PYTHON": "mine"}, False)])
def test_a_python_newer_than_the_pinned_one_fetches_that_unless_chosen(
    checkout, chosen, is_fetched
):
    (checkout / ".python-version").write_text("3.1\n")
    fetcher = checkout / "workers" / "get-python"
    fetcher.parent.mkdir()
    fetcher.write_text('#!/bin/sh\nmkdir "$1" && touch "$1/fetched"\n')
    fetcher.chmod(0o755)
    (checkout / ".venv").mkdir()  # What an interrupted run left.
    # With no ensurepip, making an environment of this Python stops at once.
    code = "import runpy, sys; sys.modules['ensurepip'] = None; "
    code += "runpy.run_path('.ci/make_venv.py')['create']()"
    environment = {"PATH": os.environ["PATH"], **chosen}
    run(sys.executable, "-c", code, cwd=checkout, env=environment, check=is_fetched)
    assert (checkout / ".venv" / "fetched").exists() == is_fetched
