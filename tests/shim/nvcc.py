"""Stands in for nvcc in an emitted Makefile: compiles SOURCE -o IMAGE with the shim that WAVESMITH_NVRTC names."""

import ctypes
import os
import sys
from pathlib import Path

*flags, source, _, image = sys.argv[1:]
shim = ctypes.CDLL(os.environ["WAVESMITH_NVRTC"])
program, size = ctypes.c_void_p(), ctypes.c_size_t()
shim.nvrtcCreateProgram(ctypes.byref(program), Path(source).read_bytes(), source.encode(), 0, None, None)
if shim.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*map(str.encode, flags))):
    sys.exit(f"the shim refused {source}")
shim.nvrtcGetCUBINSize(program, ctypes.byref(size))
content = ctypes.create_string_buffer(size.value)
shim.nvrtcGetCUBIN(program, content)
Path(image).write_bytes(content.raw)
