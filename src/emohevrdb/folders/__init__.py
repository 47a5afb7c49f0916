"""Reads other datasets of faces that are kept as a folder per emotion."""
