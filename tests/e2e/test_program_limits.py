"""Models whose programs would be too large, and sources and executables past a limit."""

import struct

import onnx
import pytest
from onnx import TensorProto, helper

from device import build, needs_clang
from support import run_within

pytestmark = pytest.mark.unsanitized
MB = 1 << 20
ISSUES, BLOCKS = "more than 268435456 array instructions", "more than 4194304 blocks"


def refusal(gpnpu, *words):
    done = run_within(gpnpu, 60, *words)
    assert done.returncode == 2, done.stderr
    return done.stderr


def port(g, *shape, kind=TensorProto.FLOAT):
    g.ports.append(helper.make_tensor_value_info(f"port{len(g.ports)}", kind, shape))
    return g.ports[-1].name


def product(g, side):
    return g.MatMul(port(g, side, side), port(g, side, side))


def gather(g):
    return g.Gather(port(g, 2**20, 64), port(g, 2**31, kind=TensorProto.INT32))


SMALLEST = ("--array-size=4", "--lrm-size=1kB")
TOO_LARGE = {
    "map": (lambda g: g.Add(port(g, 2**18, 1), port(g, 2**19)), SMALLEST, ISSUES),
    "reduction": (
        lambda g: g.ReduceSum(g.Add(port(g, 2**18, 1), port(g, 2**19)), [1]),
        SMALLEST,
        ISSUES,
    ),
    "product": (lambda g: product(g, 30_000), ("--product=QC-N", "--num-cores=8"), ISSUES),
    "gather": (gather, ("--array-size=4", "--ocm-size=256kB"), BLOCKS),
    "blocks": (lambda g: g.Relu(port(g, 3 * 2**35)), ("--ocm-size=256kB",), BLOCKS),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_program_is_refused_before_it_is_made(gpnpu, g, case):
    make, options, message = TOO_LARGE[case]
    onnx.save(g.model(make(g)), gpnpu.folder / "m.onnx")
    assert message in refusal(gpnpu, "compile", "m.onnx", "-o", "m.elf", *options)


def test_a_huge_batch_is_refused_before_it_is_planned(gpnpu):
    assert ISSUES in refusal(
        gpnpu, "compile", "zoo:resnet18", "--batch-size=500000", "--product=QC-N", "-o", "m.elf"
    )


@needs_clang
@pytest.mark.parametrize("words", [("as", "long.s"), ("launch", "long.s", "k")])
def test_a_source_of_more_than_256mb(device, tmp_path, words):
    with (tmp_path / "long.s").open("wb") as file:
        file.truncate(256 * MB + 1)
    assert "the limit for a source file is 256MB" in refusal(device, *words)


@needs_clang
def test_executables_past_a_limit(device, tmp_path):
    elf = tmp_path / build(device, "int main(void) { return 0; }")
    data = bytearray(elf.read_bytes())
    with elf.open("ab") as file:
        file.truncate(2**31)
    assert "the limit for an executable is 2GB" in refusal(device, "exec", elf)
    struct.pack_into("<H", data, 44, 1025)  # e_phnum
    elf.write_bytes(data + bytes(1025 * 32))
    assert "1025 program headers; the limit is 1024" in refusal(device, "exec", elf)


@needs_clang
def test_a_module_of_too_many_kernels(device):
    kernel = '.text; .globl k{0}, k{0}.parameters; k{0}: ret; .data; k{0}.parameters: .asciz ""\n'
    elf = build(device, "".join(map(kernel.format, range(4097))), name="many.s")
    assert "more than 4096 kernels" in refusal(device, "launch", elf, "k0")
