"""Train on the dataset's activations, and plot the emotions in a headset's log over time."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import emohevrdb
from emohevrdb.recordings import Windows

COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#f0e442", "#999999", "#0072b2", "#56b4e9")


def summarised(clips: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each channel's mean over the first, the second and the last third of a clip."""
    return clips.reshape(len(clips), 3, 10, -1).mean(axis=2).reshape(len(clips), -1)


def predict(train: emohevrdb.Dataset, windows: Windows) -> NDArray[np.float64]:
    """The seven probabilities of each window."""
    model = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, class_weight="balanced"))
    model.fit(summarised(train.column("activations")), train.labels)
    probabilities = np.zeros((len(windows), len(emohevrdb.EMOTION_NAMES)))
    activations = windows.source.column("activations")
    probabilities[:, model.classes_] = model.predict_proba(summarised(activations))
    return probabilities


def timeline(windows: Windows, probabilities: NDArray[np.float64], title: str) -> Figure:
    """Stacked probabilities at each window's end, under a dot for what the game asked for."""
    times, asked = windows.source.column("timestamp_ms"), windows.source.labels
    seconds = (times - times[0]) / 1000
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    panel = figure.subplots()
    for part in np.split(np.arange(len(times)), np.flatnonzero(np.diff(seconds) > 0.1) + 1):
        areas = panel.stackplot(seconds[part], probabilities[part].T, colors=COLOURS)
    known = asked >= 0
    panel.scatter(seconds[known], [1.05] * known.sum(), c=np.array(COLOURS)[asked[known]], s=12)
    panel.set(title=title, xlabel="seconds", ylabel="probability", ylim=(0, 1.1))
    panel.set_yticks([0, 0.5, 1, 1.05], ["0", "0.5", "1", "asked for"])
    figure.legend(areas, emohevrdb.EMOTION_NAMES, loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help="a faceexpressions.csv")
    parser.add_argument("picture", help="a new .png, .pdf or .svg file")
    parser.add_argument("--root", help="the dataset folder (default: $EMOHEVRDB_ROOT)")
    given = parser.parse_args()
    try:
        log = emohevrdb.read_recording(given.log)
        train = emohevrdb.load("dynamic-activations", "train", given.root)
        print(log)
        if not (windows := log.windows()):
            raise SystemExit("Error: the log has no whole second of tracking.")
        title = f"{windows.source.name}, by a model of {train.name}"
        figure = timeline(windows, predict(train, windows), title)
        print(f"Wrote {emohevrdb.plotting.save(figure, given.picture)}")
    except emohevrdb.EmoHeVRDBError as error:
        raise SystemExit(f"Error: {error}") from None
