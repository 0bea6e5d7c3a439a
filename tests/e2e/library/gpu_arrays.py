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


class DlpackArray:
    """NumPy writes the tensor, whose first members are then pointed at the GPU."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values, self.memory = values, GpuArray(values)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __dlpack__(self, **options: int) -> object:
        self.awaited_on = options["stream"]
        call("cuStreamSynchronize", stream)
        capsule = self.values.__dlpack__()
        get = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
        tensor = get(capsule, b"dltensor")
        c_void_p.from_address(tensor).value = self.memory.address.value
        ctypes.c_int.from_address(tensor + ctypes.sizeof(c_void_p)).value = 2
        return capsule
