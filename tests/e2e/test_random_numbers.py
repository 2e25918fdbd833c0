"""The random operators: their generator, and their distributions."""

import math

import numpy as np
import pytest
from onnx import TensorProto

from philox import philox, uniform

COUNT = 100_000


def outputs(gpnpu, g, *names, options=("--product", "QC-N")):
    return gpnpu.run(g.model(*names), g.inputs, *options).outputs


def test_the_model_gives_the_published_answers():
    assert philox(0, 0, 0) == (0xFF1DAE59, 0x6CD10DF2)
    assert philox(0x243F6A88, 0x85A308D3, 0x13198A2E) == (0xDD7CE038, 0xF62A4C12)


@pytest.mark.parametrize(
    "options", [(), ("--product", "QC-N", "--num-cores", "3", "--ocm-size", "256kB")]
)
def test_uniform_numbers_follow_from_the_seed_on_any_hardware(gpnpu, g, options):
    shape = (3, 50, 1, 200)
    seeded, unseeded, wide, lone = outputs(
        gpnpu,
        g,
        g.RandomUniform(shape=shape, seed=1.5),
        g.RandomUniformLike(g.input(*shape), name="noise"),
        g.RandomUniform(shape=[99], seed=2.0, low=-3.0, high=5.0, dtype=TensorProto.DOUBLE),
        g.RandomUniformLike(g.input(), seed=7.0),
        options=options,
    )
    np.testing.assert_array_equal(seeded, uniform(shape, 1.5), strict=True)
    np.testing.assert_array_equal(unseeded, uniform(shape, "noise"), strict=True)
    np.testing.assert_array_equal(wide, np.float64(uniform([99], 2.0)) * 8 - 3, strict=True)
    assert lone == uniform((), 7.0)


def test_the_device_computes_them(gpnpu, g):
    report = gpnpu.run(g.model(g.Neg(g.RandomNormal(shape=[COUNT])))).report
    [region] = (each for each in report["regions"] if "RandomNormal_0" in each["nodes"])
    assert region["cycles"] > 40 * COUNT / 1024


def test_normal_numbers_are_normal_and_independent(gpnpu, g):
    a, b = outputs(
        gpnpu,
        g,
        g.RandomNormal(shape=[COUNT], mean=3.0, scale=2.0),
        g.RandomNormalLike(g.input(100, COUNT // 100)),
    )
    a, b = (a - 3) / 2, b.ravel()
    for x in (a, b):
        chances = np.array([(1 + math.erf(each / 2**0.5)) / 2 for each in np.sort(x)])
        assert np.abs(chances - np.arange(COUNT) / COUNT).max() < 1.63 / COUNT**0.5  # at 1%
    for x, y in ((a, b), (a[1:], a[:-1])):
        assert abs(np.corrcoef(x, y)[0, 1]) < 4 / COUNT**0.5


def test_bernoulli_and_dropout(gpnpu, g):
    chances, x = np.linspace(0, 1, 5000, dtype=np.float32), g.array(40, 50)
    drawn = g.Bernoulli(g.feed(chances), seed=3.0, dtype=TensorProto.INT64)
    dropout = g.Dropout(g.feed(x), g.feed(np.array(0.75, np.float32)), np.True_, seed=4, outputs=2)
    drawn, y, mask = outputs(gpnpu, g, drawn, *dropout)
    np.testing.assert_array_equal(drawn, np.int64(uniform([5000], 3.0) < chances), strict=True)
    np.testing.assert_array_equal(mask, uniform(x.shape, 4) >= 0.75, strict=True)
    np.testing.assert_array_equal(y, x * mask * 4)


@pytest.mark.parametrize("classes", [1, 2, 8, 37])
def test_multinomial(gpnpu, g, classes):
    logits = g.array(3, classes) + 50
    logits[1, 1::2] = logits[2, : classes // 2] = -np.inf
    [drawn] = outputs(gpnpu, g, g.Multinomial(g.feed(logits), sample_size=10_000))
    chances = np.exp(logits - 50) / np.exp(logits - 50).sum(1, keepdims=True)
    counts = np.array([np.bincount(row, minlength=classes) for row in drawn])
    assert (np.abs(counts - 10_000 * chances) <= 4.5 * np.sqrt(10_000 * chances)).all()
