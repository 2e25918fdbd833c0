"""The parts of scripts/benchmark.py. Each has ROUNDS, and a measure() that adds to a Report."""
