"""A Hugging Face config.json as a model, against transformers' results."""

import numpy as np
import pytest

import llamas

STEP = ("--shape", "sequence_length=1", "--shape", "past_sequence_length=16")


def assert_logits(actual, expected):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() < 1e-4 * np.abs(expected).max()


def prefill(gpnpu, model, name, *options):
    return gpnpu.run(model, llamas.prefill_inputs(llamas.config_of(name)), *options)


def refusal(gpnpu, model, status=2):
    return gpnpu("run", model, *STEP, "--no-db", status=status).stderr


@pytest.mark.parametrize("name", llamas.CASES)
def test_logits_are_those_of_transformers(gpnpu, tmp_path, name):
    """A prefill of all but the last token, and then a step on the cache that it gave."""
    folder = llamas.save(name, tmp_path / name)
    *first, last = llamas.PROMPT
    logits, *caches = gpnpu.run(
        folder, llamas.prefill_inputs(llamas.config_of(name), [first])
    ).outputs
    step = gpnpu.run(
        folder / "config.json", [[[last]], [[len(first)]], *caches], "--product", "QC-N"
    )
    assert_logits(np.concatenate([logits[0], step.outputs[0][0]]), llamas.expected(name)[0])
    assert step.report["name"].startswith(f"{name}_")
