"""More host threads change nothing but the time that a run takes."""

import pytest
from serving import Server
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
