"""Times emohevrdb and the loaders that people use now: `python -m benchmarks ROOT`."""
