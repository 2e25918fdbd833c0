"""Launching a kernel with the command, and with PoCL."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from support import Run, load_arrays

KERNELS = Path(__file__).parent / "kernels"


@dataclass
class Local:
    size: int


@dataclass
class Value:
    """A vector or a struct that is passed by value."""

    array: np.ndarray


@dataclass
class Range:
    size: tuple
    local: tuple | None = None
    offset: tuple | None = None

    def options(self):
        given = {"global": self.size, "local": self.local, "offset": self.offset}
        return [f"--{key}={','.join(map(str, value))}" for key, value in given.items() if value]


def launch(gpnpu, file, name, arguments, extent, *options):
    """Arrays are buffers, and NumPy's scalars are scalars. The run is not stored."""
    with tempfile.TemporaryDirectory(dir=gpnpu.folder) as folder:
        words = []
        for index, argument in enumerate(arguments):
            if isinstance(argument, Local):
                words.append(f"local:{argument.size}")
            elif isinstance(argument, np.generic | str):
                words.append(argument)
            else:
                words.append(f"{folder}/argument_{index}.npy")
                np.save(words[-1], argument.array if isinstance(argument, Value) else argument)
        options += ("--no-db", "-o", folder, *extent.options())
        report = gpnpu.json("launch", file, name, *words, *options)
        return Run(report, load_arrays(Path(folder), "output"))


class Pocl:
    """A program that PoCL has built. Without PoCL the test is skipped."""

    def __init__(self, source, folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(folder))
            patch.setenv("PYOPENCL_NO_CACHE", "1")
            # One build for every work-group size is much quicker.
            patch.setenv("POCL_WORK_GROUP_METHOD", "loops")
            self.cl = cl = pytest.importorskip("pyopencl")
            try:
                platforms = [each for each in cl.get_platforms() if "Portable" in each.name]
            except cl.LogicError:
                platforms = []
            if not platforms:
                pytest.skip("PoCL is not installed")
            self.context = cl.Context(platforms[0].get_devices()[:1])
            self.queue = cl.CommandQueue(self.context)
            self.program = cl.Program(self.context, source).build(["-w", "-cl-kernel-arg-info"])

    def launch(self, name, arguments, extent):
        """Gives the global buffers that are not const."""
        cl = self.cl
        kernel = cl.Kernel(self.program, name)
        given, outputs = [], []
        for index, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray):
                flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
                given.append(cl.Buffer(self.context, flags, hostbuf=argument))
                qualifiers = kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_QUALIFIER)
                if not qualifiers & cl.kernel_arg_type_qualifier.CONST:
                    outputs.append((np.empty_like(argument), given[-1]))
            elif isinstance(argument, Local):
                given.append(cl.LocalMemory(argument.size))
            else:
                given.append(argument.array.tobytes() if isinstance(argument, Value) else argument)
        kernel(self.queue, extent.size, extent.local, *given, global_offset=extent.offset)
        for array, buffer in outputs:
            cl.enqueue_copy(self.queue, array, buffer)
        return [array for array, _ in outputs]
