"""The paper's cross-dataset experiment: train on either dataset or on a mix, and test on each."""

from typing import Any

import numpy as np
import static_image
import torch
from experiment import Run, launch, parser
from numpy.typing import NDArray
from torch.utils.data import ConcatDataset, WeightedRandomSampler

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.evaluation import class_weights, mixing_weights, results_table
from emohevrdb.torch import EmoHeVRDataset, EmotionFolder, ThreadedLoader

TRAININGS = ("other", "emohevrdb", "mix")
HELD_OUT = 10  # one in so many of the other dataset's training images picks its epoch


class Mix:
    """Draws from both with the first's class frequencies, and as often from it as it is long."""

    def __init__(
        self, ours: EmoHeVRDataset, other: EmotionFolder, other_share: float, workers: int
    ):
        self.ours, self.other, self.other_share, self.workers = ours, other, other_share, workers
        self.weights = mixing_weights(ours, other.labels, other_share=other_share)

    @property
    def ids(self) -> list[str]:
        return self.ours.ids + self.other.ids

    @property
    def labels(self) -> NDArray[np.int64]:
        """As many as an epoch draws, with the frequencies that it draws them with."""
        return np.resize(self.ours.labels, round(len(self.ours) / (1 - self.other_share)))

    def loader(self, batch_size: int, shuffle: bool, **options: Any) -> ThreadedLoader:
        sampler = WeightedRandomSampler(self.weights, len(self.labels))
        both = ConcatDataset([self.ours, self.other])
        return ThreadedLoader(
            both, batch_size, sampler=sampler, num_workers=self.workers, **options
        )


def main(
    run: Run,
    other_train: str,
    other_test: str,
    ignore: list[str],
    order: str | None,
    detector: str | None,
    headset: bool,
    other_share: float,
    train_on: list[str],
) -> None:
    if not 0 < other_share < 1:
        raise SystemExit("Error: --other-share lies between 0 and 1.")
    hide = [T.SimulatedHeadset(detector)] if headset else []
    augment = [] if run.quick else [T.StaticAugmentation()]

    def folder(path: str, *steps: T.Transform) -> EmotionFolder:
        steps = (*hide, *steps, T.Resize(run.image_size), T.Normalize())
        return EmotionFolder(path, ignore=ignore, order=order, example_transform=T.Compose(steps))

    train, validation, test = run.splits(static_image.TASK, augment=T.StaticAugmentation())
    workers = 0 if run.quick else torch.get_num_threads()
    try:  # so that what is wrong with the folders shows before any training
        other, plain = folder(other_train, *augment), folder(other_train)
        tests = {"emohevrdb": test, "other": folder(other_test)}
        mix = Mix(train, other, other_share, workers) if "mix" in train_on else None
    except ValueError as error:
        raise SystemExit(f"Error: {error}") from None
    is_held_out = np.random.default_rng(run.seed).permutation(len(other)) % HELD_OUT == 0
    # Its title, what to train on, what picks the epoch, and whose classes weight the loss.
    setups = {
        "other": (other.source.name, other[~is_held_out], plain[is_held_out], other),
        "emohevrdb": (train.source.name, train, validation, train),
        "mix": ("both", mix, validation, train),
    }
    phases = static_image.QUICK_PHASES if run.quick else static_image.PHASES
    scores: dict[str, dict[str, emohevrdb.evaluation.Scores]] = {name: {} for name in tests}
    for name in dict.fromkeys(train_on):
        title, data, held_out, weighted_as = setups[name]
        torch.manual_seed(run.seed)  # so that a row does not depend on those before it
        network, weights = static_image.build(run), class_weights(weighted_as, "sum-to-one")
        run.fit(name, network, data, held_out, phases=phases, weights=weights)
        for tested, samples in tests.items():
            predictions = run.predict(f"{name}_on_{tested}", network, samples)
            scores[tested][f"Trained on {title}"] = emohevrdb.evaluate(samples, predictions)
    for of_one_test in scores.values():
        print(f"\n{results_table(of_one_test)}")


if __name__ == "__main__":
    options = parser(__doc__)
    add = options.add_argument
    add("other_train", help="the other dataset's training images, in a folder per emotion")
    add("other_test", help="its test images")
    add("--ignore", action="append", default=[], help="a folder to leave out, such as contempt")
    add("--order", help="what numbered folders hold: affectnet, fer2013 or raf-db")
    add("--detector", help="blaze_face_short_range.tflite, to place the simulated headset")
    add("--no-headset", dest="headset", action="store_false", help="leave its faces whole")
    add("--other-share", type=float, default=0.2, help="of the mix (default: 0.2, which is 1:4)")
    add("--train-on", nargs="+", choices=TRAININGS, default=TRAININGS)
    launch(main, options)
