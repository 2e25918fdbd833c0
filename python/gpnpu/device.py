"""A simulated NPU, driven as a board would be: contexts, streams, events, memory and jobs.

Simulated time passes only while a call waits. A method that takes a `stream` queues its work there;
without one it waits for all of the context's work, and then for its own.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._arguments import element_type, expect, whole
from ._callbacks import add_callback, wait
from ._core import Inputs, Options, Shapes, is_path
from ._feeds import Feeds, named_feeds
from ._log import log
from ._native import Handle, StrPath, call, decode, encode, fetch, ffi, lib, setting, strings
from ._parts import Parts, checked_attributes
from ._tensors import Array, TensorInfo, address, dense, describe
from .errors import InvalidInputError
from .hardware import HWConfig, hardware_handle

T = TypeVar("T")


def optional_stream(stream: object) -> "Stream | None":
    return None if stream is None else expect(stream, Stream, "the stream")


class Device(Handle):
    """A device of its own, whose clock starts at 0. `settings` are those of `configure`."""

    def __init__(self, hw_config: HWConfig | None = None, **settings: str | float) -> None:
        pointer = fetch("gpnpu_device *", lib.gpnpu_device_open, hardware_handle(hw_config))
        super().__init__(pointer, lib.gpnpu_device_close)
        self.configure(**settings)

    def configure(self, **settings: str | float) -> None:
        """Sets `mode` ("endpoint" or "root_complex"), `memory_size`, `pcie_bw`, `pcie_latency`,
        `codec_latency` or a codec's rate, for work that starts from now on."""
        for key, value in settings.items():
            call(lib.gpnpu_device_set, self, key, setting(value))

    def _number(self, key: str) -> float:
        return float(fetch("double", lib.gpnpu_device_number, self, key))

    def get_cluster_number(self) -> int:
        return int(self._number("clusters"))

    def get_core_number(self) -> int:
        return int(self._number("cores"))

    def get_cur_freq(self) -> float:
        """The clock in MHz."""
        return self._number("clock_mhz")

    def get_device_status(self) -> str:
        """One of "idle", "busy" and "failed"."""
        return ("idle", "busy", "failed")[int(lib.gpnpu_device_status(self.pointer))]

    def get_device_version(self) -> str:
        pointer = self.pointer
        return decode(lib.gpnpu_device_version(pointer))

    @property
    def time_ms(self) -> float:
        """Simulated time since it was opened."""
        return self._number("time_ms")

    @property
    def memory_used(self) -> int:
        return int(self._number("memory_used"))

    @property
    def compilations(self) -> int:
        """How many models it has compiled, those of operators and pictures included."""
        return int(self._number("compilations"))


@functools.cache
def default_device() -> Device:
    """The one, of the default hardware, that serves where no device is given."""
    return Device()


def _ask_default(method: Callable[[Device], T], name: str) -> Callable[..., T]:
    def ask(device: Device | None = None) -> T:
        return method(default_device() if device is None else expect(device, Device, "the device"))

    ask.__name__ = ask.__qualname__ = name
    ask.__doc__ = f"`Device.{name}` of the given device, or of the default one."
    return ask


get_cluster_number = _ask_default(Device.get_cluster_number, "get_cluster_number")
get_core_number = _ask_default(Device.get_core_number, "get_core_number")
get_cur_freq = _ask_default(Device.get_cur_freq, "get_cur_freq")
get_device_status = _ask_default(Device.get_device_status, "get_device_status")
get_device_version = _ask_default(Device.get_device_version, "get_device_version")


class Context(Handle):
    """One client's streams, events, memory and jobs. Without a device it opens a default one."""

    def __init__(self, device: Device | None = None) -> None:
        self.device = Device() if device is None else expect(device, Device, "the device")
        pointer = fetch("gpnpu_context *", lib.gpnpu_context_create, self.device)
        super().__init__(pointer, lib.gpnpu_context_free)

    def synchronize(self) -> None:
        wait(lib.gpnpu_context_synchronize, self)

    def upload(self, array: object, stream: "Stream | None" = None) -> "Memory":
        """New memory with an array's shape, type and elements."""
        elements = dense(array, "the array")
        memory = Memory(self, elements.shape, elements.dtype)
        memory.write(elements, stream)
        return memory

    def run_operator(
        self,
        op_type: str,
        *inputs: object,
        outputs: int = 1,
        opset: int = 17,
        stream: "Stream | None" = None,
        **attributes: object,
    ) -> list["Memory"]:
        """Runs one ONNX operator, as `AIPUModel.of_operator` makes it, into new memory."""
        model = AIPUModel.of_operator(
            self.device, op_type, inputs, attributes, outputs=outputs, opset=opset
        )
        job = AIPUJob(self, model, [given for given in inputs if isinstance(given, Memory)])
        job.run(stream)
        return list(job.outputs.values())


