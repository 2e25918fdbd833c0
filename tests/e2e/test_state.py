"""State that stays on the device, from C and Python, against ONNX Runtime's stream."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from gpnpu import Error, InvalidInputError, _native
from gpnpu.device import AIPUJob, AIPUModel, Context, Memory, Stream
from support import ROOT, save_text


@dataclass
class Streaming:
    """`first` has each input's first value. The chunks go to the first of those."""

    path: Path
    first: dict
    state: dict
    chunks: np.ndarray

    def expected(self):
        """The first output for each chunk, and the inputs that the next would have."""
        session = onnxruntime.InferenceSession(self.path)
        names = [port.name for port in session.get_outputs()]
        feeds, results = dict(self.first), []
        for chunk in self.chunks:
            feeds[next(iter(feeds))] = chunk
            outputs = dict(zip(names, session.run(None, feeds), strict=True))
            feeds |= {name: outputs[output] for output, name in self.state.items()}
            results.append(outputs[names[0]])
        return np.array(results), feeds

    def job(self):
        context = Context()
        model = AIPUModel(context.device, self.path, inputs=self.first)
        return AIPUJob(context, model, state=self.state)


@pytest.fixture
def lstm(tmp_path):
    random = np.random.default_rng(0)
    path = save_text(
        tmp_path / "lstm.onnx",
        """lstm (float[steps, 1, 5] x, float[1, 1, 8] h, float[1, 1, 8] c)
             => (float[steps, 1, 1, 8] y, float[1, 1, 8] h_next, float[1, 1, 8] c_next) {
            y, h_next, c_next = LSTM<hidden_size = 8>(x, W, R, "", "", h, c)
        }""",
        W=random.normal(0, 0.5, (1, 32, 5)).astype("f"),
        R=random.normal(0, 0.5, (1, 32, 8)).astype("f"),
    )
    chunks, zero = random.normal(size=(12, 3, 1, 5)).astype("f"), np.zeros((1, 1, 8), "f")
    first = {"x": chunks[0], "h": zero, "c": zero}
    return Streaming(path, first, {"h_next": "h", "c_next": "c"}, chunks)


@pytest.fixture
def silero(shared):
    path = shared / "deployed/silero_vad/model.onnx"
    if not path.exists():
        pytest.skip(f"there is no {path}")
    # Something like a vowel, which comes and goes in noise.
    time = np.arange(100 * 512 + 64) / 16000
    phase = 2 * np.pi * np.cumsum(130 + 30 * np.sin(9 * time)) / 16000
    voice = sum(np.sin(k * phase) / (1 + (k - 5) ** 2 / 4) for k in range(1, 25))
    noise = np.random.default_rng(0).normal(0, 0.003, time.shape)
    sound = (0.1 * voice * np.sin(7 * time).clip(0) + noise).astype("f")
    chunks = np.array([sound[None, 512 * i :][:, :576] for i in range(100)])
    first = {"input": chunks[0], "state": np.zeros((2, 1, 128), "f"), "sr": np.array(16000)}
    return Streaming(path, first, {"stateN": "state"}, chunks)


@pytest.fixture(params=["lstm", "silero"])
def streaming(request):
    return request.getfixturevalue(request.param)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_python_streams_from_one_compilation(streaming, gpnpu):
    expected, last = streaming.expected()
    job, results, cycles = streaming.job(), [], []
    for chunk in streaming.chunks:
        (result,) = job.infer(chunk).values()
        results.append(result)
        cycles.append(job.stats.cycles)
    assert_close(results, expected)
    assert list(job.state) == list(streaming.state.values())
    for name, memory in job.state.items():
        assert_close(memory.read(), last[name])
    device = job.context.device
    assert device.compilations == 1
    alone = gpnpu.run(streaming.path, streaming.first.values()).report["metrics"]["cycles"]
    assert set(cycles) == {alone}


