from tests.exporting.caches import caches  # noqa: F401
