"""What clang 18 to 23 do differently, played by any clang; see also scripts/check_clang.sh."""

import os
import shlex

import numpy as np
import pytest

from device import build, needs_clang

pytestmark = needs_clang
NEWER_CLANG = r"""#!/bin/sh
full=
for word; do
    case $word in -gdwarf-*) full=-g ;; -g*) full= ;; esac
    output=$word
done
CLANG $full "$@" || exit
case $output in
*.ll) sed -i 's/ spir_kernel//' "$output" ;;
*.s) if grep -q DW_TAG_variable "$output"; then printf '# \000\r\001\377\n' >>"$output"; fi ;;
esac
"""
SUM = """
volatile int count = 3;
float x[] = {1, 2, 4};
int main(void) { float s = 0; for (int i = 0; i < count; i++) s += x[i]; printf("%d", (int)s); }
"""


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    path = tmp_path_factory.mktemp("newer") / "clang"
    path.write_text(NEWER_CLANG.replace("CLANG", shlex.quote(os.getenv("GPNPU_CLANG", "clang"))))
    path.chmod(0o755)
    return path


@pytest.fixture
def device(device, wrapper):
    device.env["GPNPU_CLANG"] = str(wrapper)
    return device


def test_debug_information_is_only_lines(device):
    text = (device.folder / build(device, SUM, "-S")).read_text("latin-1")
    assert ".loc" in text
    assert "DW_TAG_variable" not in text


def test_raw_bytes_in_comments_do_no_harm(device):
    assert device("exec", build(device, SUM, "-g")).stdout.startswith("7")


def test_a_kernel_is_known_without_its_calling_convention(device):
    (device.folder / "k.cl").write_text("""
        #if __clang_major__ < 21
        kernel void __clang_ocl_kern_imp_k(global int *x) { x[get_global_id(0)] *= 3; }
        kernel void k(global int *x) { __clang_ocl_kern_imp_k(x); }
        #else
        kernel void k(global int *x) { x[get_global_id(0)] *= 3; }
        #endif
        """)
    np.save(device.folder / "x.npy", np.arange(8, dtype=np.int32))
    device("launch", "k.cl", "k", "x.npy", "--global", 8, "-o", "out")
    assert np.load(device.folder / "out" / "output_0.npy").tolist() == list(range(0, 24, 3))
    done = device("launch", "k.cl", "absent", "--global", 8, status=2)
    assert "__clang" not in done.stderr


def test_a_call_to_a_kernel_with_local_variables_is_still_seen(device):
    (device.folder / "k.cl").write_text(
        "kernel void a(global int *x) { local int y[2]; y[*x] = 1; } kernel void k(void) { a(0); }"
    )
    assert "kernel 'a' has local variables" in device("cc", "-c", "k.cl", status=2).stderr
