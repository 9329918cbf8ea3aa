"""Calls the compiled API through cffi."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from dlq.core.errors import DlqError
from dlq.engines.host_library import host_toolchain, load_library
from dlq.matrix3d import declarations
from dlq.matrix3d.declarations import Declaration, Parameter
from dlq.matrix3d.matrices import ITEM_TYPES, Matrix, Quantized, four_axes, items_of

_SESSION = "void session_begin(void); const char *session_error(void); void session_end(void);"
_ALLOCATORS = {"f": "dl_matrix3d_alloc", "u": "dl_matrix3du_alloc", "i": "dl_matrix3dq_alloc"}
_PADDING_RESULTS = 3


@cache
def _compiled() -> tuple[Any, Any]:
    toolchain = host_toolchain()
    sources = [*declarations.sources(), Path(__file__).with_name("session.c")]
    objects = toolchain.compile(sources, declarations.INCLUDE)
    return load_library(objects, declarations.declarations() + _SESSION)


class Library:
    """Has the C functions and enum values under their own names.

    Arrays are [n][h][w][c], and may lack leading axes. Results have all four. Nothing is ever
    freed, `out` and in-place arguments are updated, and a reported error is a DlqError.
    """

    def __init__(self) -> None:
        self._ffi, self._c = _compiled()

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("DL_", "PADDING_")):
            return getattr(self._c, name)
        function = declarations.functions().get(name)
        if function is None or name.startswith("dl_lib_"):
            raise AttributeError(f"{name} is not a matrix function of the API")
        return partial(self._call, function)

    def _call(self, function: Declaration, *arguments: Any) -> Any:
        # The padding functions return what C stores through their first parameters.
        results = function.parameters[: _PADDING_RESULTS * function.name.endswith("_padding")]
        parameters = function.parameters[len(results) :]
        if parameters[-1].name == "name" and len(arguments) == len(parameters) - 1:
            arguments += ("",)
        if len(arguments) != len(parameters):
            raise TypeError(f"{function.name} takes {', '.join(p.name for p in parameters)}")
        self._c.session_begin()
        try:
            stores = [self._ffi.new(parameter.type.cname) for parameter in results]
            updates = function.result.kind == "void" and not function.name.endswith("_free")
            written = [
                updates and p.type.cname in ITEM_TYPES and not p.is_const for p in parameters
            ]
            given = list(map(partial(self._to_c, function), parameters, arguments, written))
            result = getattr(self._c, function.name)(*stores, *given)
            self._check(function)
            for argument, matrix, is_written in zip(arguments, given, written, strict=True):
                if is_written:
                    self._update(argument, matrix)
            if stores:
                return self._from_c(stores[0][0]), stores[1][0], stores[2][0]
            return self._from_c(result) if function.result.cname in ITEM_TYPES else result
        finally:
            self._c.session_end()

    def _check(self, function: Declaration) -> None:
        if cause := self._c.session_error():
            raise DlqError(f"{function.name}: {self._ffi.string(cause).decode()}")

    def _to_c(
        self, function: Declaration, parameter: Parameter, value: Any, is_written: bool
    ) -> Any:
        dtype = ITEM_TYPES.get(parameter.type.cname)
        if value is None:
            return self._ffi.NULL
        if dtype is None:
            return value.encode() if isinstance(value, str) else value
        is_quantized, items = dtype.kind == "i", items_of(value)
        is_array = isinstance(items, np.ndarray) and items.ndim <= 4
        if not (
            is_array
            and isinstance(value, Quantized) == is_quantized
            and (items.dtype == dtype or items.dtype.kind == dtype.kind == "f")
            and (items.flags.writeable or not is_written)
        ):
            wanted = f"a {'writable ' * is_written}{dtype} array of up to four axes"
            raise DlqError(
                f"{function.name}: {parameter.name} must be {wanted}"
                + ", in a Quantized" * is_quantized
            )
        n, h, w, c = four_axes(items)
        exponent = [value.exponent] if is_quantized else []
        matrix = getattr(self._c, _ALLOCATORS[dtype.kind])(n, w, h, c, *exponent)
        self._check(function)
        self._items(matrix)[...] = items
        return matrix

    def _items(self, matrix: Any) -> Any:
        dtype = ITEM_TYPES[self._ffi.typeof(matrix).cname]
        shape = (matrix.n, matrix.h, matrix.w, matrix.c)
        memory = self._ffi.buffer(matrix.item, int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(memory, dtype).reshape(shape)

    def _from_c(self, matrix: Any) -> Matrix:
        items = self._items(matrix).copy()
        return Quantized(items, matrix.exponent) if items.dtype == np.int16 else items

    def _update(self, value: Matrix, matrix: Any) -> None:
        items_of(value)[...] = self._items(matrix)
        if isinstance(value, Quantized):
            value.exponent = matrix.exponent
