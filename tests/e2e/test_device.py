"""gpnpu.device. The timing of streams is pinned in tests/unit/device_test.c."""

import gc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from gpnpu import FaultError, FreedHandleError, HWConfig, InvalidInputError, UnsupportedError
from gpnpu import device as runtime
from gpnpu.device import AIPUJob, AIPUModel, Context, Device, Event, Memory, Stream

X = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def context():
    return Context(Device(HWConfig("QC-N", num_cores=2, clock_freq_ghz=1)))


@pytest.fixture
def difference(tmp_path):
    a, b, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", 4]) for n in "aby")
    graph = helper.make_graph([helper.make_node("Sub", ["a", "b"], ["y"])], "g", [a, b], [y])
    onnx.save(helper.make_model(graph), tmp_path / "difference.onnx")
    return tmp_path / "difference.onnx"


@pytest.fixture
def job(context, difference):
    return AIPUJob(context, AIPUModel(context.device, difference, {"a": (3, 4)}))


def test_a_model_takes_an_option_that_names_a_file(context, net, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 3, 16, 16), np.float32))
    model = AIPUModel(context.device, net, precision="int8", calibration=tmp_path / "x.npy")
    assert tuple(model.inputs[0].shape) == (1, 3, 16, 16)


def test_queries(context):
    device = context.device
    assert (device.get_cluster_number(), device.get_core_number()) == (1, 2)
    assert runtime.get_cur_freq(device) == 1000
    assert device.get_device_version().endswith("QC-N")
    assert (runtime.get_core_number(), runtime.get_cur_freq()) == (1, 1700)
    Stream(context).record()
    assert runtime.get_device_status(device) == "busy"
    context.synchronize()
    assert runtime.get_device_status(device) == "idle"


def test_a_job_has_the_outputs_and_cycles_of_the_command(gpnpu):
    context = Context()
    model = AIPUModel(context.device, "zoo:resnet18")
    image = np.random.default_rng(0).uniform(-1, 1, model.inputs[0].shape).astype(np.float32)
    job = AIPUJob(context, model)
    (ours,) = job.infer(image).values()
    run = gpnpu.run("zoo:resnet18", [image])
    np.testing.assert_array_equal(ours, run.outputs[0], strict=True)
    for key in ("cycles", "ext_rd_bytes", "ext_wr_bytes"):
        assert getattr(job.stats, key) == run.report["metrics"][key]
    copies_ms = 2e-3 + (image.nbytes + ours.nbytes) / 14e6
    assert context.device.time_ms == pytest.approx(job.stats.latency_ms + copies_ms, abs=2e-6)


def test_a_model_compiled_for_several_cores_takes_one(gpnpu, context, difference, tmp_path):
    gpnpu("compile", difference, "--num-cores", "4", "--shape", "a=3x4", "-o", "model.elf")
    job = AIPUJob(context, AIPUModel(context.device, tmp_path / "model.elf"))
    np.testing.assert_array_equal(job.infer([X, X[::-1]])["y"], X - X[::-1])


def test_work_on_a_stream_happens_when_it_is_awaited(context, job):
    stream, order = Stream(context), []
    awkward = np.asfortranarray(X).astype(">f8")
    y = job.infer({"b": awkward, "a": 3 * X}, stream)["y"]
    awkward[:] = 0
    stream.add_callback(lambda: order.append(y.sum()))
    assert not y.any()
    assert not order
    stream.synchronize()
    np.testing.assert_array_equal(y, 2 * X)
    assert order == [2 * X.sum()]


def test_a_callback_queues_work_and_its_exception_reaches_the_waiter(context, job):
    stream = Stream(context)
    stream.add_callback(lambda: job.run(stream))
    stream.synchronize()
    assert job.stats.cycles > 0
    stream.add_callback(lambda: 1 / 0)
    stream.add_callback(lambda: job.run(stream))
    with pytest.raises(ZeroDivisionError):
        context.synchronize()
    stream.add_callback(job.run)
    with pytest.raises(InvalidInputError, match="cannot wait"):
        stream.synchronize()


def test_operators_are_compiled_once(context):
    x = context.upload(X)
    for _ in range(2):
        (y,) = context.run_operator("Gemm", x, X, None, transB=1, alpha=0.5)
        np.testing.assert_allclose(y.read(), X @ X.T / 2)
    assert context.device.compilations == 1
    (y,) = context.run_operator("Gemm", x, X + 1, transB=1)
    np.testing.assert_allclose(y.read(), X @ (X + 1).T)
    left, right = context.run_operator("Split", x, np.int64([1, 3]), axis=1, outputs=2)
    np.testing.assert_array_equal(np.hstack([left.read(), right.read()]), X)
    (y,) = context.run_operator("Transpose", x, perm=[1, 0])
    np.testing.assert_array_equal(y.read(), X.T)


