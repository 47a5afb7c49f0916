"""What surrounds the training loop: the command line, the data and the outputs."""

import argparse
import csv
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
import training
from numpy.typing import NDArray
from torch import nn
from training import Data, Phase

import emohevrdb
from emohevrdb import transforms
from emohevrdb.exporting import OutputFolder
from emohevrdb.torch import EmoHeVRDataset

QUICK_SIZE = 64
QUICK_FRAMES = 2
Predictions = dict[str, NDArray[np.float32]]


@dataclass
class Run:
    """The options of one command, which `parser` describes."""

    root: str | None = None
    quick: bool = False
    pretrained: bool = True
    max_epochs: int | None = None
    seed: int = 0
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    output: OutputFolder | None = None

    @property
    def image_size(self) -> int:
        return QUICK_SIZE if self.quick else 224

    def data(self, task: str, split: str, *steps: transforms.Transform) -> EmoHeVRDataset:
        """Pixels end up resized and normalised as for ImageNet, unless `steps` normalise them."""
        source = emohevrdb.load(task, split, self.root)
        if self.quick and source.task.is_dynamic:
            steps = (transforms.Subsample(QUICK_FRAMES), *steps)
        is_normalized = any(isinstance(step, transforms.Normalize) for step in steps)
        if source.task.has_pixels and not is_normalized:
            steps = (*steps, transforms.Resize(self.image_size), transforms.Normalize())
        return EmoHeVRDataset(source, example_transform=transforms.Compose(steps))

    def splits(
        self, task: str, *steps: transforms.Transform, augment: transforms.Transform | None = None
    ) -> tuple[EmoHeVRDataset, EmoHeVRDataset, EmoHeVRDataset]:
        """Train, validation and test, all opened now so that a damaged dataset fails at once."""
        first = [augment] if augment and not self.quick else []
        train = self.data(task, "train", *first, *steps)
        return train, self.data(task, "validation", *steps), self.data(task, "test", *steps)

    def fit(
        self,
        name: str,
        network: nn.Module,
        train: Data,
        validation: Data,
        *,
        phases: Sequence[Phase],
        weights: NDArray[np.float32],
        best_phase: bool = False,
    ) -> None:
        """Train phase by phase with these class weights, and save the network as `name`.

        It ends on the epoch that the last phase kept or, with `best_phase`, on the epoch kept by
        the phase that reached the highest validation accuracy.
        """
        network.to(self.device)
        class_weights = torch.tensor(weights, device=self.device)
        best_accuracy, best_state = -1.0, None
        for number, phase in enumerate(phases, 1):
            print(f"{name}: phase {number} of {len(phases)} on {self.device}", flush=True)
            phase = replace(phase, epochs=min(phase.epochs, self.max_epochs or phase.epochs))
            accuracy = training.fit(network, train, validation, phase, class_weights)
            if best_phase and accuracy > best_accuracy:
                best_accuracy, best_state = accuracy, deepcopy(network.state_dict())
        if best_state:
            network.load_state_dict(best_state)
        if self.output and phases:
            with self.output.new_file(f"{name}.pt") as path:
                torch.save({key: value.cpu() for key, value in network.state_dict().items()}, path)

    def predict(self, name: str, network: nn.Module, test: Data) -> Predictions:
        logits = training.predict(network, test, self.device)
        return self.record(name, test.ids, logits.softmax(1).numpy())

    def record(self, name: str, ids: list[str], probabilities: NDArray[np.float32]) -> Predictions:
        """Probabilities by sample id, also saved in the form that `emohevrdb evaluate` reads."""
        predictions = dict(zip(ids, probabilities, strict=True))
        if self.output:
            with self.output.new_file(f"{name}.csv") as path, path.open("w", newline="") as file:
                rows = [[id_, *row] for id_, row in predictions.items()]
                csv.writer(file).writerows([["id", *emohevrdb.EMOTION_NAMES], *rows])
        print(f"\n{name}, quick settings" if self.quick else f"\n{name}")
        return predictions


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    add = options.add_argument
    gpu = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    add("--root", help="the dataset folder (default: $EMOHEVRDB_ROOT)")
    add("--quick", action="store_true", help="small inputs and short training, for demo data")
    add("--no-pretrained", dest="pretrained", action="store_false", help="download no weights")
    add("--max-epochs", type=_positive, metavar="N", help="cut every phase to N epochs")
    add("--seed", type=int, default=0)
    add("--device", type=torch.device, default=gpu or "cpu", help="default: %(default)s")
    add("--output", help="a new folder for weights and test predictions")
    return options


def launch(main: Callable[..., None], options: argparse.ArgumentParser) -> None:
    """Call `main` with the `Run` on the command line, and any options that the script added."""
    given = vars(options.parse_args())
    try:
        if given["output"] is not None:  # refused now, not after hours of training
            given["output"] = OutputFolder(given["output"])
        run = Run(**{field.name: given.pop(field.name) for field in fields(Run)})
        torch.manual_seed(run.seed)
        main(run, **given)
    except emohevrdb.EmoHeVRDBError as error:
        raise SystemExit(f"Error: {error}") from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number from 1")
    return int(text)
