"""Turns an LLVM module into machine code in this process, by way of the disk cache."""

import hashlib
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from olaf_switch.native import object_cache
from olaf_switch.native.memory import Code

_PACKAGE = Path(__file__).parent.parent
_SOURCES = ("program.py", "compiler/*.py", "native/*.py", "runtime/*.py")
_llvm_lock = threading.Lock()


class Library:
    """Loaded machine code. `build` makes its module, and runs only if the cache has none."""

    def __init__(
        self, identity: bytes, build: Callable[[], Any], *, vectorise: bool = False
    ) -> None:
        key = hashlib.sha256(_toolchain_digest() + bytes([vectorise]) + identity).hexdigest()
        object_code = object_cache.read(key)
        if object_code is None:
            object_code = _compile(str(build()), vectorise)
            object_cache.write(key, object_code)
        with _llvm_lock:
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
            self._engine.finalize_object()

    def __getitem__(self, name: str) -> Code:
        code = Code(self._engine.get_function_address(name))
        if not code.address:
            raise KeyError(name)
        code.owner = self
        return code


def _compile(assembly: str, vectorise: bool) -> bytes:
    with _llvm_lock:
        machine = _target_machine()
        module = llvm.parse_assembly(assembly)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.loop_interleaving = vectorise
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return bytes(machine.emit_object(module))


def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=_cpu_features(), opt=2, jit=True
    )


def _cpu_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell on every platform.
        return ""


@cache
def _toolchain_digest() -> bytes:
    """Stands for everything but the program that decides what the machine code is."""
    host = (llvm.get_process_triple(), llvm.get_host_cpu_name(), _cpu_features())
    digest = hashlib.sha256(repr((llvmlite.__version__, host)).encode())
    for pattern in _SOURCES:
        for path in sorted(_PACKAGE.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.digest()