class _Awaitable(Handle):
    def __init__(self, context: Context, kind: str, ctype: str) -> None:
        self.context = expect(context, Context, "the context")
        pointer = fetch(ctype, getattr(lib, f"gpnpu_{kind}_create"), context)
        super().__init__(pointer, getattr(lib, f"gpnpu_{kind}_free"))
        self._query = getattr(lib, f"gpnpu_{kind}_query")

    def query(self) -> bool:
        """Whether it is finished. If not, time first moves on to the device's next completion."""
        done = ffi.new("int *")
        wait(self._query, done, self)
        return bool(done[0])

    def synchronize(self) -> None:
        """Lets time pass until it is finished. Ctrl-C stops that between two pieces of work."""
        while not self.query():
            pass


class Stream(_Awaitable):
    """Does its work in order. Different streams overlap."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, "stream", "gpnpu_device_stream *")

    def record(self, event: "Event | None" = None) -> "Event":
        """Marks this place with the event, or with a new one."""
        event = Event(self.context) if event is None else expect(event, Event, "the event")
        call(lib.gpnpu_event_record, event, self)
        return event

    def wait(self, event: "Event") -> None:
        """Holds later work back until the event's latest recording is reached."""
        call(lib.gpnpu_stream_wait_event, self, expect(event, Event, "the event"))

    def add_callback(self, function: Callable[[], object]) -> None:
        """Has the waiting thread call it when the stream gets here, unless work has failed. It may
        queue work, but not wait. What it raises comes out of the wait."""
        if not callable(function):
            raise InvalidInputError(f"the callback is a {type(function).__name__}; not a function")
        add_callback(self, function)


def fill_host(stream: Stream | None, kept: object, function: Any, *arguments: Any) -> None:
    """Calls a function whose work writes to `kept`, which must outlive that work whatever is
    raised. The stream is its last argument."""
    if stream is None:
        wait(function, *arguments, None)
        return
    pointer = expect(stream, Stream, "the stream").pointer
    try:
        call(function, *arguments, pointer)
    finally:
        add_callback(pointer, lambda: kept)


class Event(_Awaitable):
    """A place in a stream: see `Stream.record`."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, "event", "gpnpu_event *")

    def elapsed_ms(self, end: "Event") -> float:
        """Simulated time from this event to that one. Both must have been reached."""
        return float(
            fetch("double", lib.gpnpu_event_elapsed_ms, self, expect(end, Event, "the end"))
        )


class Memory(Handle):
    """Device memory that holds an array, zeroed at first."""

    def __init__(
        self, context: Context, shape: int | Sequence[int], dtype: DTypeLike = np.uint8
    ) -> None:
        self._describe(expect(context, Context, "the context"), shape, dtype)
        size = whole(self.nbytes, "the size in bytes", most=2**63 - 1)
        pointer = fetch("gpnpu_memory *", lib.gpnpu_memory_create, context, size)
        super().__init__(pointer, lib.gpnpu_memory_free)

    def _describe(self, context: Context, shape: int | Sequence[int], dtype: DTypeLike) -> None:
        dims = shape if isinstance(shape, Sequence) else [shape]
        self.context = context
        self.shape = tuple(whole(dim, "a dimension", most=2**63 - 1) for dim in dims)
        self.dtype = element_type(dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def write(self, array: object, stream: Stream | None = None) -> None:
        """Copies an array of the same shape and type, which may be changed at once. Floats of any
        width are converted to the memory's."""
        elements = dense(array, "the array")
        if elements.dtype.kind == self.dtype.kind == "f":
            elements = elements.astype(self.dtype, copy=False)
        if (elements.shape, elements.dtype) != (self.shape, self.dtype):
            raise InvalidInputError(
                f"the array is {elements.dtype} {elements.shape}, but the memory holds "
                f"{self.dtype} {self.shape}; reshape or convert it"
            )
        data = address(elements), elements.nbytes
        wait(lib.gpnpu_memory_write, self, 0, *data, optional_stream(stream))

    def read(self, stream: Stream | None = None) -> Array:
        """A new array. On a stream it is zero until the copy has finished."""
        array = np.zeros(self.shape, self.dtype)
        fill_host(stream, array, lib.gpnpu_memory_read, address(array), self, 0, array.nbytes)
        return array

    def map(self) -> Array:
        """In root-complex mode, an array that shares the memory, and keeps it allocated."""
        pointer = self.pointer
        data = fetch("void *", lib.gpnpu_memory_map, pointer)
        raw = ffi.cast("gpnpu_memory *", pointer)
        owner = ffi.gc(data, lambda _: lib.gpnpu_memory_unmap(raw))
        size = lib.gpnpu_memory_size(raw)
        return np.frombuffer(ffi.buffer(owner, size), self.dtype).reshape(self.shape)


