import importlib
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

import rampmip
from rampmip.compiled import cache_key, jit

PACKAGE_DIRECTORY = Path(rampmip.__file__).parent
SOURCES = {
    "constants.py": "SCALE = 2.0\nUNUSED = 0",
    "unused.py": "",
    "records.py": "from collections import namedtuple\nPair = namedtuple('Pair', 'first second')",
    "a/b/c/callee.py": """
from rampmip.compiled.jit import kernel
from example.constants import SCALE
@kernel
def scale_value(value):
    return SCALE * value
""",
    "main.py": """
from rampmip.compiled.jit import entry
from example import unused
from example.a.b.c import callee
@entry
def scale_first(pair):
    return callee.scale_value(pair.first)
""",
}


def unload_example():
    for name in [name for name in sys.modules if name.partition(".")[0] == "example"]:
        del sys.modules[name]
    cache_key.hash_source_file.cache_clear()
    importlib.invalidate_caches()


def run_example():
    """The entry's result after a fresh import, and whether it came from the cache."""
    unload_example()
    function = importlib.import_module("example.main").scale_first
    result = function(importlib.import_module("example.records").Pair(3.0, 5.0))
    return result, bool(function.stats.cache_hits)


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    directory = tmp_path / "checkout" / "example"
    for name, source in SOURCES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(source)
    monkeypatch.syspath_prepend(directory.parent)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    yield directory
    unload_example()


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("constants.py", "2.0", "4.0", (12.0, False)),
        ("a/b/c/callee.py", "SCALE * value", "SCALE + value", (5.0, False)),
        ("records.py", "first second", "second first", (10.0, False)),
        ("constants.py", "UNUSED = 0", "UNUSED = 1", (6.0, True)),
        ("unused.py", "", "UNUSED = 1", (6.0, True)),
    ],
)
def test_only_edits_to_compiled_code_recompile(example_directory, name, old, new, expected):
    assert run_example() == (6.0, False)
    (example_directory / name).write_text(SOURCES[name].replace(old, new))
    assert run_example() == expected


def test_a_copy_of_the_sources_shares_the_cache(example_directory, tmp_path, monkeypatch):
    run_example()
    shutil.copytree(example_directory, tmp_path / "copy" / "example", copy_function=shutil.copy)
    shutil.rmtree(example_directory)
    monkeypatch.syspath_prepend(tmp_path / "copy")
    assert run_example() == (6.0, True)


@pytest.mark.parametrize(
    ("target", "value"),
    [
        ("numba.__version__", "0"),
        ("llvmlite.__version__", "0"),
        ("numba.core.codegen.JITCPUCodegen.magic_tuple", lambda _: ("another processor",)),
        ("rampmip.compiled.jit.CHECK_BOUNDS", not jit.CHECK_BOUNDS),
    ],
)
def test_another_compiler_or_processor_recompiles(example_directory, monkeypatch, target, value):
    run_example()
    monkeypatch.setattr(target, value)
    assert run_example() == (6.0, False)


@pytest.mark.parametrize(
    "corrupt", [lambda b: b"", lambda b: b[:-9], lambda b: b[:500] + bytes([b[500] ^ 1]) + b[501:]]
)
def test_a_corrupt_cache_file_is_replaced(example_directory, tmp_path, corrupt):
    run_example()
    (path,) = (tmp_path / "cache").rglob("*.nbc")
    path.write_bytes(corrupt(path.read_bytes()))
    assert [run_example(), run_example()] == [(6.0, False), (6.0, True)]


def test_a_failed_write_leaves_no_cache_file(example_directory, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        result = run_example()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == (6.0, False)
    assert not list((tmp_path / "cache" / "kernels").iterdir())


def test_kernels_run_with_an_unwritable_cache_directory(example_directory, tmp_path):
    (tmp_path / "cache").touch()
    assert [run_example(), run_example()] == [(6.0, False)] * 2


def test_kernels_run_with_no_home_directory(example_directory, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    assert [run_example(), run_example()] == [(6.0, False)] * 2


def test_check_bounds_applies_to_entries_and_their_callees(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "CHECK_BOUNDS", True)

    @jit.inline
    def get_item(values, index):
        return values[index]

    @jit.entry
    def add_items(values, first_index, second_index):
        return values[first_index] + get_item(values, second_index)

    assert add_items(np.arange(3.0), 1, 2) == 3.0
    for indices in [(3, 0), (0, 3)]:
        with pytest.raises(IndexError):
            add_items(np.arange(3.0), *indices)


def list_kernel_files():
    paths = sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    return [p for p in paths if re.search(r"^@(entry|kernel|inline)$", p.read_text(), re.M)]


def compute_cache_names():
    names = set()
    for path in list_kernel_files():
        parts = path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts
        for value in vars(importlib.import_module(".".join(parts))).values():
            if isinstance(value, Dispatcher):
                names.add(value._cache.get_path((), cpu_target.target_context.codegen()).name)
    return sorted(names)


def test_a_key_changes_with_every_kernel_file(monkeypatch):
    original_names, hash_source_file = compute_cache_names(), cache_key.hash_source_file
    assert len(list_kernel_files()) > 20
    for path in list_kernel_files():
        edited = {str(path): "edited"}
        monkeypatch.setattr(
            cache_key,
            "hash_source_file",
            lambda name, e=edited: e.get(name, hash_source_file(name)),
        )
        assert compute_cache_names() != original_names, path


def test_keys_are_equal_in_another_process_and_checkout(tmp_path):
    shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "rampmip", copy_function=shutil.copy)
    shutil.copy(__file__, tmp_path)
    command = [sys.executable, "-c", "import test_jit; print(*test_jit.compute_cache_names())"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output.split() == compute_cache_names()
