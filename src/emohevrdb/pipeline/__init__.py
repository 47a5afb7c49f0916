"""Runs transforms on batches: samples their parameters, plans the stages and applies kernels."""
