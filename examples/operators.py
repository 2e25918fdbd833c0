"""Builds a small network from operators, and runs it in float and in int8."""

import numpy as np

from gpnpu import ops

random = np.random.default_rng(0)
image = ops.Tensor(random.random((1, 3, 48, 64)), name="image")
small = ops.image_resize(image, (32, 32))
features = ops.relu(ops.conv(small, random.normal(size=(16, 3, 3, 3)), padding=1))
scores = ops.linear(ops.flatten(ops.global_avg_pool(features)), random.normal(size=(10, 16)))

exact, quantized = ops.Graph(scores), ops.Graph(scores, precision="int8")
(expected,) = ops.run_graph(exact)
(actual,) = ops.run_graph(quantized)
quantized.save("network_int8.onnx")

np.testing.assert_allclose(actual, expected, atol=0.05 * np.abs(expected).max())
for graph in exact, quantized:
    assert graph.perf
    print(f"{graph.perf.cycles:,} cycles, {graph.perf.energy_mj * 1000:.3f} uJ")
