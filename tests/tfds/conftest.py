import pytest


@pytest.fixture
def load(tiny_root, tmp_path):
    """`tfds.load`, by default of the tiny copy's test split, into a data_dir of this test's own."""
    import tensorflow_datasets as tfds

    import emohevrdb.tfds  # noqa: F401

    def load(task="static-image", root=tiny_root, options=None, through=tfds.load, **arguments):
        arguments = {"split": "test", "data_dir": tmp_path / "tfds"} | arguments
        options = {"root": root, **(options or {})}
        return through(f"emohevrdb/{task}", builder_kwargs=options, **arguments)

    return load
