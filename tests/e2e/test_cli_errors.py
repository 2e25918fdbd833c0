"""Bad input: a status, a message that says what would work, and nothing left behind."""

import ctypes
import shlex
import struct
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

from small_models import save_convnet, save_difference, save_model
from support import Gpnpu


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def bench(command, tmp_path_factory):
    """The command, in a folder of good and bad files, an earlier run and its outputs."""
    folder = tmp_path_factory.mktemp("errors")
    gpnpu = Gpnpu(command, folder)
    net = save_convnet(folder / "net.onnx")
    save_difference(folder / "int32.onnx", "i4")
    gpnpu("compile", net, "-o", "net.elf")
    gpnpu("run", net, "-o", "out")
    for name in ("net.onnx", "net.elf"):
        whole = (folder / name).read_bytes()
        (folder / f"cut_{name}").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.onnx").touch()
    for name in ("notes.txt", "text.onnx", "text.elf", "text.npy"):
        (folder / name).write_text("These are some notes.\n")
    (folder / "typo.json").write_text('{\n  "ocm_sise": 4\n}')
    (folder / "broken.json").write_text('{\n  "ocm_size": 4MB\n}')
    np.save(folder / "x.npy", np.zeros((1, 3, 16, 16), np.float32))
    np.save(folder / "nhwc.npy", np.zeros((1, 16, 16, 3), np.float32))
    np.save(folder / "bytes.npy", np.zeros((1, 3, 16, 16), np.uint8))
    np.save(folder / "huge.npy", np.array([[0, 0, 0], [0, 2**40, 0]]))
    (folder / "cut.npy").write_bytes((folder / "x.npy").read_bytes()[:-1])
    (folder / "short.bin").write_bytes(bytes(100))

    nodes = [
        helper.make_node("Frobnicate", ["x"], ["t"], "first\x1b[2J"),
        helper.make_node("Twiddle", ["t"], ["y"], "second"),
    ]
    save_model(folder / "odd.onnx", nodes, {"x": ("f4", [4])}, {"y": ("f4", [4])})

    (folder / "inner").mkdir()
    save_convnet(folder / "x.onnx", save_as_external_data=True, location="w", size_threshold=0)
    escaping = onnx.load(folder / "x.onnx", load_external_data=False)
    for tensor in escaping.graph.initializer:
        next(e for e in tensor.external_data if e.key == "location").value = "../w"
    (folder / "inner/escape.onnx").write_bytes(escaping.SerializeToString())
    return gpnpu


