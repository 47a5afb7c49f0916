"""The release, which exports record."""

__version__ = "0.1.0"
