"""The parts of scripts/benchmark.py. Each has ROUNDS, and a measure() that gives a Table."""
