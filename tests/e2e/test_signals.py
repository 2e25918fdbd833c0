"""DFT, STFT, the windows and the mel filters, against NumPy and ONNX Runtime."""

import numpy as np
import onnx
import pytest

from graphs import Graph

i64 = np.int64


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def assert_spectra(gpnpu, g, cases, *options):
    run = gpnpu.run(g.model(*cases), g.inputs, "--product", "QC-N", *options)
    for ours, theirs in zip(run.outputs, cases.values(), strict=True):
        assert as_complex(ours).shape == theirs.shape
        assert np.abs(as_complex(ours) - theirs).max() <= 2e-6 * np.abs(theirs).max()
    return run.report


# One stage, two and three; a prime that is multiplied out, and two lengths that are convolved.
@pytest.mark.parametrize("length", [1, 2, 15, 32, 400, 2048, 2 * 67, 521, 2 * 523])
def test_dft(gpnpu, length):
    g = Graph(opset=20)
    real, both = g.input(2, length, 1), g.input(2, length, 3, 2)
    x, z = (as_complex(each.astype(np.float64)) for each in g.inputs)
    n, axis = i64(length), i64(1)
    cases = {
        g.DFT(real): np.fft.fft(x),
        g.DFT(real, onesided=1): np.fft.rfft(x),
        g.DFT(both, None, axis): np.fft.fft(z, axis=1),
        g.DFT(both, None, axis, inverse=1): np.fft.ifft(z, axis=1),
        g.DFT(both, n, axis, inverse=1, onesided=1): np.fft.irfft(z, length, axis=1),
    }
    assert_spectra(gpnpu, g, cases)


def test_dft_cuts_or_pads_to_its_length(gpnpu, g):
    signal = g.input(3, 20, 5, 2)
    z = as_complex(g.inputs[0].astype(np.float64))
    cases = {g.DFT(signal, i64(n)): np.fft.fft(z, n, axis=1) for n in (12, 48)}
    cases[g.DFT(signal, axis=0)] = np.fft.fft(z, axis=0)
    cases[g.DFT(signal, axis=-2, inverse=1, onesided=1)] = np.fft.irfft(z)
    assert_spectra(gpnpu, g, cases, "--num-cores", "3", "--ocm-size", "256kB")


def test_a_long_dft_is_a_fast_one_on_the_macs(gpnpu):
    g = Graph(opset=20)
    y = g.DFT(g.input(1, 1 << 15, 2))
    report = assert_spectra(gpnpu, g, {y: np.fft.fft(as_complex(g.inputs[0].astype(np.float64)))})
    assert report["regions"][-1]["macs"] == 3 * (1 << 15) * 32 * 4


@pytest.mark.parametrize(("length", "step"), [(16, 16), (400, 160), (30, 47)])
def test_stft(g, check, length, step):
    real, both = g.input(2, 1000, 1), g.input(1, 1000, 2)
    step = i64(step)
    check(
        g.STFT(real, step, g.HannWindow(i64(length))),
        g.STFT(real, step, g.input(length), i64(length), onesided=0),
        g.STFT(real, step, None, i64(length)),
        g.STFT(g.input(2, 1000), step, g.positive(length)),
        g.STFT(both, step, None, i64(length), onesided=0),
    )


def test_windows_and_mel_filters(g, check):
    windows = g.HannWindow, g.HammingWindow, g.BlackmanWindow
    check(
        *(window(i64(37), periodic=periodic) for window in windows for periodic in (0, 1)),
        g.HannWindow(g.feed(np.array(12, np.int32)), output_datatype=onnx.TensorProto.DOUBLE),
        g.MelWeightMatrix(i64(80), i64(400), i64(16000), 20.0, 7600.0),
    )


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda g: g.DFT(g.input(1, 8, 3)), "1 if real or 2 if complex"),
        (lambda g: g.DFT(g.input(1, 8, 2), axis=2), "its axis is the last"),
        (lambda g: g.DFT(g.input(1, 8, 2), i64(0)), "transforms 0 samples"),
        (lambda g: g.STFT(g.input(1, 8, 1), i64(2), None, i64(9)), "do not fit a signal of 8"),
        (lambda g: g.MelWeightMatrix(i64(8), i64(64), i64(8000), 0.0, 9e3), "from 0 to 4000"),
    ],
)
def test_refusals(gpnpu, g, build, cause):
    onnx.save(g.model(build(g)), gpnpu.folder / "model.onnx")
    assert cause in gpnpu("run", "model.onnx", "--no-db", status=2).stderr
