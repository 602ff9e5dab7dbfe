"""How kernels are compiled, and where the machine code is cached."""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import compiler, serialize, types
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

from rampmip.compiled.cache_key import compute_cache_key, hash_source_file
from rampmip.files import atomic_path

# For debugging: an index out of bounds in any kernel raises IndexError.
CHECK_BOUNDS = os.environ.get("RAMPMIP_CHECK_BOUNDS") == "1"

_SOURCE_HASH = hash_source_file(__file__)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _Cache(NullCache):
    """One file per entry and signature: a checksum, then numba's serialised result.

    No failure here may cost more than a compilation, so every exception is suppressed. Unlike
    numba's cache, loading does not import numba's implementations, which takes a quarter second.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def get_path(self, argument_types: tuple[Any, ...], codegen: Any) -> Path:
        options = CHECK_BOUNDS, numba.config.BOUNDSCHECK, numba.config.OPT
        settings = _SOURCE_HASH, codegen.magic_tuple(), options  # the tuple names the processor
        key = compute_cache_key(self._function, argument_types, settings)
        directory = numba.config.CACHE_DIR or platformdirs.user_cache_dir("rampmip")
        return Path(directory, "kernels", f"{self._function.__name__}-{key[:32]}.nbc")

    def load_overload(self, argument_types: tuple[Any, ...], context: Any) -> Any:
        with suppress(Exception):
            content = self.get_path(argument_types, context.codegen()).read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, argument_types: tuple[Any, ...], result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that are valid in this process only
            return
        with suppress(Exception):
            path = self.get_path(argument_types, result.codegen)
            payload = serialize.dumps(result._reduce())
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(path) as temporary_path:
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)


def _record_source(function: Callable[..., Any]) -> None:
    with suppress(OSError):  # with no source file, the kernel is not cached
        hash_source_file(function.__code__.co_filename)


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` as a kernel that Python calls, and cache it on disk if possible."""
    _record_source(function)
    # Kernels never allocate, so reference counting (_nrt), which would cost more than the
    # arithmetic of a small pivot, is switched off.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    dispatcher = numba.njit(function, boundscheck=CHECK_BOUNDS, **options)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Fragment(JITCodeLibrary):
    """LLVM code that is only ever linked into an entry, and optimised there, once."""

    def add_ir_module(self, module: Any) -> None:
        """Keep loops of unknown length rolled. They are short, so unrolling would only add a
        remainder loop whose exit is mispredicted too."""
        loop_id = module.add_metadata([module.add_metadata(["llvm.loop.unroll.runtime.disable"])])
        loop_id.operands = (loop_id, *loop_id.operands)
        for function in module.functions:
            earlier_blocks = set()
            for block in function.blocks:
                earlier_blocks.add(id(block))
                if earlier_blocks.intersection(map(id, block.terminator.operands)):
                    block.terminator.set_metadata("llvm.loop", loop_id)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _register_kernel[Function: Callable[..., Any]](
    function: Function, forceinline: bool
) -> Function:
    _record_source(function)

    # numba.njit would optimise and assemble a function again inside each of its callers,
    # which doubles the time to compile kernels that are nested as deeply as ours.
    @cache
    def compile_for_types(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.nrt, flags.forceinline = "numpy", False, forceinline
        flags.boundscheck = CHECK_BOUNDS
        target = cpu_target.target_context
        library = _Fragment(target.codegen(), function.__name__)
        return compiler.compile_extra(
            cpu_target.typing_context,
            target,
            function,
            argument_types,
            None,
            flags,
            {},
            library=library,
        )

    class Typing(AbstractTemplate):
        key = function

        def generic(self, argument_types: Any, _: Any) -> Any:
            return compile_for_types(tuple(map(types.unliteral, argument_types))).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compile_for_types(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    return function


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` as a kernel that only other kernels call."""
    return _register_kernel(function, forceinline=False)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but inline `function`: it is small, or passing its arrays would be slow."""
    return _register_kernel(function, forceinline=True)
