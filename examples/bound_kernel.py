"""Calls an OpenCL kernel on numpy arrays."""

import numpy as np

from gpnpu import HWConfig, bind

SOURCE = """
kernel void saxpy(global const float *x, global float *y, float a)
{
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
"""

x, y = np.arange(4096, dtype=np.float32), np.ones(4096, np.float32)
saxpy = bind(SOURCE, hw_config=HWConfig(product="QC-P"))
saxpy(x, y, 2.0, global_size=4096, local_size=64)

np.testing.assert_array_equal(y, 2 * x + 1)
print(saxpy.perf)
