"""More host threads change nothing but the time that a run takes."""

import numpy as np
import pytest

from gpnpu import (
    ChimeraJob,
    Error,
    InvalidInputError,
    import_cl,
    sweep,
)
from serving import Server
from small_models import save_convnet
from support import load_arrays

MODELS = {
    "depthwise": ["zoo:mobilenetv2"],
    "two cores": ["zoo:resnet18", "--num-cores", 2],
    "indexed and float": ["zoo:bert-base:layers=1:hidden=192:heads=3:mlp=384:vocab=999"],
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_threads_give_the_same_bytes_and_figures(gpnpu, model):
    def run(threads):
        report = gpnpu.json("run", *model, "--threads", threads, "-o", threads, "--no-db")
        outputs = load_arrays(gpnpu.folder / str(threads), "output")
        return report["metrics"], report["regions"], [array.tobytes() for array in outputs]

    alone = run(1)
    assert alone[2]
    assert run(2) == alone
    assert run(3) == alone


@pytest.mark.parametrize("count", [0, 65, 1.5, "many"])
def test_a_count_that_makes_no_sense_is_refused(gpnpu, count):
    errors = gpnpu("run", "zoo:resnet18", "--threads", count, status=2).stderr
    assert "a whole number from 1 to 64" in errors


def test_a_remote_run_refuses_threads(gpnpu, tmp_path):
    server = Server(gpnpu, tmp_path / "log")
    try:
        done = gpnpu("run", "zoo:mobilenetv2", "--threads", 2, "--remote", server.address, status=2)
    finally:
        server.stop()
    assert "--threads is for this machine" in done.stderr


def test_python_runs_on_threads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = save_convnet(tmp_path / "net.onnx")
    alone = ChimeraJob(model).run_inference_harness(compare_ort=False)
    job = ChimeraJob(model, threads=2)
    np.testing.assert_equal(job.run_inference_harness(compare_ort=False), alone)
    with pytest.raises(InvalidInputError, match="--threads shares out the data"):
        job.run_inference_harness(additional_archsim_options="--timing-only")
    job = ChimeraJob(model)
    job.run_inference_harness(compare_ort=False, additional_archsim_options="--threads 2")
    assert job.parse_profile_results()


def test_what_has_no_data_to_share_refuses_threads(gpnpu, tmp_path):
    model = save_convnet(tmp_path / "net.onnx")
    done = gpnpu("run", model, "--timing-only", "--threads", 2, status=2)
    assert "--threads shares out the data" in done.stderr
    with pytest.raises(InvalidInputError, match="set jobs"):
        sweep(model, options={"threads": 2}, ext_latency=[50, 100])
    (tmp_path / "one.cl").write_text("kernel void one(global int *x) { *x = 1; }")
    with pytest.raises(Error, match="work-items run on one host thread"):
        import_cl(tmp_path / "one.cl")["one"](np.zeros(1, np.int32), global_size=1, threads=2)
