"""Numba's compiler without the work that the engine has no use for, which would more than double the first wait."""

from copy import copy
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Kernels have no closures, no `with`, and nothing that Numba itself inlines or unrolls.
_UNUSED_PASSES = {
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "with_lifting",
    "inline_inlinables",
    "inline_overloads",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
}


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only tidy up single functions, as they will be optimised together."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                builder = llvm.create_pass_builder(self._codegen._tm, llvm.create_pipeline_tuning_options(1))
                builder.getFunctionPassManager().run(function, builder)


class _StepLibrary(_Library):
    """Code that is only ever linked into kernels, and leaves the optimiser and the assembler to them."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _remembering(typing: Any) -> Any:
    """Return a typing context that works out each kind of call once, and not at each use in each round."""

    @cache
    def resolve(function: Any, given: tuple[Any, ...], named: tuple[Any, ...]) -> Any:
        return typing.resolve_function_type(function, given, dict(named))

    remembering = copy(typing)
    remembering.resolve_function_type = lambda f, given, named: resolve(f, tuple(given), tuple(dict(named).items()))
    return remembering


class _Compiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(_Compiler):
    """Compiles a function that Python calls."""

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        library = _Library(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(_remembering(typing), target, library, *others)


class StepCompiler(_Compiler):
    """Compiles a function that only kernels call."""

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        # A step has no entry point for Python. Numba only needs some new built-in by which to find it again.
        target = target.subtarget(get_executable=lambda *_: [].clear)
        super().__init__(_remembering(typing), target, _StepLibrary(target.codegen(), "step"), *others)
