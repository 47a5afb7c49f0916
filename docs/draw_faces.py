"""Draws the README's picture from synthetic data: python docs/draw_faces.py"""

import tempfile
from pathlib import Path

from PIL import Image

import emohevrdb

PICTURE = Path(__file__).parent / "images" / "faces.png"


def one_person_per_emotion(samples):
    """Each emotion's first reenactment by a person who is not in the picture yet."""
    chosen = {}
    for sample in samples:
        people = {other.participant for other in chosen.values()}
        if sample.emotion not in chosen and sample.participant not in people:
            chosen[sample.emotion] = sample
    return samples.select(ids=[sample.id for sample in chosen.values()])


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = emohevrdb.synthetic.write(folder)
        samples = emohevrdb.load("static-image", "train", root=root, view="paired")
        figure = emohevrdb.plot(one_person_per_emotion(samples))
    figure.suptitle("Synthetic faces, drawn by the library: they show no real person")
    figure.savefig(PICTURE, dpi=80)
    picture = Image.open(PICTURE).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
