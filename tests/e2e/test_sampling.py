"""Operators that spread pixels or read between them, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

from support import run_onnxruntime

i8, u8 = np.int8, np.uint8


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 3, 5), (3, 4, 3), {"strides": [2], "pads": [1, 0], "output_padding": [1]}),
        ((1, 4, 5, 4), (4, 3, 4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1], "group": 2}),
        ((1, 3, 4, 5), (3, 1, 3, 2), {"strides": [4, 3], "dilations": [2, 2], "group": 3}),
        ((1, 2, 3, 3), (2, 3, 1, 2), {"strides": [3, 5]}),
        ((1, 2, 3, 4), (2, 3, 3, 4), {"strides": [2, 1], "auto_pad": "SAME_UPPER"}),
        ((1, 2, 3, 4), (2, 3, 3, 4), {"strides": [2, 1], "auto_pad": "SAME_LOWER"}),
        ((1, 2, 3, 3), (2, 2, 3, 3), {"strides": [3, 2], "output_shape": [10, 6]}),
        ((1, 2, 1, 1), (2, 2, 5, 5), {"strides": [4, 4], "pads": [2, 2, 2, 1]}),
        ((2, 2, 3, 2, 3), (2, 3, 2, 3, 2), {"strides": [2, 2, 1], "pads": [0, 1, 0, 1, 0, 1]}),
    ],
)
def test_conv_transpose(g, check, x, w, attributes):
    filters = w[1] * attributes.get("group", 1)
    check(
        g.Relu(g.ConvTranspose(g.input(*x), g.array(*w), g.array(filters), **attributes)),
        g.ConvTranspose(g.input(*x), g.input(*w), g.input(filters), **attributes),
    )


def test_quantized_conv_transpose_is_one_region_without_wasted_macs(g, check):
    x = g.DequantizeLinear(g.input(1, 8, 6, 6, dtype=u8), 0.02, u8(120))
    w = g.DequantizeLinear(g.array(8, 5, 4, 4, dtype=i8), g.positive(5) / 200, axis=1)
    y = g.Relu(g.ConvTranspose(x, w, g.array(5), strides=[2, 2], pads=[1, 1, 1, 1]))
    [region] = check(g.QuantizeLinear(y, 0.05, u8(3)))["regions"][-1:]
    assert region["macs"] == 6 * 6 * 8 * 5 * 4 * 4
    assert {"ConvTranspose_2", "Relu_3", "QuantizeLinear_4"} <= set(region["nodes"])


TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
FILTERS = [
    *({"nearest_mode": m} for m in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
    {"mode": "linear"},
    {"mode": "cubic"},
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_resize(g, check, transform):
    x, outputs = g.input(2, 3, 8, 10), []
    for attributes in FILTERS:
        attributes = {**attributes, "coordinate_transformation_mode": transform}
        for scales in ([2, 3], [0.5, 1.5], [1, 0.5], [0.6, 1.75]):
            outputs.append(g.Resize(x, None, floats(1, 1, *scales), **attributes))
        for sizes in ([13, 7], [1, 23]):
            outputs.append(g.Resize(x, None, None, [2, 3, *sizes], **attributes))
    check(*outputs)


@pytest.mark.parametrize("rounding", [choice["nearest_mode"] for choice in FILTERS[:4]])
def test_resize_breaks_ties_that_float32_blurs(g, check, rounding):
    x = [g.input(size) for size in range(2, 16)]
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": rounding}
    check(*(g.Resize(row, None, None, [size], **attributes) for row in x for size in (6, 8, 22)))


def test_resize_options(g, check):
    x, roi = g.input(1, 2, 9, 12), floats(0, 0, -0.2, 0.3, 1, 1, 0.8, 1.4)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    smooth = {"antialias": 1, "exclude_outside": 1}
    check(
        *(g.Resize(x, roi, None, [1, 2, 5, 7], mode=m, **crop) for m in ("nearest", "linear")),
        *(g.Resize(x, None, floats(1, 1, 0.6, 0.3), mode=m, **smooth) for m in ("linear", "cubic")),
        *(
            g.Resize(x, None, None, [7, 8], axes=[3, 2], keep_aspect_ratio_policy=policy)
            for policy in ("not_larger", "not_smaller")
        ),
        g.Resize(
            x,
            None,
            floats(1, 1, 1.7, 0.6),
            mode="linear",
            coordinate_transformation_mode="half_pixel_symmetric",
        ),
        g.Resize(g.input(1, 2, 3, 4, 5), None, floats(1, 1, 2, 1.5, 2), mode="linear"),
        g.Resize(g.input(2, 2, 3, 4, 5), None, floats(2, 2, 2, 2, 2)),
        g.Resize(g.input(1, 2, 4, 5, dtype=u8), None, floats(1, 1, 2, 2), mode="linear"),
        g.Resize(g.input(1, 2, 150, 101), None, None, [1, 2, 300, 263], mode="linear"),
        g.Resize(g.input(4, 5, dtype=np.int32), None, floats(1.5, 2)),
    )


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("opset", [7, 9, 10])
def test_resize_before_opset_11(g, check, opset, mode):
    g.opset, x, scales = opset, g.input(1, 2, 7, 5), [1, 1, 0.6 if opset == 10 else 1.6, 2.5]
    if opset == 7:
        check(g.Upsample(x, scales=[float(scale) for scale in scales], mode=mode))
    else:
        check((g.Upsample if opset == 9 else g.Resize)(x, floats(*scales), mode=mode))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_between_quantized_convolutions(g, check, mode):
    x = g.requantized(g.Conv(g.input(1, 3, 6, 5), g.array(16, 3, 1, 1)), 0.05, i8(-3))
    resized = [g.Resize(x, None, floats(1, 1, scale, scale), mode=mode) for scale in (2, 1.5)]
    check(*(g.QuantizeLinear(y, 0.05, i8(-3)) for y in resized))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(g, check, mode):
    g.opset = 20
    pairs = [(g.input(2, 3, 5, 7), g.input(2, 4, 6, 2)), (g.input(1, 2, 2, 3), g.array(1, 3, 3, 2))]
    if mode != "cubic":
        pairs.append((g.input(2, 2, 3, 4, 5), g.input(2, 3, 2, 4, 3)))
    options = itertools.product(pairs, ["zeros", "border", "reflection"], [0, 1])
    check(
        *(g.GridSample(*p, mode=mode, padding_mode=pad, align_corners=a) for p, pad, a in options)
    )


@pytest.mark.parametrize("mode", ["linear", "nearest"])
def test_grid_sample_pads_an_input_of_one_pixel_with_zeros(gpnpu, g, mode):
    grid = g.array(1, 4, 4, 2) * np.float32(1.5)
    model = g.model(g.GridSample(g.input(1, 1, 1, 1), g.feed(grid), mode=mode))
    model.opset_import[0].version = 20
    actual = gpnpu.run(model, g.inputs).outputs[0]
    np.testing.assert_allclose(actual, run_onnxruntime(model, g.inputs)[0], atol=1e-5)


def test_a_constant_that_differs_between_phases_is_no_bias(gpnpu, g):
    y = g.ConvTranspose(g.input(1, 3, 1, 1), g.array(3, 4, 2, 2), strides=[2, 2])
    model = g.model(g.Add(y, g.array(1, 4, 2, 2)))
    actual = gpnpu.run(model, g.inputs).outputs[0]
    np.testing.assert_allclose(actual, run_onnxruntime(model, g.inputs)[0], atol=1e-5)


@pytest.mark.parametrize("align_corners", [0, 1])
def test_affine_grid(g, check, align_corners):
    g.opset = 20
    check(
        g.AffineGrid(g.input(2, 2, 3), [2, 5, 7, 9], align_corners=align_corners),
        g.AffineGrid(g.input(2, 3, 4), [2, 1, 3, 4, 5], align_corners=align_corners),
    )


@pytest.mark.parametrize(
    ("outputs", "attributes"),
    [
        ((5, 7), {}),
        ((4, 9), {"pads": [1, 2, 1, 0], "strides": [2, 1], "group": 2, "offset_group": 3}),
        ((3, 3), {"dilations": [2, 1], "strides": [1, 3], "group": 3, "offset_group": 3}),
    ],
)
def test_deform_conv(g, check, outputs, attributes):
    taps = 6 * attributes.get("offset_group", 1)
    x, w = g.input(2, 6, 7, 8), g.array(12, 6 // attributes.get("group", 1), 3, 2)
    offsets, mask = g.feed(3 * g.array(2, 2 * taps, *outputs)), g.input(2, taps, *outputs)
    check(
        g.DeformConv(x, w, offsets, **attributes),
        g.Relu(g.DeformConv(x, g.feed(w), offsets, g.array(12), mask, **attributes)),
    )


def boxes(g, count):
    """Inside an image of 13x18 at half scale, across its edges, far larger than it, and empty."""
    corners = g.random.uniform(-8, 36, (count, 2))
    sizes = g.random.uniform(0, 30, (count, 2))
    special = [
        [0, 0, 36, 26],
        [-200, -90, 300, 150],
        [5, 5, 5, 5],
        [4, 6, 16, 22],
        [90, 90, 99, 99],
    ]
    return np.float32([*np.hstack([corners, corners + sizes]), *special])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 1, 3])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(g, check, opset, mode, ratio):
    g.opset = opset
    x, rois = g.array(2, 3, 13, 18), g.feed(boxes(g, 25))
    samples = g.feed(g.random.integers(0, 2, 30))
    attributes = {"output_height": 4, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    check(
        *(
            g.RoiAlign(g.feed(image), rois, samples, sampling_ratio=ratio, **attributes)
            for image in (x, -1 - np.abs(x))
        )
    )


def test_max_roi_pool(g, check):
    rois = np.hstack([g.random.integers(0, 2, (30, 1)), boxes(g, 25)]).astype(np.float32)
    x, rois = g.input(2, 3, 13, 18), g.feed(rois)
    check(
        *(g.MaxRoiPool(x, rois, pooled_shape=to, spatial_scale=0.5) for to in ([1, 1], [4, 3])),
        exact=True,
    )


@pytest.mark.parametrize(
    ("image", "block", "blocks", "attributes"),
    [
        ([20], [5], 6, {"strides": [3]}),
        ([8, 12], [4, 3], 8, {"strides": [4, 3]}),
        ([7, 9], [3, 3], 63, {"pads": [1, 1, 1, 1]}),
        ([11, 12], [3, 4], 8, {"strides": [2, 3], "dilations": [2, 2], "pads": [0, 0, 1, 0]}),
        ([9, 9], [2, 1], 6, {"strides": [4, 3]}),
        ([4, 5, 3], [2, 3, 1], 27, {}),
    ],
)
def test_col2im(g, check, image, block, blocks, attributes):
    check(g.Col2Im(g.input(2, 3 * np.prod(block), blocks), image, block, **attributes))
