"""Arrays in a GPU's memory, made with the driver alone, so that they work on the shim too."""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

driver = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    assert getattr(driver, name)(*arguments) == 0, name


context, stream = c_void_p(), c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", byref(context), 0)
call("cuCtxPushCurrent_v2", context)
call("cuStreamCreate", byref(stream), 1)


class GpuArray:
    """Its values are only on their way when it is made: they come by a copy that waits in the stream."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.address, pinned, size = c_void_p(), c_void_p(), c_size_t(values.nbytes)
        call("cuMemAlloc_v2", byref(self.address), size)
        call("cuMemAllocHost_v2", byref(pinned), size)
        ctypes.memmove(pinned, np.ascontiguousarray(values).tobytes(), values.nbytes)
        call("cuMemcpyHtoDAsync_v2", self.address, pinned, size, stream)
        self.__cuda_array_interface__ = {
            "data": (self.address.value, False),
            "typestr": values.dtype.str,
            "shape": values.shape,
            "stream": stream.value,
            "version": 3,
        }

    def read_into(self, values: NDArray[Any]) -> None:
        call("cuMemcpyDtoHAsync_v2", c_void_p(values.ctypes.data), self.address, c_size_t(values.nbytes), stream)
        call("cuStreamSynchronize", stream)
