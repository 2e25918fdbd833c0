"""GenZ beside gpnpu, on Llama 8B in int8. Its formulas give the prefill and the last step."""

from .bench import ROOT, Bench
from .peers import compare, install
from .report import Report

ROUNDS = 3
PROMPT, NEW = 1024, 256
# The default hardware's TOPS and GB/s.
DRIVER = f"""
from GenZ import decode_moddeling, prefill_moddeling
chip = dict(Flops=55.7, Memory_BW=128, Memory_size=64, real_values=True)
job = dict(model="llama3_8b", system_name=chip, bits="int8")
prefill_moddeling(input_tokens={PROMPT}, **job)
decode_moddeling(input_tokens={PROMPT}, output_tokens={NEW}, Bb=1, **job)
"""


def measure(bench: Bench, report: Report) -> None:
    bench.link(ROOT / "examples" / "llama-8b")
    theirs = [install("genz", ["genz-llm==0.0.16"]), "-c", DRIVER]
    ours = f"generate llama-8b --prompt-tokens {PROMPT} --new-tokens {NEW} --precision w8a8"
    compare(bench, report, f"GenZ: Llama 8B, {PROMPT:,}+{NEW} tokens", theirs, ours)