def test_a_model_outlives_its_place_in_the_cache(context):
    x = context.upload(X)
    first = AIPUModel.of_operator(context.device, "Add", [x, np.float32(0.5)])
    for addend in range(1, 70):
        AIPUModel.of_operator(context.device, "Add", [x, np.float32(addend)])
    np.testing.assert_array_equal(AIPUJob(context, first).infer(X)["output_0"], X + 0.5)


def test_a_failure_skips_later_work_and_is_raised_once(context):
    stream, called = Stream(context), []
    too_wide = context.upload(np.int64([2**40]))
    context.run_operator("Gather", X, too_wide, stream=stream)
    skipped = too_wide.read(stream)
    stream.add_callback(lambda: called.append(True))
    with pytest.raises(FaultError, match=f"{2**40} is out of range"):
        stream.synchronize()
    assert not skipped.any()
    assert not called
    assert too_wide.read() == 2**40


def test_a_root_complex_shares_its_memory(context, job):
    with pytest.raises(InvalidInputError, match="root_complex"):
        job.inputs["a"].map()
    context.device.configure(mode="root_complex")
    job.inputs["a"].map()[:] = X
    y = job.outputs["y"].map()
    job.run()
    assert context.device.time_ms == job.stats.latency_ms
    for handle in (job, job.outputs["y"], context, context.device):
        handle.close()
    gc.collect()
    np.testing.assert_array_equal(y, X)


def test_dropped_handles_do_not_stop_their_work(context, difference):
    stream = Stream(context)
    model = AIPUModel(context.device, difference, {"a": (3, 4)})
    AIPUJob(context, model).infer([X, X], stream)
    y = AIPUJob(context, model).infer([X], stream)["y"]
    del model, stream
    gc.collect()
    context.synchronize()
    np.testing.assert_array_equal(y, X)
    assert context.device.memory_used == 0


def test_closed_handles_are_refused(context, job):
    stream, memory = Stream(context), Memory(context, 4)
    memory.close()
    with pytest.raises(FreedHandleError, match="Memory is closed"):
        memory.read(stream)
    job.run(stream)
    context.device.close()
    with pytest.raises(InvalidInputError, match="device is closed"):
        stream.synchronize()
    with pytest.raises(FreedHandleError):
        context.device.get_core_number()


BAD = {
    "pcie_bw": lambda c, j: Device(pcie_bwt=1),
    "expected 0.01": lambda c, j: Device(jpeg_decode_rate=0),
    "endpoint or root_complex": lambda c, j: Device(mode="usb"),
    "raise memory_size": lambda c, j: Memory(c, 2**40),
    "whole number": lambda c, j: Memory(c, (-1, 2)),
    "numpy type": lambda c, j: Memory(c, 1, "real"),
    "no input 'c'": lambda c, j: j.infer({"c": X}),
    "input 'a'.*reshape": lambda c, j: j.infer(X.T),
    "int32": lambda c, j: j.infer(X.astype(np.int32)),
    "3 inputs": lambda c, j: j.infer([X, X, X]),
    "needs float32": lambda c, j: AIPUJob(c, j.model, Memory(c, 48)),
    "expected a Stream": lambda c, j: j.run(c),
    "another context": lambda c, j: j.run(Stream(Context(c.device))),
    "another device": lambda c, j: AIPUJob(Context(), j.model),
    "no run of the job": lambda c, j: j.stats,
    "never recorded": lambda c, j: Event(c).synchronize(),
    "absent.onnx": lambda c, j: AIPUModel(c.device, "absent.onnx"),
    "only the options": lambda c, j: AIPUModel(c.device, "zoo:resnet18", timing_only=True),
    "list of inputs": lambda c, j: AIPUModel.of_operator(c.device, "Relu", j.inputs["a"]),
    "Rellu": lambda c, j: c.run_operator("Rellu", j.inputs["a"]),
    "axes": lambda c, j: c.run_operator("Relu", j.inputs["a"], axes=[1]),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_says_what_to_do(context, job, words):
    with pytest.raises((InvalidInputError, UnsupportedError), match=words):
        BAD[words](context, job)
