"""Runs four jobs on a two-core device, on one stream and then on two."""

import numpy as np

from gpnpu import HWConfig
from gpnpu.device import AIPUJob, AIPUModel, Context, Device, Stream

device = Device(HWConfig("QC-P", num_cores=2, ext_rd_bw="8GBps"), pcie_bw="4GBps")
context = Context(device)
model = AIPUModel(device, "zoo:mobilenetv2")
print(f"{device.get_device_version()}, {device.get_core_number()} cores; input {model.inputs[0]}")

image = np.random.default_rng(0).uniform(-1, 1, model.inputs[0].shape)
jobs = [AIPUJob(context, model) for _ in range(4)]
for count in (1, 2):
    streams = [Stream(context) for _ in range(count)]
    start = streams[0].record()
    results = [job.infer(image, streams[i % count]) for i, job in enumerate(jobs)]
    ends = [stream.record() for stream in streams]
    context.synchronize()  # only now do `results` hold the outputs
    elapsed = max(start.elapsed_ms(end) for end in ends)
    print(f"{count} stream(s): {elapsed:.3f} ms in all, {jobs[2].stats.latency_ms:.3f} ms a job")

vector = context.upload(np.arange(3, dtype=np.float32))
(doubled,) = context.run_operator("Mul", vector, np.float32(2))
print("one operator:", doubled.read())