REFUSALS = {
    "rnu net.onnx": ["did you mean 'run'"],
    "net.onnx": ["gpnpu run net.onnx"],
    "run": ["usage: gpnpu run MODEL"],
    "run net.onnx x.npy": ["'x.npy'", "too many"],
    "run net.onnx --ocm 4": ["did you mean --ocm-size"],
    "run net.onnx --timming-only": ["did you mean --timing-only"],
    "run net.onnx --tag --json": ["--tag needs a value"],
    "run net.onnx --json=no": ["takes no value"],
    "run net.onnx --json --csv": ["--json and --csv"],
    "run net.onnx --no-header": ["--csv"],
    "run net.onnx --no-db --db x.db": ["--db and --no-db"],
    "run net.onnx --timing-only -o new": ["--timing-only", "-o"],
    "run net.onnx --seed -1": ["--seed", "whole number"],
    "run absent.onnx": ["absent.onnx", "No such file"],
    "run resnet18": ["did you mean zoo:resnet18"],
    "run zoo:resnet19": ["resnet19", "resnet18"],
    "run out": ["'out'", "directory"],
    "run empty.onnx": ["empty.onnx"],
    "run text.onnx": ["text.onnx", "ONNX"],
    "run x.npy": ["x.npy", "ONNX"],
    "run cut_net.onnx -o out": ["cut_net.onnx"],
    "run cut_net.elf": ["cut_net.elf"],
    "run text.elf": ["text.elf", "ELF"],
    "run /bin/sh": ["/bin/sh"],
    "run odd.onnx": ["Frobnicate", "first", "Twiddle", "second"],
    "run inner/escape.onnx": ["../w", "folder"],
    "run inner/escape.onnx --random-weights": ["../w", "folder"],
    "run net.onnx -i nhwc.npy -o new": ["nhwc.npy", "1x16x16x3", "'x'", "[N, 3, 16, 16]"],
    "run net.elf -i nhwc.npy --timing-only": ["nhwc.npy", "1x3x16x16"],
    "run net.onnx -i bytes.npy": ["bytes.npy", "uint8", "float32"],
    "run net.onnx -i short.bin --shape 1x3x16x16": ["short.bin", "100 bytes", "3072"],
    "run net.onnx -i cut.npy": ["cut.npy", "cut short"],
    "run net.onnx -i text.npy": ["text.npy", "not a .npy"],
    "run net.onnx -i notes.txt": ["notes.txt", ".npy"],
    "run net.onnx -i x=absent.npy": ["'absent.npy'"],
    "run net.onnx -i image=x.npy": ["no input 'image'", "'x'"],
    "run net.onnx -i x.npy -i x.npy": ["too many"],
    "run net.onnx -i x=x.npy -i x=x.npy": ["twice"],
    "run net.onnx -i x.npy --shape x=2x3x16x16": ["x.npy", "2x3x16x16"],
    "run net.onnx --shape x=big": ["--shape", "1x3x224x224"],
    "run net.elf --shape x=2x3x16x16": ["2x3x16x16", "1x3x16x16"],
    "run net.elf --batch-size 2": ["net.elf", "compiled for 1"],
    "run int32.onnx -i huge.npy -o out --seed 0": [
        "huge.npy",
        "element 4",
        "1099511627776",
        "int32",
    ],
    "run net.onnx --as-compiled": ["net.onnx", "ELF"],
    "run net.elf --as-compiled --macs-per-pe 8": ["macs_per_pe 16 (not 8)"],
    "run net.onnx --ocm-size 1kB": ["--ocm-size", "1kB", "32kB to 256MB"],
    "run net.onnx --array-size 24": ["--array-size", "24", "32 or 64"],
    "run net.onnx --ext-rd-bw 128Gbps": ["--ext-rd-bw", "128GBps", "16GBps"],
    "run net.onnx --num-cores 17": ["num_cores", "1 to 16"],
    "run net.onnx --dram hbm9": ["--dram", "hbm9", "lpddr5-6400"],
    "run net.onnx --dram absent.json": ["--dram", "absent.json"],
    "run net.onnx --dram typo.json": ["typo.json", "ocm_sise"],
    "run net.onnx --dram ddr4-2400 --ext-rd-bw 9": ["--ext-rd-bw", "dram is ddr4-2400"],
    "run net.onnx --ext-wr-bw 9 --dram ddr4-2400": ["--ext-wr-bw", "dram is ddr4-2400"],
    "run net.onnx --ext-bw 9 --dram ddr4-2400": ["--ext-bw", "dram is ddr4-2400"],
    "run net.onnx --ext-rd-bw 9 --ext-bw 8": ["--ext-rd-bw", "ext_bw is 8GBps"],
    "run net.onnx --dram-channels 2": ["dram_channels", "dram is none"],
    "run net.onnx --set dram_trcd=20": ["dram_trcd", "dram is none"],
    "run net.onnx --dram ddr4-2400 --set dram_tras=9": ["dram_tras is 9", "trcd, which is 17"],
    "run net.onnx --set dram_trfc=9360 --dram ddr4-2400": ["dram_trefi", "trfc"],
    "run net.onnx --dram ddr4-2400 --set dram_row_bytes=3000": ["dram_row_bytes", "power of two"],
    "run net.onnx --ext-background-bw 128": ["ext_background_bw", "less than 128GBps"],
    "run net.onnx --dram lpddr4-3200 --ext-background-bw 13": ["ext_background_bw", "12.8GBps"],
    "run net.onnx --set voltage": ["KEY=VALUE"],
    "run net.onnx --hw typo.json": ["typo.json", "did you mean 'ocm_size'"],
    "run net.onnx --hw broken.json": ["broken.json", "line 2"],
    "run net.onnx --power-coefficients typo.json": ["typo.json", "ocm_sise"],
    "run net.onnx --db notes.txt -o new": ["notes.txt", "not a gpnpu store"],
    "run net.onnx --db absent/runs.db": ["absent/runs.db", "folder"],
    "run odd.onnx --db new.db": ["Twiddle"],
    "compile net.onnx": ["-o model.elf"],
    "compile net.onnx -o ./net.onnx": ["replace the model"],
    "compile net.onnx -o absent/net.elf": ["absent/net.elf"],
    "compile odd.onnx -o net.elf": ["Twiddle"],
    "compile net.onnx --emit c": ["elf, ir or asm"],
    "objdump net.onnx": ["--emit asm"],
    "zoo resnet18": ["-o FILE"],
    "zoo resnet19 -o net.onnx": ["resnet18"],
    "report --db absent.db": ["absent.db"],
    "report --db net.elf": ["net.elf", "not a gpnpu store"],
    "report --run 7": ["no run 7"],
    "report --run first": ["--run", "number"],
    "report --tag nothing": ["no run", "--list"],
    "report --where 'fsp > 1'": ["did you mean 'fps'"],
    "report --where 'ocm_size < 4'": ["did you mean 'ocm_bytes'"],
    "report --where 'ocm_bytes < 4GHz'": ["ocm_bytes", "expected a size"],
    "report --where '1); DELETE FROM run_data; --'": ["expected a condition"],
}


@pytest.mark.parametrize("line", REFUSALS)
def test_refusal(bench, line):
    before = snapshot(bench.folder)
    done = bench(*shlex.split(line), status=2)
    for words in REFUSALS[line]:
        assert words in done.stderr
    assert done.stderr.replace("\n", "").isprintable()
    assert not done.stdout
    assert snapshot(bench.folder) == before


def test_a_faulting_program_names_its_address_instruction_and_region(gpnpu, tmp_path):
    gpnpu("compile", save_convnet(tmp_path / "net.onnx"), "-o", "net.elf")
    address = plant_breakpoint(tmp_path / "net.elf")
    before = snapshot(tmp_path)
    message = gpnpu("run", "net.elf", "-o", "out", status=3).stderr
    for words in (f"0x{address:08x}", "ebreak", "region 'default'"):
        assert words in message
    assert snapshot(tmp_path) == before


def plant_breakpoint(path):
    """Replaces a compiled model's first instruction, mends its checksum, and gives the address."""
    data = bytearray(path.read_bytes())
    entry, segments, sections, count, section_size, section_count = struct.unpack_from(
        "<24xIII8xHHH", data
    )
    for index in range(count):
        offset, address, size = struct.unpack_from("<4xII4xI", data, segments + 32 * index)
        if address <= entry < address + size:
            struct.pack_into("<I", data, offset + entry - address, 0x00100073)
    end = sections + section_size * section_count
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    struct.pack_into("<Q", data, end, xxh3(bytes(data[:end]), ctypes.c_size_t(end)))
    path.write_bytes(data)
    return entry


def test_a_full_standard_output_is_the_hosts_failure(command):
    with open("/dev/full", "w") as full:
        done = subprocess.run([command, "hw"], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 4
    assert b"standard output" in done.stderr
