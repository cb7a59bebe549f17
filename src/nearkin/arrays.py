"""Names for the types of arrays. Those with a number of dimensions also declare the arguments of kernels."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray


class Layout(NamedTuple):
    """What a kernel requires of an array, besides C order."""

    dtype: Any
    ndim: int


Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[np.void]

Floats1D: TypeAlias = Annotated[Floats, Layout(np.float64, 1)]
Floats2D: TypeAlias = Annotated[Floats, Layout(np.float64, 2)]
Floats3D: TypeAlias = Annotated[Floats, Layout(np.float64, 3)]
Ints1D: TypeAlias = Annotated[Ints, Layout(np.int64, 1)]
Ints2D: TypeAlias = Annotated[Ints, Layout(np.int64, 2)]
Flags1D: TypeAlias = Annotated[Flags, Layout(np.bool_, 1)]
Flags2D: TypeAlias = Annotated[Flags, Layout(np.bool_, 2)]
Float32s2D: TypeAlias = Annotated[NDArray[np.float32], Layout(np.float32, 2)]
Float32s3D: TypeAlias = Annotated[NDArray[np.float32], Layout(np.float32, 3)]
Int32s1D: TypeAlias = Annotated[NDArray[np.int32], Layout(np.int32, 1)]
Int32s2D: TypeAlias = Annotated[NDArray[np.int32], Layout(np.int32, 2)]
Int16s1D: TypeAlias = Annotated[NDArray[np.int16], Layout(np.int16, 1)]
Int16s2D: TypeAlias = Annotated[NDArray[np.int16], Layout(np.int16, 2)]
Bytes2D: TypeAlias = Annotated[NDArray[np.uint8], Layout(np.uint8, 2)]
