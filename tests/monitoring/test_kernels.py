import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import streamnb
from streamnb.arrays.cache import kernel_dependencies, kernel_sources
from streamnb.processes.kernels import compile_kernels, has_kernels
from streamnb.values.errors import StreamnbError
from tests.serve.helpers import STREAMNB
from tests.servers import wait_for

LIST_KERNELS_LEFT_OUT = """
import gc, importlib, numba, tempfile
def refuse(**_):
    raise PermissionError
tempfile.TemporaryFile = refuse  # This is how Numba finds that a folder is read-only.
from streamnb.arrays.cache import kernel_sources
from streamnb.classifier.warmup import compile_all
from streamnb.processes.watch import load_watch
compile_all()
load_watch()
for source in kernel_sources():
    importlib.import_module(f"streamnb.{source.parent.name}.{source.stem}")
for each in gc.get_objects():
    if type(each) is numba.core.registry.CPUDispatcher and each.stats.cache_path:
        if each.stats.cache_misses or not each.signatures:
            print(each.__name__)
"""
PACKAGE = Path(streamnb.__file__).parent


def test_after_compiling_every_kernel_comes_from_the_cache_even_if_read_only():
    assert compile_kernels()
    assert has_kernels()
    assert subprocess.check_output([sys.executable, "-c", LIST_KERNELS_LEFT_OUT], text=True) == ""


def module_of(source):
    parts = source.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def test_the_cache_covers_every_kernel_and_all_that_it_imports():
    decorators = {"kernel", "kernel_of_fixed_types", "inner", "inlined", "intrinsic"}
    with_kernels = {
        source
        for source in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(source.read_bytes()))
        for decorator in getattr(node, "decorator_list", ())
        if ast.unparse(decorator).rpartition(".")[2] in decorators
    }
    with_kernels.remove(PACKAGE / "processes" / "watch.py")  # It calls nothing of ours.
    assert with_kernels == set(kernel_sources())
    graph, modules = grimp.build_graph("streamnb", cache_dir=None), {*map(module_of, with_kernels)}
    imported = modules.union(*map(graph.find_upstream_modules, modules))
    assert imported == set(map(module_of, kernel_dependencies(*kernel_sources())))


def test_only_an_edit_that_a_kernel_can_see_starts_a_new_cache(tmp_path):
    def folder_after_editing(name):
        with open(tmp_path / "streamnb" / name, "a") as source:
            source.write("EDITED = True\n")
        code = "from streamnb.arrays.cache import *; print(*map(cache_folder, kernel_sources()))"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    shutil.copytree(PACKAGE, tmp_path / "streamnb", ignore=shutil.ignore_patterns("__pycache__"))
    first = folder_after_editing("cli/console.py")
    assert folder_after_editing("classifier/classifier.py") == first
    frozen = ("store/keys.py", "values/limits.py", "arrays/jit.py")
    assert len({first, *map(folder_after_editing, frozen)}) == 1 + len(frozen)


def test_another_processor_needs_its_own_kernels(monkeypatch):
    assert compile_kernels()
    monkeypatch.setenv("NUMBA_CPU_NAME", "another")
    assert not has_kernels()


def test_commands_share_one_compiler_and_stop_it_on_sigterm(start, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    first = start("work", "--processes", "2")
    listing = ["pgrep", "-P", str(first.process.pid)]
    [compiler] = wait_for(lambda: subprocess.run(listing, capture_output=True).stdout.split())
    group = ["pgrep", "-g", compiler, "-r", "DRS"]
    second = start("serve", "--spamd", "127.0.0.1:0", "--metrics", "127.0.0.1:0")
    second.address("spamd")
    assert (second.get("/healthz")[0], second.get("/readyz")[0]) == (200, 503)
    assert not any("Compiling" in line["message"] for line in second.logs())
    first.process.terminate()
    assert first.process.wait(30) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(int(compiler), 0)
    wait_for(lambda: not subprocess.run(group, capture_output=True).stdout)
    wait_for(lambda: any("Compiling" in line["message"] for line in second.logs()))
    assert not has_kernels()


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(StreamnbError, match="Set NUMBA_CACHE_DIR"):
        compile_kernels()
    assert subprocess.run([*STREAMNB, "compile"], capture_output=True).returncode == 1
