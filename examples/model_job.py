"""Compiles, runs and profiles a model: the one named on the command line, or MobileNetV2."""

import sys

from gpnpu import ChimeraJob, HWConfig

model = sys.argv[1] if len(sys.argv) > 1 else "zoo:mobilenetv2"
job = ChimeraJob(model, hw_config=HWConfig(product="QC-U", ocm_size="16MB"))
job.compile()
outputs = job.run_inference_harness()  # on seeded inputs; or inputs={"name": array}

print(job)
print("Outputs:", {name: array.shape for name, array in outputs.items()})
print("Plots are in", job.plot_run_statistics())