def test_c_streams_from_one_compilation(streaming, tmp_path):
    libraries = _native.LIBRARY.parent
    flags = [f"-I{ROOT}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lgpnpu"]
    source = Path(__file__).with_name("stream_client.c")
    compiler = os.environ.get("CC", "cc").split()
    subprocess.run([*compiler, source, "-o", "client", *flags], cwd=tmp_path, check=True)
    streaming.chunks.tofile(tmp_path / "chunks.bin")
    words = [f"{output}:{name}" for output, name in streaming.state.items()]
    for name, value in streaming.first.items():
        np.save(tmp_path / f"{name}.npy", value)
        words.append(f"{name}={name}.npy")
    command = ["./client", streaming.path, "chunks.bin", *words]
    *lines, compilations = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    before, after_reset = np.split(np.loadtxt(lines), 2)
    assert_close(before[:, 1:], streaming.expected()[0].reshape(len(before), -1))
    np.testing.assert_array_equal(after_reset, before)
    assert before[:, 0].all()
    assert compilations == "1"


def test_the_state_never_crosses_the_link(lstm):
    job = lstm.job()
    device, stream = job.context.device, Stream(job.context)
    device.configure(pcie_latency="1000000ns")
    results = [job.infer(chunk, stream)["y"] for chunk in lstm.chunks]
    stream.synchronize()
    assert_close(results, lstm.expected()[0])
    # A copy of x and one of y, at 1 ms each.
    assert device.time_ms / len(results) == pytest.approx(2 + job.stats.latency_ms, abs=1e-3)


def test_the_state_is_saved_restored_reset_and_shared(lstm):
    job, expected = lstm.job(), lstm.expected()[0]
    job.infer(lstm.chunks[0])
    saved = {name: memory.read() for name, memory in job.state.items()}
    job.reset_state()
    assert not any(memory.read().any() for memory in job.state.values())
    assert_close(job.infer({"x": lstm.chunks[1], **saved})["y"], expected[1])
    copy = Memory(job.context, (1, 1, 8), "f")
    other = AIPUJob(job.context, job.model, job.state, {"h_next": copy}, lstm.state)
    assert_close(other.infer(lstm.chunks[2])["y"], expected[2])
    np.testing.assert_array_equal(copy.read(), job.state["h"].read())
    assert_close(job.infer(lstm.chunks[3])["y"], expected[3])


@pytest.fixture
def mixed(tmp_path):
    path = save_text(
        tmp_path / "mixed.onnx",
        """mixed (float[2, 3] x, int64[2] dims, int64[2, 6] places)
              => (float[2, 3] y, float[2, 3] z, int32[2, 3] whole, float[a, b] turned,
                  int64[2] same, int64[2, n] found) {
            y = Neg(x)
            z = Abs(x)
            whole = Cast<to = 6>(x)
            turned = Reshape(x, dims)
            same = Identity(dims)
            found = NonZero(x)
        }""",
    )
    context = Context()
    return context, AIPUModel(context.device, path, inputs={"dims": np.array([3, 2])})


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"w": "x"}, "no output 'w'; it has 'y', 'z'"),
        ({"x": "y"}, "no output 'x'"),
        ({"y": "z"}, "no input 'z'; it has 'x'"),
        ({"whole": "x"}, "output 'whole' is int32 2x3, but input 'x' is float32 2x3"),
        ({"turned": "x"}, "output 'turned' is float32 3x2, but input 'x' is float32 2x3"),
        ({"y": "x", "z": "x"}, "'y' and 'z' cannot both feed input 'x'"),
        ({"same": "dims"}, "input 'dims' decides a shape"),
        ({"found": "places"}, "size of output 'found' depends on data"),
        ({"y": 0}, "expected a string"),
        (["y", "x"], "state is a list"),
    ],
)
def test_what_cannot_be_state_is_refused_by_name(mixed, state, message):
    with pytest.raises(Error, match=message):
        AIPUJob(*mixed, state=state)


def test_a_job_refuses_another_value_than_it_was_compiled_for(mixed):
    job, x = AIPUJob(*mixed), np.arange(6, dtype="f").reshape(2, 3)
    for feeds in [x], [x, np.array([3, 2])]:
        np.testing.assert_array_equal(job.infer(feeds)["turned"], x.reshape(3, 2))
    with pytest.raises(InvalidInputError, match=r"input 'dims' decides a shape.*compiled for 3"):
        job.infer([x, np.array([6, 1])])
