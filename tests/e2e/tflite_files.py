"""Building TFLite files with seeded data, and running them on LiteRT's reference kernels."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

# The types of activations and of biases. A dynamic model has int8 weights and computes in floats.
FORMS = {
    "float": ("float32", "float32"),
    "dynamic": ("float32", "float32"),
    "int8": ("int8", "int32"),
    "uint8": ("uint8", "int32"),
    "int16": ("int16", "int64"),
}
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(1, 6)


def options(kind, **fields):
    made = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


@dataclass
class Tensor:
    index: int
    table: schema.TensorT
    dtype: str

    @property
    def scale(self):
        return self.table.quantization and np.asarray(self.table.quantization.scale)

    @property
    def codes(self):
        q = self.table.quantization
        return q and (q.scale, q.zeroPoint)


class Net:
    """A file in one of the FORMS. What no operator reads becomes an output."""

    def __init__(self, form="float", seed=0):
        self.form = form
        self.dtype, self.bias_dtype = FORMS[form]
        self.random = np.random.default_rng(seed)
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.model.subgraphs, self.inputs = [], []
        self.reference = True
        self.begin()

    def begin(self):
        """Starts another subgraph, and gives its index."""
        graph = self.graph = schema.SubGraphT()
        graph.tensors, graph.operators, graph.inputs, graph.outputs = [], [], [], []
        self.model.subgraphs.append(graph)
        return len(self.model.subgraphs) - 1

    def end(self):
        self.graph = self.model.subgraphs[0]

    def tensor(self, shape, dtype, codes=None, axis=0, data=None):
        table = schema.TensorT()
        table.name = f"t{len(self.graph.tensors)}"
        table.shape, table.type = list(shape), getattr(schema.TensorType, dtype.upper())
        if codes:
            q = table.quantization = schema.QuantizationParametersT()
            q.scale = np.atleast_1d(codes[0]).astype(np.float32)
            q.zeroPoint = np.broadcast_to(codes[1], q.scale.shape).astype(np.int64)
            q.quantizedDimension = axis
        if data is not None:
            table.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(data.tobytes(), np.uint8)
        self.graph.tensors.append(table)
        return Tensor(len(self.graph.tensors) - 1, table, dtype)

    def codes(self, low, high):
        """The scale and zero point of activations in that range, if the form has any."""
        if self.dtype == "float32":
            return None
        if self.dtype == "int16":
            return max(-low, high) / 32767, 0
        scale = (max(high, 0) - min(low, 0)) / 255
        return scale, round(np.iinfo(self.dtype).min - min(low, 0) / scale)

    def given(self, array, codes=None):
        array = np.asarray(array)
        tensor = self.tensor(array.shape, array.dtype.name, codes)
        self.graph.inputs.append(tensor.index)
        if self.graph is self.model.subgraphs[0]:
            self.inputs.append(array)
        return tensor

    def _draw(self, shape, low, high, codes):
        values = self.random.uniform(low, high, shape)
        if codes:
            limits = np.iinfo(self.dtype)
            values = np.clip(np.rint(values / codes[0]) + codes[1], limits.min, limits.max)
        return np.asarray(values, self.dtype)

    def input(self, *shape, low=-2.0, high=3.0, like=None):
        codes = like.codes if like else self.codes(low, high)
        return self.given(self._draw(shape, low, high, codes), codes)

    def constant(self, values, dtype="int32", codes=None, axis=0):
        data = np.asarray(values, dtype)
        return self.tensor(data.shape, dtype, codes, axis, data)

    def table(self, *shape, low=-1.0, high=1.0):
        """A constant of the activations' type."""
        codes = self.codes(low, high)
        return self.constant(self._draw(shape, low, high, codes), self.dtype, codes)

    def weights(self, *shape, axis=None, size=None):
        """With a scale for each place along `axis`, if that is given and the form has such."""
        size = size or 2 / np.sqrt(np.prod(shape) / shape[axis or 0])
        if self.form == "float":
            return self.constant(self.random.uniform(-size, size, shape), "float32")
        codes = self.random.integers(-127, 128, shape)
        if self.form == "uint8":
            return self.constant(np.clip(codes + 120, 0, 255), "uint8", (size / 127, 120))
        scales = self.random.uniform(0.5, 1, 1 if axis is None else shape[axis]) * size / 127
        return self.constant(codes, "int8", (scales, 0), axis or 0)

    def bias(self, count, x, weights):
        values = self.random.uniform(-1, 1, count)
        if self.bias_dtype == "float32":
            return self.constant(values, "float32")
        scales = x.scale * weights.scale
        return self.constant(np.rint(values / scales), self.bias_dtype, (scales, 0))

    def state(self, *shape, dtype=None, codes=None):
        tensor = self.tensor(shape, dtype or self.dtype, codes)
        tensor.table.isVariable = True
        return tensor

    def op(self, name, inputs, settings=None, *, like=None, span=(-5, 6), results=None):
        """The result is like a tensor, or an activation that spans a range. `results` lists types
        and codes instead. A list among the inputs is a constant of int32."""
        inputs = [self.constant(x) if isinstance(x, list | int) else x for x in inputs]
        if results is None:
            results = [(like.dtype, like.codes) if like else (self.dtype, self.codes(*span))]
        outputs = [self.tensor((), *result) for result in results]
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs = [x.index if x else -1 for x in inputs]
        operator.outputs = [y.index for y in outputs]
        kind = type(settings).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions2, kind):
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            operator.builtinOptions2 = settings
        elif settings:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = settings
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        kept = [i for i in self.graph.outputs if i not in operator.inputs]
        self.graph.outputs = kept + operator.outputs
        return outputs[0] if len(outputs) == 1 else outputs

    def open_axes(self, *axes):
        """Marks those axes of every activation as free to change."""
        for tensor in self.graph.tensors:
            if not tensor.buffer and not tensor.isVariable:
                tensor.shapeSignature = [-1 if d in axes else n for d, n in enumerate(tensor.shape)]

    def pack(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def run(self, inputs=None):
        """LiteRT's outputs. On its own inputs, the file also gets the shapes that it found."""
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(
            model_content=self.pack(),
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF if self.reference else kernels,
        )
        for index, array in zip(self.graph.inputs, inputs or (), strict=False):
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in zip(self.graph.inputs, inputs or self.inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        for found in [] if inputs else interpreter.get_tensor_details():
            if found["index"] < len(self.graph.tensors):
                self.graph.tensors[found["index"]].shape = list(found["shape"])
        return [interpreter.get_tensor(index) for index in self.graph.outputs]

    def save(self, path):
        path.write_bytes(self.pack())
        return path
