"""Files of one TFLite operator, or of the few that only work together."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tflite_files import RELU, RELU6, RELU_N1_TO_1, SAME, TANH, VALID, Net, options

ALL = "float int8 uint8 int16"
CASES = {}
BOOL, INT32, INT64, FLOAT = ([(name,)] for name in ("bool", "int32", "int64", "float32"))


def case(forms, *variants):
    """Lists a function of a Net once for each form, and each tuple of further arguments."""

    def add(function):
        for form in forms.split():
            for index, variant in enumerate(variants or [()]):
                label = variant[0] if variant and isinstance(variant[0], str) else ""
                name = f"{function.__name__}{index}-{label}-{form}".replace("--", "-")
                CASES[name] = (function, form, variant)
        return function

    return add


def build(name):
    function, form, variant = CASES[name]
    net = Net(form, seed=list(name.encode()))
    function(net, *variant)
    return net


def window(kind, padding, strides, activation=0, **fields):
    fields |= {"padding": padding, "strideH": strides[0], "strideW": strides[1]}
    return options(kind, fusedActivationFunction=activation, **fields)


def ints(net, *shape, low=-9, high=9, dtype="int32"):
    return net.given(net.random.integers(low, high, shape).astype(dtype))


def flags(net, *shape):
    return net.given(net.random.random(shape) < 0.5)


@case(
    f"{ALL} dynamic",
    (SAME, (1, 1), 1, RELU, 0),
    (SAME, (2, 3), 1, RELU6, None),
    (SAME, (3, 2), 1, 0, 0),
    (VALID, (1, 1), 2, RELU_N1_TO_1, 0),
)
def conv(net, padding, strides, dilation, activation, axis):
    x, w = net.input(2, 10, 11, 6), net.weights(5, 3, 4, 6, axis=axis)
    settings = window("Conv2D", padding, strides, activation, dilationHFactor=dilation)
    net.op("CONV_2D", [x, w, net.bias(5, x, w)], settings)


@case("float int8 dynamic")
def grouped_conv(net):
    x, w = net.input(1, 6, 7, 6), net.weights(4, 3, 3, 3, axis=0)
    net.op("CONV_2D", [x, w, net.bias(4, x, w)], window("Conv2D", SAME, (1, 1)))


@case(f"{ALL} dynamic", (SAME, (2, 1), 1, 1), (VALID, (1, 1), 2, 1), (SAME, (1, 1), 1, 2))
def depthwise(net, padding, strides, multiplier, dilation):
    x, w = net.input(2, 8, 9, 4), net.weights(1, 3, 2, 4 * multiplier, axis=3)
    settings = window("DepthwiseConv2D", padding, strides, RELU6, depthMultiplier=multiplier)
    settings.dilationWFactor = dilation
    net.op("DEPTHWISE_CONV_2D", [x, w, net.bias(4 * multiplier, x, w)], settings)


@case("float")
def conv_3d(net):
    x, w = net.input(1, 5, 6, 7, 3), net.weights(2, 3, 2, 3, 4)
    settings = window("Conv3D", SAME, (1, 3), RELU, strideD=2, dilationHFactor=2)
    net.op("CONV_3D", [x, w, net.bias(4, x, w)], settings)


@case(f"{ALL} dynamic", (SAME, 8, 15), (SAME, 7, 13), (VALID, 9, 14), (VALID, 10, 16))
def transposed_conv(net, padding, height, width):
    x, w = net.input(2, 4, 5, 6), net.weights(3, 3, 2, 6, axis=0)
    settings = window("TransposeConv", padding, (2, 3), RELU)
    net.op("TRANSPOSE_CONV", [[2, height, width, 3], w, x, net.bias(3, x, w)], settings)


@case(f"{ALL} dynamic", ((3, 20), False, None), ((2, 3, 20), True, None), ((2, 2, 5, 2), False, 0))
def fully_connected(net, shape, keeps_rank, axis):
    x, w = net.input(*shape), net.weights(7, 20, axis=axis)
    settings = options("FullyConnected", keepNumDims=keeps_rank, fusedActivationFunction=RELU)
    settings.asymmetricQuantizeInputs = len(shape) > 2
    net.op("FULLY_CONNECTED", [x, w, None if keeps_rank else net.bias(7, x, w)], settings)


@case("int8")
def four_bit_weights(net):
    x, codes = net.input(2, 10), net.random.integers(-8, 8, 70)
    pairs = (codes[::2] & 15 | codes[1::2] << 4).astype(np.uint8)
    w = net.tensor((7, 10), "int4", (0.05, 0), data=pairs)
    net.op("FULLY_CONNECTED", [x, w, net.bias(7, x, w)], options("FullyConnected"))


@case("float")
def half_weights(net):
    x = net.input(1, 5, 5, 3)
    w = net.op("DEQUANTIZE", [net.constant(net.random.normal(size=(4, 2, 2, 3)), "float16")])
    b = net.op("DEQUANTIZE", [net.constant(net.random.normal(size=4), "float16")])
    net.op("CONV_2D", [x, w, b], window("Conv2D", VALID, (1, 1)))


def sparse_level(size=0, segments=None, indices=None):
    level = schema.DimensionMetadataT()
    level.denseSize = size
    if segments:
        level.format, level.arraySegmentsType, level.arrayIndicesType = 1, 1, 3
        level.arraySegments, level.arrayIndices = schema.Int32VectorT(), schema.Uint8VectorT()
        level.arraySegments.values, level.arrayIndices.values = segments, indices
    return level


@case("float")
def sparse_weights(net):
    w = net.tensor((4, 6), "float32", data=net.random.normal(size=12).astype(np.float32))
    sparsity = w.table.sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2, 3], [0, 1]
    rows = sparse_level(segments=[0, 2, 3], indices=[0, 2, 1])
    sparsity.dimMetadata = [sparse_level(2), rows, sparse_level(2), sparse_level(2)]
    dense = net.op("DENSIFY", [w])
    net.op("FULLY_CONNECTED", [net.input(3, 6), dense, None], options("FullyConnected"))


@case("float int8 int16", (False, False), (True, True))
def batch_matmul(net, swaps_a, swaps_b):
    a = net.input(2, 3, *((6, 4) if swaps_a else (4, 6)), low=-1, high=1)
    b = net.input(3, *((5, 6) if swaps_b else (6, 5)))
    net.op("BATCH_MATMUL", [a, b], options("BatchMatMul", adjX=swaps_a, adjY=swaps_b))


@case("dynamic", (False,), (True,))
def matmul_by_weights(net, is_other):
    settings = options("BatchMatMul", adjY=is_other, asymmetricQuantizeInputs=is_other)
    net.op("BATCH_MATMUL", [net.input(2, 4, 8), net.weights(8, 8)], settings)


@case("float", ("COMPLEX_ABS", 16), ("REAL", 12), ("IMAG", 20))
def spectrum(net, name, samples):
    net.reference = False  # which lack these
    pairs = net.op("RFFT2D", [net.input(3, 1, samples), [1, 16]], results=[("complex64",)])
    net.op(name, [net.op("RESHAPE", [pairs, [3, 9]], like=pairs)])


@case(ALL, ("AVERAGE_POOL_2D", SAME), ("AVERAGE_POOL_2D", VALID), ("MAX_POOL_2D", SAME))
def pool(net, name, padding):
    x = net.input(2, 9, 8, 5)
    settings = window("Pool2D", padding, (2, 1), RELU_N1_TO_1, filterHeight=3, filterWidth=2)
    net.op(name, [x], settings, like=x)


@case("float")
def l2_pool(net):
    pool(net, "L2_POOL_2D", SAME)


@case("float")
def response_normalization(net):
    net.reference = False  # which leave out the last channel of TensorFlow's window
    settings = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6)
    net.op("LOCAL_RESPONSE_NORMALIZATION", [net.input(1, 3, 4, 8)], settings)


PLACINGS = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]


@case("float int8", *[(fields, size) for fields in PLACINGS for size in ([8, 15], [3, 9])])
def nearest(net, fields, size):
    x = net.input(2, 4, 5, 3)
    net.op("RESIZE_NEAREST_NEIGHBOR", [x, size], options("ResizeNearestNeighbor", **fields), like=x)


@case("float int8 uint8", *[(fields,) for fields in PLACINGS])
def bilinear(net, fields):
    x = net.input(2, 4, 5, 3)
    net.op("RESIZE_BILINEAR", [x, [8, 3]], options("ResizeBilinear", **fields), like=x)


@case(ALL, ("ADD", "Add"), ("SUB", "Sub"), ("MUL", "Mul"))
def arithmetic(net, name, kind):
    settings = options(kind, fusedActivationFunction=RELU6)
    if kind != "Mul":
        settings.potScaleInt16 = False
    net.op(name, [net.input(2, 3, 4, 5), net.input(3, 1, 5, low=-1, high=2)], settings)


@case("float", *[(name,) for name in ("DIV", "POW", "FLOOR_DIV", "FLOOR_MOD")])
def quotient(net, name):
    net.op(name, [net.input(4, 9, low=0.1 if name == "POW" else -9), net.input(9)])


@case("float", *[(n,) for n in ("ADD", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "BITWISE_XOR")])
def integers(net, name):
    net.reference = name != "BITWISE_XOR"
    divisors = net.given(np.array([-4, -3, -1, 1, 2, 5], np.int32))
    net.op(name, [ints(net, 9, 6), divisors], results=INT32)


@case("float int8", ("MAXIMUM",), ("MINIMUM",), ("SQUARED_DIFFERENCE",))
def pair(net, name):
    x = net.input(4, 9)
    like = None if name == "SQUARED_DIFFERENCE" else x
    net.op(name, [x, net.input(9, like=like)], like=like, span=(0, 25))


@case("float")
def sum_of_several(net):
    net.op("ADD_N", [net.input(3, 4) for _ in range(3)])


@case("float int8 uint8")
def prelu(net):
    net.op("PRELU", [net.input(1, 4, 4, 6), net.table(1, 1, 6)])


FLOAT_FUNCTIONS = ["CEIL", "COS", "ELU", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE"]
FUNCTIONS = ["ABS", "EXP", "HARD_SWISH", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"]


@case("float", *[(name,) for name in FLOAT_FUNCTIONS])
@case("float int8", *[(name,) for name in FUNCTIONS])
def function(net, name):
    net.reference = name not in ("SIGN", "RELU_0_TO_1")
    net.op(name, [net.input(7, 30, low=-7, high=7 if name != "EXP" else 1.5)])


@case("float int8", ("LOG",), ("SQRT",), ("RSQRT",))
def of_positives(net, name):
    net.op(name, [net.input(7, 30, low=0.2)], span=(-2, 3))


@case(ALL)
def leaky_relu(net):
    net.op("LEAKY_RELU", [net.input(7, 30)], options("LeakyRelu", alpha=0.3))


@case("float int8", (False,), (True,))
def gelu(net, approximate):
    net.op("GELU", [net.input(7, 30)], options("Gelu", approximate=approximate))


def fixed_codes(net, steps, zero):
    """The result of an operator whose scale TFLite prescribes."""
    codes = 1 / steps, zero + 128 * (net.form == "uint8")
    return [(net.dtype, None if net.form == "float" else codes)]


@case("float int8 uint8", ("LOGISTIC", 256, -128), ("TANH", 128, 0), ("L2_NORMALIZATION", 128, 0))
def squash(net, name, steps, zero):
    net.op(name, [net.input(7, 30)], results=fixed_codes(net, steps, zero))


@case("float int8 uint8", (1.0,), (0.4,))
def softmax(net, beta):
    settings = options("Softmax", beta=beta)
    net.op("SOFTMAX", [net.input(2, 3, 6)], settings, results=fixed_codes(net, 256, -128))


@case("float int8")
def log_softmax(net):
    net.op("LOG_SOFTMAX", [net.input(4, 6)], results=fixed_codes(net, 16, 127))


COMPARISONS = ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]


@case("float", *[(name,) for name in COMPARISONS])
def compare(net, name):
    net.op(name, [ints(net, 8, 9, low=0, high=3), ints(net, 9, low=0, high=3)], results=BOOL)


@case("float int8")
def compare_reals(net):
    net.op("LESS", [net.input(8, 9), net.input(9, low=-1, high=0.9)], results=BOOL)


@case("float", ("LOGICAL_AND", 2), ("LOGICAL_OR", 2), ("LOGICAL_NOT", 1))
def logic(net, name, count):
    net.op(name, [flags(net, 4, 5) for _ in range(count)], results=BOOL)


@case("float int8", ("SELECT", (4,)), ("SELECT", (4, 4)), ("SELECT_V2", (4,)))
def select(net, name, shape):
    x = net.input(4, 4)
    net.op(name, [flags(net, *shape), x, net.input(4, 4, like=x)], like=x)


@case("float", ("int32",), ("int64",), ("bool",))
def cast(net, dtype):
    net.op("CAST", [net.input(5, 6)], results=[(dtype,)])


@case("int8 uint8 int16")
def quantize(net):
    net.op("QUANTIZE", [net.given(net.random.normal(size=(5, 6)).astype(np.float32))])


@case("int8 int16")
def requantize(net):
    net.op("QUANTIZE", [net.input(5, 6)], results=[("int8", (0.03, 7))])


@case("int8 uint8 int16")
def dequantize(net):
    net.op("DEQUANTIZE", [net.input(5, 6)], results=FLOAT)


@case("float int8 uint8", ("MEAN", [1, 2], True), ("MEAN", [-1, 3], False), ("SUM", [0], False))
@case("float", ("REDUCE_PROD", [0], False), ("SUM", [], True))
def reduction(net, name, axes, keeps):
    net.op(name, [net.input(2, 4, 5, 6), axes], options("Reducer", keepDims=keeps))


@case("float int8", ("REDUCE_MAX",), ("REDUCE_MIN",))
def extreme(net, name):
    x = net.input(2, 4, 5)
    net.op(name, [x, 1], options("Reducer"), like=x)


@case("float", ("REDUCE_ANY",), ("REDUCE_ALL",))
def quantifier(net, name):
    net.op(name, [flags(net, 20, 2), [1]], options("Reducer"), results=BOOL)


@case("float int8", ("ARG_MAX", "ArgMax", "int32"), ("ARG_MIN", "ArgMin", "int64"))
def position(net, name, kind, dtype):
    settings = options(kind, outputType=getattr(schema.TensorType, dtype.upper()))
    net.op(name, [net.input(3, 40, 4), -2], settings, results=[(dtype,)])


@case("float int8")
def top_k(net):
    x = net.input(3, 40)
    net.op("TOPK_V2", [x, 5], results=[(x.dtype, x.codes), ("int32",)])


@case("float", (False, True), (True, False))
def running_sum(net, exclusive, reverse):
    net.op(
        "CUMSUM", [net.input(3, 9, 2), 1], options("Cumsum", exclusive=exclusive, reverse=reverse)
    )


MARGINS = [[0, 0], [1, 2], [3, 0], [0, 1]]


@case(
    "float int8",
    ("RESHAPE", [[4, -1, 3]], None),
    ("RESHAPE", [], options("Reshape", newShape=[24, 8])),
    ("SQUEEZE", [], options("Squeeze")),
    ("SQUEEZE", [], options("Squeeze", squeezeDims=[-4])),
    ("EXPAND_DIMS", [-2], None),
    ("TRANSPOSE", [[2, 0, -1, 1]], None),
    ("TILE", [[2, 1, 3, 1]], None),
    ("BROADCAST_TO", [[2, 3, 4, 6, 8]], None),
    ("PAD", [MARGINS], None),
    ("MIRROR_PAD", [MARGINS], options("MirrorPad", mode=0)),
    ("MIRROR_PAD", [MARGINS], options("MirrorPad", mode=1)),
    ("SLICE", [[0, 1, 2, 3], [1, -1, 3, 2]], None),
    ("REVERSE_V2", [[1]], None),
    ("GATHER", [[[5, 0], [2, 2]]], options("Gather", axis=-2)),
    ("GATHER", [[[3, 0, 1]]], options("Gather", axis=1, batchDims=1)),
    ("GATHER_ND", [[[0, 3], [0, 1]]], None),
    ("DEPTH_TO_SPACE", [], options("DepthToSpace", blockSize=2)),
    ("SPACE_TO_DEPTH", [], options("SpaceToDepth", blockSize=2)),
    ("SPACE_TO_BATCH_ND", [[2, 3], [[1, 1], [0, 3]]], None),
)
@case("float", ("ZEROS_LIKE", [], None))
def move(net, name, operands, settings):
    x = net.input(1, 4, 6, 8)
    net.op(name, [x, *operands], settings, like=x)
    net.model.operatorCodes[0].version = 3 if name == "BROADCAST_TO" else 1


@case(
    "float int8",
    ("BATCH_TO_SPACE_ND", (12, 3, 2, 4), [2, 3], [[1, 0], [1, 2]]),
    ("BATCH_TO_SPACE_ND", (4, 3, 5), [2], [[0, 1]]),
    ("SPACE_TO_BATCH_ND", (2, 7, 5), [3], [[2, 0]]),
)
def blocks(net, name, shape, sizes, margins):
    x = net.input(*shape)
    net.op(name, [x, sizes, margins], like=x)


@case(
    "float",
    ([0, 1, -1], [3, 9, 0], [1, 2, -2], {}),
    ([1, 1, 1], [2, 2, 2], [1, -1, -1], {"beginMask": 3, "endMask": 5}),
    ([-1, 2], [0, 3], [1, 1], {"shrinkAxisMask": 3}),
    ([2, 2], [3, 3], [1, 1], {"shrinkAxisMask": 1, "beginMask": 1}),
    (
        [1, 0, 0, 2],
        [3, 0, 0, 3],
        [1] * 4,
        {"ellipsisMask": 2, "newAxisMask": 4, "shrinkAxisMask": 8},
    ),
    ([0, 1], [0, 3], [1, 1], {"newAxisMask": 1}),
    ([1, 2, 1], [2, 2, 3], [1, 1, 1], {"offset": True}),
)
def strided_slice(net, starts, ends, steps, masks):
    settings = options("StridedSlice", **masks)
    net.op("STRIDED_SLICE", [net.input(4, 5, 6), starts, ends, steps], settings)


@case("float int8")
def pad_with_value(net):
    x = net.input(1, 4, 6, 8)
    net.op("PADV2", [x, MARGINS, net.constant([7], x.dtype, x.codes)], like=x)


@case(ALL, ("CONCATENATION", "Concatenation"), ("PACK", "Pack"))
def join(net, name, kind):
    x = net.input(2, 3, 4)
    settings = options(kind, axis=-2, **({"valuesCount": 2} if name == "PACK" else {}))
    net.op(name, [x, net.input(2, 3, 4, like=x)], settings, like=x)


@case("uint8")
def join_other_scales(net):
    net.op("CONCATENATION", [net.input(2, 3), net.input(4, 3, low=0)], options("Concatenation"))


@case("float int8", ("SPLIT",), ("SPLIT_V",), ("UNPACK",))
def split(net, name):
    x = net.input(3, 9, 2)
    inputs, settings = {
        "SPLIT": ([1, x], options("Split", numSplits=3)),
        "SPLIT_V": ([x, [2, -1, 4], -2], options("SplitV", numSplits=3)),
        "UNPACK": ([x], options("Unpack", num=3, axis=0)),
    }[name]
    net.op(name, inputs, settings, results=[(x.dtype, x.codes)] * 3)


@case("float dynamic", (None,), (0,))
def embedding(net, axis):
    net.op("EMBEDDING_LOOKUP", [ints(net, 7, low=0), net.weights(9, 6, axis=axis)])


@case("float", (-1,), (1,))
def one_hot(net, axis):
    values = net.constant(2.5, "float32"), net.constant(-1, "float32")
    net.op("ONE_HOT", [ints(net, 6, 4, low=-2, high=7), 5, *values], options("OneHot", axis=axis))


@case("float")
def reverse_sequence(net):
    settings = options("ReverseSequence", seqDim=2, batchDim=0)
    net.op("REVERSE_SEQUENCE", [net.input(4, 2, 6), ints(net, 4, low=1, high=7)], settings)


@case("float")
def scatter(net):
    net.op("SCATTER_ND", [ints(net, 6, 1, low=0, high=4), net.input(6, 3), [4, 3]])


@case("float", (3,), (9,))
def update_slice(net, start):
    net.reference = False  # which lack it
    starts = net.given(np.array([0, start, 1], np.int32))
    net.op("DYNAMIC_UPDATE_SLICE", [net.input(2, 8, 4), net.input(2, 3, 4), starts])


@case("float")
def nonzero(net):
    net.op("WHERE", [flags(net, 4, 5)], results=INT64)


@case("float")
def shape_arithmetic(net):
    x, one = net.input(2, 3, 4), options("StridedSlice", shrinkAxisMask=1)
    shape = net.op("SHAPE", [x], options("Shape", outType=schema.TensorType.INT32), results=INT32)
    batch = net.op("STRIDED_SLICE", [shape, [0], [1], [1]], one, results=INT32)
    flat = net.op("PACK", [batch, -1], options("Pack", valuesCount=2), results=INT32)
    net.op("RESHAPE", [x, flat])
    net.op("RANGE", [-3, net.op("RANK", [x], results=INT32), batch], results=INT32)
    common = net.op("BROADCAST_ARGS", [shape, [5, 1, 1, 1]], results=INT32)
    net.op("FILL", [common, net.input()])


@case("float")
def composite(net):
    net.reference = False  # which lack it
    settings = schema.StableHLOCompositeOptionsT()
    settings.name, settings.decompositionSubgraphIndex = "test.product", net.begin()
    settings.compositeAttributes = list(flexbuffers.Dumps({}))
    net.op("TANH", [net.op("MUL", [net.input(3, 4), net.input(4)])])
    net.end()
    y = net.op("STABLEHLO_COMPOSITE", [net.input(3, 4), net.table(4)], settings)
    net.op("STABLEHLO_COMPOSITE", [y, net.input(4)], settings)


@case("float")
def variables(net):
    def handle():
        return net.op(
            "VAR_HANDLE", [], options("VarHandle", sharedName="past"), results=[("resource",)]
        )

    net.reference = False  # which lack them
    start = net.begin()
    net.op("ASSIGN_VARIABLE", [handle(), net.table(2, 3)], results=[])
    net.end()
    net.op("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=start), results=[])
    past = handle()
    total = net.op("ADD", [net.op("READ_VARIABLE", [past]), net.input(2, 3)])
    net.op("ASSIGN_VARIABLE", [past, total], results=[])
    net.op("MUL", [net.op("READ_VARIABLE", [past]), total])


def lstm_inputs(net, x, batch, parts, cells=8):
    """`parts` may have coupled, peepholes, projection and norms."""
    is_integer = net.form == "int8"
    size = 5 if "projection" in parts else cells
    gates = ["coupled" not in parts, True, True, True]

    def small(low):
        values = net.random.uniform(low, 1, cells)
        if is_integer:
            return net.constant(np.rint(values * 2**14), "int16", (2**-14, 0))
        return net.constant(values, "float32")

    weights = [net.weights(cells, x.table.shape[-1]) if g else None for g in gates]
    inputs = [x, *weights, *[net.weights(cells, size) if g else None for g in gates]]
    for wanted in (gates[0], True, True):
        peephole = net.weights(cells, size=1) if net.form == "dynamic" else small(-1)
        inputs.append(peephole if wanted and "peepholes" in parts else None)
    inputs += [w and net.bias(cells, x, w) for w in weights]
    if is_integer and "norms" in parts:
        biases = net.random.integers(-(2**23), 2**23, (4, cells))
        inputs[-4:] = [net.constant(bias, "int32", (2**-24, 0)) for bias in biases]
    inner = net.tensor((), net.dtype, net.codes(-1, 1))
    projection = net.weights(size, cells) if "projection" in parts else None
    inputs += [projection, projection and net.bias(size, inner, projection)]
    hidden = net.state(batch, size, codes=net.codes(-2, 3) if projection else inner.codes)
    cell = ("int16", (2**-11, 0)) if is_integer else ("float32", None)
    inputs += [hidden, net.state(batch, cells, dtype=cell[0], codes=cell[1])]
    inputs += [small(0.5) if g and "norms" in parts else None for g in gates]
    return inputs, hidden, inner


@case(
    "float dynamic int8",
    ("plain", False, 10),
    ("coupled peepholes", True, 0.7),
    ("projection", False, 0),
    ("norms projection", True, 0),
)
def lstm(net, parts, is_time_first, bound, cells=8):
    x = net.input(*((12, 2) if is_time_first else (2, 12)), 6)
    inputs, hidden, inner = lstm_inputs(net, x, 2, parts, cells)
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=bound)
    settings.timeMajor, settings.asymmetricQuantizeInputs = is_time_first, is_time_first
    settings.projClip = 0 if net.form == "int8" else 1.1
    net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, settings, like=hidden)
    if net.form == "int8":
        gates = [net.tensor((), "int16", (2**-12, 0)) for _ in range(4)]
        net.graph.operators[-1].intermediates = [t.index for t in (*gates, inner)]


@case("float dynamic")
def lstm_steps(net):
    inputs, _, _ = lstm_inputs(net, net.input(2, 6), 2, "peepholes")
    for x in (inputs[0], net.input(2, 6)):
        net.op("LSTM", [x, *inputs[1:]], options("LSTM", fusedActivationFunction=TANH))


@case(
    "float dynamic",
    ("RNN", "RNN", (2, 6)),
    ("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN", (2, 5, 6)),
)
def rnn(net, name, kind, shape):
    x, w = net.input(*shape), net.weights(7, 6)
    inputs = [x, w, net.weights(7, 7), net.bias(7, x, w), net.state(2, 7)]
    net.op(name, inputs, options(kind, fusedActivationFunction=TANH))


@case("float dynamic int8")
def svdf(net):
    features, time = net.weights(8, 6), net.weights(8, 3, size=1)
    state = net.state(2, 24)
    if net.form == "int8":
        time = net.constant(net.random.integers(-9000, 9000, (8, 3)), "int16", (2**-13, 0))
        state = net.state(2, 24, dtype="int16", codes=(2**-11, 0))
    bias, settings = net.bias(4, state, time), options("SVDF", rank=2, fusedActivationFunction=RELU)
    for _ in range(2):
        net.op("SVDF", [net.input(2, 6), features, time, bias, state], settings)
