"""Makes a JPEG file on the device, and then decodes, resizes and classifies it eight times."""

import numpy as np

from gpnpu import HWConfig, media
from gpnpu.device import AIPUModel, Context, Device

device = Device(HWConfig(num_cores=2), jpeg_decode_rate=1000)
context = Context(device)

y, x = np.mgrid[:240, :320]
hues = media.upload(context, np.uint8(np.dstack([x * 0.75, y, np.full_like(x, 255)])), "hsv")
canvas = media.Picture(context, (640, 480))
media.crop_and_paste(canvas, (80, 60, 480, 360), media.convert(hues, "rgb"))
file = bytes(media.encode_jpeg(canvas, quality=90))
print(f"a JPEG file of {len(file)} bytes after {device.time_ms:.3f} ms")

model = AIPUModel(device, "zoo:resnet18")
for streams in (1, 4):
    pipeline = media.Pipeline(context, model, mean=0.45, std=0.225, streams=streams)
    result = pipeline.run([file] * 8)
    print(f"{streams} stream(s): {result.fps:.0f} FPS, first frame {result.latencies_ms[0]:.3f} ms")
