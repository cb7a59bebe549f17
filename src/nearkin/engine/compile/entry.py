"""Emit a kernel's entry point: `int64 nearkin_<name>(void **interface, PyObject *arguments)`.

It checks each argument's type, dimensions and contiguity, and raises a TypeError that names the one that is wrong.
Arrays are read as NumPy's C macros read them, by the layout that its ABI fixes for version 2.
"""

from typing import Any, get_args, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from nearkin.arrays import Layout
from nearkin.engine.compile.byref import as_passed
from nearkin.engine.runtime.library import FUNCTIONS, VALUES

_I8, _I32, _I64, _DOUBLE = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()
_POINTER = _I8.as_pointer()
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}

# The offsets of the fields of PyArrayObject and of PyArray_Descr, after an object's header.
_DATA, _NDIM, _SHAPE, _STRIDES, _DTYPE, _FLAGS = 0, 8, 16, 24, 40, 48
_KIND, _BYTE_ORDER, _ITEM_SIZE = 8, 10, 24
_C_CONTIGUOUS = 1


def _members(annotated: Any) -> dict[str, Any]:
    """Return the annotations of a function's parameters, or of a named tuple's fields."""
    return {name: hint for name, hint in get_type_hints(annotated, include_extras=True).items() if name != "return"}


def _layout(hint: Any) -> Layout | None:
    return next((each for each in get_args(hint) if isinstance(each, Layout)), None)


def _numba_type(hint: Any) -> types.Type:
    if layout := _layout(hint):
        return types.Array(numba.from_dtype(np.dtype(layout.dtype)), layout.ndim, "C")
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types(list(map(_numba_type, _members(hint).values())), hint)
    if hint not in _SCALARS:
        raise TypeError(f"A kernel can't take {hint}. An array needs a type with a number of dimensions.")
    return _SCALARS[hint]


def entry_module(name: str, kernel: Any) -> tuple[ir.Module, Any]:
    """Compile a kernel for its signature. Return the module with its entry point, and Numba's library with its IR."""
    hints = _members(kernel.py_func)
    kinds = list(map(_numba_type, hints.values()))
    kernel.compile(passed := tuple(map(as_passed, kinds)))
    compiled = kernel.overloads[passed]
    entry = _Entry(name, context := compiled.target_context)
    builder, returns = entry.builder, compiled.signature.return_type

    values = entry.unpack(entry.arguments, hints, "the arguments", prefix="")
    arguments = [context.cast(builder, *each) for each in zip(values, kinds, passed, strict=True)]
    thread = entry.call("PyEval_SaveThread", _POINTER)
    callee = context.declare_function(entry.module, compiled.fndesc)
    status, result = context.call_conv.call_function(builder, callee, returns, passed, arguments)
    entry.call("PyEval_RestoreThread", ir.VoidType(), thread)
    entry.require(status.is_ok, "an index is out of bounds", "IndexError")
    builder.ret(_I64(0) if returns == types.none else context.cast(builder, result, returns, types.int64))
    return entry.module, compiled.library


class _Entry:
    """Builds an entry point."""

    def __init__(self, name: str, context: Any) -> None:
        self.name, self.context, self.module = name, context, context.create_module(name)
        signature = ir.FunctionType(_I64, [_POINTER.as_pointer(), _POINTER])
        function = ir.Function(self.module, signature, f"nearkin_{name}")
        self.builder, (self._interface, self.arguments) = ir.IRBuilder(function.append_basic_block()), function.args

    def _given(self, name: str) -> ir.Value:
        return self.builder.load(self.builder.gep(self._interface, [_I64([*FUNCTIONS, *VALUES].index(name))]))

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        """Emit a call to one of Python's functions."""
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(self.builder.bitcast(self._given(name), kind.as_pointer()), arguments)

    def require(self, condition: ir.Value, message: str, error: str = "TypeError") -> None:
        """Emit code that raises an error unless a condition holds."""
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            text = self.context.insert_const_string(self.module, f"In the kernel {self.name}, {message}.")
            self.call("PyErr_SetString", ir.VoidType(), self._given(error), text)
            self.builder.ret(_I64(0))

    def unpack(self, items: ir.Value, hints: dict[str, Any], what: str, prefix: str) -> list[ir.Value]:
        """Emit the values of a Python tuple."""
        size = self.call("PyTuple_Size", _I64, items)
        self.require(self.builder.icmp_signed("==", size, _I64(len(hints))), f"{what} must be a tuple of {len(hints)}")
        return [
            self._value(self.call("PyTuple_GetItem", _POINTER, items, _I64(at)), hint, prefix + name)
            for at, (name, hint) in enumerate(hints.items())
        ]

    def _value(self, item: ir.Value, hint: Any, what: str) -> ir.Value:
        builder = self.builder
        if layout := _layout(hint):
            return self._array(item, layout, _numba_type(hint), what)
        if hint not in _SCALARS:
            members = self.unpack(item, _members(hint), what, f"{what}.")
            return self.context.make_tuple(builder, _numba_type(hint), members)
        if hint is bool:
            value = builder.icmp_signed(">", self.call("PyObject_IsTrue", _I32, item), _I32(0))
        else:
            value = self.call(*(("PyLong_AsLongLong", _I64) if hint is int else ("PyFloat_AsDouble", _DOUBLE)), item)
        self.require(cgutils.is_null(builder, self.call("PyErr_Occurred", _POINTER)), f"{what} must be {hint.__name__}")
        return value

    def _field(self, item: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
        builder = self.builder
        offset = builder.add(builder.ptrtoint(self._given("header"), _I64), _I64(offset))
        return builder.load(builder.bitcast(builder.gep(item, [offset]), kind.as_pointer()))

    def _array(self, item: ir.Value, layout: Layout, kind: types.Array, what: str) -> ir.Value:
        builder, dtype = self.builder, np.dtype(layout.dtype)
        wanted = f"{what} must be a C-contiguous array of {layout.ndim} dimensions and of type {dtype.name}"
        is_array = self.call("PyObject_IsInstance", _I32, item, self._given("ndarray"))
        self.require(builder.icmp_signed(">", is_array, _I32(0)), wanted)
        descriptor = self._field(item, _DTYPE, _POINTER)
        fits = builder.icmp_signed("!=", self._field(descriptor, _BYTE_ORDER, _I8), _I8(ord(">")))
        for found, expected in (
            (self._field(item, _NDIM, _I32), layout.ndim),
            (builder.and_(self._field(item, _FLAGS, _I32), _I32(_C_CONTIGUOUS)), _C_CONTIGUOUS),
            (self._field(descriptor, _KIND, _I8), ord(dtype.kind)),
            (self._field(descriptor, _ITEM_SIZE, _I64), dtype.itemsize),
        ):
            fits = builder.and_(fits, builder.icmp_signed("==", found, found.type(expected)))
        self.require(fits, wanted)

        array = self.context.make_array(kind)(self.context, builder)
        shape, strides = (
            [builder.load(builder.gep(sizes, [_I64(axis)])) for axis in range(layout.ndim)]
            for sizes in (self._field(item, offset, _I64.as_pointer()) for offset in (_SHAPE, _STRIDES))
        )
        populate_array(array, self._field(item, _DATA, array.data.type), shape, strides, _I64(dtype.itemsize), None)
        return array._getvalue()
