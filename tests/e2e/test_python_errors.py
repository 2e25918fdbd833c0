"""The package raises its own errors, each of which is also what Python would have raised."""

import errno
import inspect
import pickle

import numpy as np
import pytest

from gpnpu import ChimeraJob, DisableLogger, Error, Graph, HostError, InvalidInputError, Tensor, ops
from small_models import save_convnet

X = Tensor(np.ones((1, 2, 4, 4), np.float32))
CHANNELS = np.ones(2, np.float32)
REQUIRED = {
    **dict.fromkeys(("x", "a", "b"), X),
    **dict.fromkeys(("scale", "bias", "mean", "variance"), CHANNELS),
    **dict.fromkeys(("kernel", "size", "value"), 2),
    "weights": np.ones((2, 2, 1, 1), np.float32),
    "shape": -1,
    "tensors": [X, X],
    "sizes": [1],
    "indices": [0],
    "widths": [(0, 0)] * 4,
    "dtype": "int8",
    "op_type": "Relu",
}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Graph(-X, name=None),
        lambda: Graph(-Tensor(CHANNELS, name=5)).run(),
        lambda: ops.operator(None, X),
        lambda: ops.operator("Relu", X, name=5),
        lambda: ops.leaky_relu(X, None),
    ],
)
def test_a_wrong_type_is_also_a_type_error(mistake):
    with pytest.raises(InvalidInputError, match="expected a") as caught:
        mistake()
    assert isinstance(caught.value, TypeError)


def test_no_argument_of_an_operator_raises_a_foreign_error():
    refusals = 0
    for name, function in inspect.getmembers(ops, inspect.isfunction):
        if name.startswith("_") or function.__module__ != ops.__name__:
            continue
        every = inspect.signature(function).parameters.values()
        named = [p for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        given = {p.name: REQUIRED[p.name] for p in named if p.default is p.empty}
        for parameter in named:
            for value in (None, "x", 5, 1.5, [[1], [1, 2]]):
                try:
                    with DisableLogger():
                        function(**given | {parameter.name: value})
                except Error:
                    refusals += 1
    assert refusals > 200


@pytest.mark.parametrize(
    ("path", "ours", "pythons", "number"),
    [
        ("absent/graph.onnx", InvalidInputError, FileNotFoundError, errno.ENOENT),
        ("file/graph.onnx", InvalidInputError, NotADirectoryError, errno.ENOTDIR),
        (".", InvalidInputError, IsADirectoryError, errno.EISDIR),
        ("/dev/full", HostError, OSError, errno.ENOSPC),
    ],
)
def test_a_graph_that_cannot_be_saved(tmp_path, path, ours, pythons, number):
    (tmp_path / "file").touch()
    with pytest.raises(ours) as caught:
        Graph(-X).save(tmp_path / path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, pythons)
    assert (error.errno, error.filename) == (number, str(tmp_path / path))


@pytest.mark.parametrize(
    "blocked",
    ["package", "package/input_0.npy", "package/parameters.json", "validation_report.xlsx"],
)
def test_a_job_whose_file_cannot_be_written(tmp_path, blocked):
    model = save_convnet(tmp_path / "net.onnx")
    job = ChimeraJob(model, package_kernel=True, experiment_path=tmp_path)
    if blocked == "package":
        (tmp_path / blocked).touch()
    else:
        (tmp_path / blocked).mkdir(parents=True)
    with pytest.raises(InvalidInputError, match=blocked) as caught:
        job.compile() if "package" in blocked else job.validate_ort_iss()
    assert isinstance(caught.value, FileExistsError if blocked == "package" else IsADirectoryError)
