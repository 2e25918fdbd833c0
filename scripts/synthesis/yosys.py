"""Running Yosys on rtl/."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .cells import LIBERTY

HERE = Path(__file__).resolve().parent
RTL = HERE.parents[1] / "rtl"
SOURCES = (RTL / "sources.f").read_text().split()
MACROS = [Path(name).stem for name in SOURCES if name.startswith("macros/")]

ELABORATE = "proc -noopt -norom; opt_clean; select -assert-none t:$dlatch t:$adlatch t:$dlatchsr"
# Adders come last, when the constants among their operands are known.
MAP_TO_CELLS = """
    flatten; opt_expr; opt_clean; memory_collect; techmap -map here/register_file.v
    opt -fine -mux_undef -nosdff; wreduce; opt_clean
    techmap t:$mul t:$add t:$sub %u %u %n; opt_expr; opt_dff -nosdff -nodffe; opt_expr; opt_clean
    techmap -max_iter 1 -map here/arithmetic.v t:$mul; opt_expr -fine; opt_clean
    read_liberty -lib cells.lib; techmap -map here/arithmetic.v; opt_clean; techmap
    dfflegalize -cell $_DFF_P_ x -cell $_DFFE_PP_ x -mince 4; opt_merge t:$_NOT_
    abc -liberty cells.lib -script +strash;dc2;&get,-n;&nf,-R,10000;&put
    opt_clean -purge; rename -enumerate; write_blif -icells -conn -impltf -noalias result
"""


def run(top: str, commands: str, black_boxes: Iterable[str] = (), array_size: int = 4) -> str:
    """Elaborates a module, which must have no latches, and gives what `commands` write as `result`.

    Macros are black boxes too.
    """
    boxes = {*MACROS, *black_boxes} - {top}
    read = f"read_verilog -sv -DARRAY_SIZE={array_size}"
    bodies = " ".join(f"rtl/{name}" for name in SOURCES if Path(name).stem not in boxes)
    heads = " ".join(f"rtl/{name}" for name in SOURCES if Path(name).stem in boxes)
    script = f"""
        {read} -defer isa.sv {bodies} here/probes.sv
        {read} -defer -lib {heads}
        hierarchy -top {top}; {ELABORATE}
        {commands}
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)  # with links, since a script cannot quote every path
        for link, target in (("rtl", RTL), ("here", HERE), ("cells.lib", LIBERTY)):
            (folder / link).symlink_to(target)
        table = ["awk", "-f", RTL / "isa.awk", RTL.parent / "isa/insns.def"]
        (folder / "isa.sv").write_bytes(subprocess.check_output(list(map(str, table))))
        (folder / "script.ys").write_text(script)
        subprocess.run(["yosys", "-q", "-q", "script.ys"], cwd=folder, check=True)
        return (folder / "result").read_text()