def _operand(parts: Parts, value: object) -> Any:
    if isinstance(value, Memory | TensorInfo):
        return parts.port(None, value.shape, np.dtype(value.dtype))[0]
    return () if value is None else parts.tensor(None, value)[0]


def _notice(model: Any, index: int) -> Any:
    return lib.gpnpu_program_notice(lib.gpnpu_device_model_program(model), index)


class AIPUModel(Handle):
    """An ONNX or TFLite file, a config.json, a compiled model or "zoo:NAME", compiled for one
    core. `shapes` fixes symbolic dimensions, by the name of an input or of a dimension. So do
    `inputs`, which also give the value of any that decides a shape or a branch.

    The options are `batch_size`, `disable_prefetch`,
    `random_weights`, `seed`, `as_compiled`, and those that change a model, such as `precision`.

    The first argument is the device. `AIPUModel(source, ...)` uses the default one."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        if "device" not in keywords and (not arguments or is_path(arguments[0])):
            arguments = default_device(), *arguments
        elif "device" in keywords:
            arguments = keywords.pop("device"), *arguments
        self._load(*arguments, **keywords)

    def _load(
        self,
        device: Device,
        source: StrPath,
        shapes: Shapes = None,
        inputs: Feeds = None,
        **settings: object,
    ) -> None:
        given = Inputs(inputs, shapes)
        with Options(settings, quiet=True) as chosen:
            lib.gpnpu_options_set_interrupt(chosen.pointer, ffi.NULL, ffi.NULL)
            self._adopt(lib.gpnpu_device_model_load, device, encode(source), given, chosen)
        for notice in strings(_notice, self):
            log.warning("%s", notice)

    @classmethod
    def of_operator(
        cls,
        device: Device,
        op_type: str,
        inputs: Sequence[object],
        attributes: Mapping[str, object] | None = None,
        *,
        outputs: int = 1,
        opset: int = 17,
    ) -> "AIPUModel":
        """One ONNX operator. An input that is a `Memory` or a `TensorInfo` is one of the model's,
        an array is a constant, and None is left out. The device compiles equal ones once."""
        if not isinstance(inputs, list | tuple) or not isinstance(attributes or {}, Mapping):
            raise InvalidInputError("expected a list of inputs and a dict of attributes")
        parts, given = Parts(), (attributes or {}).items()
        plain = {key: v.tolist() if isinstance(v, np.ndarray) else v for key, v in given}
        tensors = parts.counted("gpnpu_tensor", (_operand(parts, value) for value in inputs))
        fields = (
            *tensors,
            *parts.attributes(checked_attributes(plain)),
            whole(outputs, "outputs", 1),
        )
        described = ffi.new(
            "gpnpu_operator *", (parts.string(op_type), whole(opset, "opset", 1), *fields)
        )
        model = cls.__new__(cls)
        model._adopt(lib.gpnpu_device_model_of_operator, device, described)
        return model

    def _adopt(self, maker: Callable[..., int], device: Device, *arguments: Any) -> None:
        self.device = expect(device, Device, "the device")
        pointer = fetch("gpnpu_device_model *", maker, device, *arguments)
        super().__init__(pointer, lib.gpnpu_device_model_free)
        self.inputs = self._ports(lib.gpnpu_program_input)
        self.outputs = self._ports(lib.gpnpu_program_output)

    def _ports(self, getter: Callable[..., int]) -> list[TensorInfo]:
        """numpy has no bfloat16, so such a tensor is its bits."""
        tensor, ports = ffi.new("gpnpu_tensor *"), list[TensorInfo]()
        while getter(tensor, lib.gpnpu_device_model_program(self.pointer), len(ports)):
            if tensor.type == lib.GPNPU_BFLOAT16:
                tensor.type = lib.GPNPU_UINT16
            ports.append(describe(tensor))
        return ports


class JobStats(NamedTuple):
    core: int
    start_cycle: int
    end_cycle: int
    cycles: int
    ext_rd_bytes: int
    ext_wr_bytes: int
    latency_ms: float
    energy_mj: float


def _by_name(given: Any, ports: Sequence[TensorInfo], side: str) -> dict[str, Any]:
    names = [port.name for port in ports]
    pairs = [(None, given)] if isinstance(given, Memory) else named_feeds(given)
    if len(pairs) > len(names):
        raise InvalidInputError(f"{len(pairs)} {side}s are given, but the model has {names}")
    found = {names[i] if name is None else name: value for i, (name, value) in enumerate(pairs)}
    for name in found.keys() - names:
        raise InvalidInputError(f"the model has no {side} {name!r}; it has {names}")
    return found


def _bind(context: Context, port: TensorInfo, given: object, side: str) -> Memory:
    if given is None:
        return Memory(context, port.shape, port.dtype)
    memory = expect(given, Memory, f"the {side} {port.name!r}")
    ours, theirs = ([dim for dim in shape if dim != 1] for shape in (memory.shape, port.shape))
    if (ours, memory.dtype) != (theirs, port.dtype):
        raise InvalidInputError(
            f"the {side} {port.name!r} needs {port.dtype} {port.shape}, but its memory holds "
            f"{memory.dtype} {memory.shape}"
        )
    return memory


Bindings = Memory | Sequence[Memory | None] | Mapping[str, Memory] | None


def _context_of(given: object) -> Context | None:
    if isinstance(given, Mapping):
        given = [*given.values()]
    if isinstance(given, list | tuple):
        return next(filter(None, map(_context_of, given)), None)
    return given.context if isinstance(given, Memory) else None


class AIPUJob(Handle):
    """A model, and memory for its `inputs` and `outputs`. That may be given, by name or in graph
    order, with the tensor's shape but for dimensions of 1; the rest is made.

    `state` maps outputs to the inputs that they feed. Each run leaves such an output in that
    input's memory, which `self.state` has by the input's name, and not among `outputs`.

    The first argument is the context. `AIPUJob(model, ...)` uses that of the `Memory` that it is
    given, or else a new one.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        first = arguments[0] if arguments else keywords.get("model")
        if "context" in keywords:
            arguments = keywords.pop("context"), *arguments
        elif isinstance(first, AIPUModel):
            context = _context_of([*arguments, *keywords.values()]) or Context(first.device)
            arguments = context, *arguments
        self._create(*arguments, **keywords)

    def _create(
        self,
        context: Context,
        model: AIPUModel,
        inputs: Bindings = None,
        outputs: Bindings = None,
        state: Mapping[str, str] | None = None,
    ) -> None:
        self.context = expect(context, Context, "the context")
        self.model = expect(model, AIPUModel, "the model")
        state = expect({} if state is None else state, Mapping, "state")  # type: ignore[type-abstract]
        bound: list[dict[str, Memory]] = []
        pointers: list[list[Any]] = []
        for side, ports, given, fed in (
            ("input", model.inputs, inputs, {}),
            ("output", model.outputs, outputs, state),
        ):
            named = _by_name(given, ports, side)
            kept = [p for p in ports if p.name not in fed or named.get(p.name) is not None]
            own = {p.name: _bind(context, p, named.get(p.name), side) for p in kept}
            bound.append(own)
            pointers.append([own[p.name].pointer if p.name in own else ffi.NULL for p in ports])
        self.inputs, self.outputs = bound
        lists = pointers[0], len(pointers[0]), pointers[1], len(pointers[1])
        pointer = fetch("gpnpu_device_job *", lib.gpnpu_device_job_create, context, model, *lists)
        super().__init__(pointer, lib.gpnpu_device_job_free)
        for output, name in state.items():
            call(lib.gpnpu_device_job_bind_state, self, encode(output), encode(name))
        self.state = {name: self.inputs[name] for name in state.values()}

    def reset_state(self, stream: Stream | None = None) -> None:
        """Makes all of its state zero, as it is at first."""
        wait(lib.gpnpu_device_job_reset_state, self, optional_stream(stream))

    def run(self, stream: Stream | None = None) -> None:
        """Runs on what its memory holds, on the first core to be free."""
        wait(lib.gpnpu_device_job_run, self, optional_stream(stream))

    def infer(self, inputs: Feeds = None, stream: Stream | None = None) -> dict[str, Array]:
        """Writes these arrays, runs, and reads the outputs. A list has none for the state."""
        by_name = isinstance(inputs, Mapping)
        ports = [p for p in self.model.inputs if by_name or p.name not in self.state]
        for name, array in _by_name(inputs, ports, "input").items():
            try:
                self.inputs[name].write(array, stream)
            except InvalidInputError as cause:
                raise type(cause)(f"input {name!r}: {cause}") from None
        self.run(stream)
        return {name: memory.read(stream) for name, memory in self.outputs.items()}

    @property
    def stats(self) -> JobStats:
        """Of its last finished run."""
        *counts, latency, energy = (
            fetch("double", lib.gpnpu_device_job_number, self, key) for key in JobStats._fields
        )
        return JobStats._make([*map(int, counts), latency, energy])
