import csv

import pytest

import emohevrdb
from emohevrdb import ACTIVATION_NAMES, EMOTION_NAMES


@pytest.fixture(scope="session")
def images(demo_root):
    return emohevrdb.load("static-image", "test", demo_root)


@pytest.fixture(scope="session")
def activations(demo_root):
    return emohevrdb.load("static-activations", "test", demo_root)


@pytest.fixture(scope="session")
def published_rows(reference_dir):
    with (reference_dir / "static_test_predictions.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def official_root(published_rows, demo_root, tmp_path_factory):
    """A test split with the real ids and no marker. Its content is a stand-in, never read."""
    root = tmp_path_factory.mktemp("official")
    jpeg = next((demo_root / "emoji-hero-vr-db-si").rglob("*.jpg")).read_bytes()
    for row in published_rows:
        id_ = row["sample_id"]
        for subset, name, content in [
            ("si", f"{id_}.jpg", jpeg),
            ("sfea", f"{id_[:-2]}.json", str([0.5] * len(ACTIVATION_NAMES)).encode()),
        ]:
            folder = root / f"emoji-hero-vr-db-{subset}/test_set" / EMOTION_NAMES[int(id_[-3])]
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    return root


@pytest.fixture(scope="session")
def published_scores(published_rows, official_root):
    """The authors' image, activation and multimodal models."""

    def scores(task, column, cut):
        dataset = emohevrdb.load(task, "test", official_root)
        return emohevrdb.evaluate(
            dataset, [(r["sample_id"][:cut], r[column]) for r in published_rows]
        )

    return (
        scores("static-image", "image_pred", None),
        scores("static-activations", "fea_pred", -2),
        scores("static-multimodal", "multimodal_pred", None),
    )
