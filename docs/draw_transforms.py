"""Draws the pictures of transforms.md from synthetic data: python docs/draw_transforms.py"""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

import emohevrdb
from emohevrdb import ACTIVATION_NAMES, synthetic
from emohevrdb import transforms as T

IMAGES = Path(__file__).parent / "images"
BLUE, RED = "#3b6ea5", "#d1495b"


def save(figure, name):
    figure.set_layout_engine("constrained")
    figure.supxlabel("Synthetic data", fontsize=7, color="grey", x=0.995, ha="right")
    path = IMAGES / f"transforms-{name}.png"
    figure.savefig(path, dpi=100)
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(path)


def show(axes, image, title, points=None):
    axes.imshow(image)
    axes.set_title(title, fontsize=9)
    axes.axis("off")
    if points is not None:
        axes.plot(*np.transpose(points), ".", color="cyan", markersize=4)


def show_pairs(name, pairs):
    """Columns of (transform, example): before above, after below."""
    figure = Figure((1.7 * len(pairs), 3.8))
    for (above, below), (transform, example) in zip(
        figure.subplots(2, len(pairs)).T, pairs, strict=True
    ):
        given = example.keys() & {"keypoints", "landmarks", "corners"}
        points = example[min(given)] if given else None
        show(above, example["image"], f"with {min(given)}" if given else "before", points)
        show(below, transform(example)["image"], type(transform).__name__)
    save(figure, name)


def show_clip(strip, trace, clip, title, start_ms, columns):
    """Frames with their times, the labelled one in red, and one activation by position."""
    count = min(columns, len(clip["frames"]))
    for position in range(count):
        small = Image.fromarray(clip["frames"][position]).reduce(4)
        strip.imshow(small, extent=(position, position + 0.96, 0, 0.96))
        colour = RED if position == clip["reference_index"] else "black"
        time = clip["frame_timestamps_ms"][position] - start_ms
        strip.text(position + 0.48, -0.05, time, ha="center", va="top", size=7, color=colour)
    strip.text(-0.15, 0.5, title, ha="right", va="center", size=9)
    strip.set(xlim=(0, columns), ylim=(-0.3, 1))
    strip.axis("off")
    jaw = clip["activations"][:count, ACTIVATION_NAMES.index("JawDrop")]
    trace.bar(
        range(count),
        jaw,
        color=[RED if n == clip["reference_index"] else BLUE for n in range(count)],
    )
    trace.set(xlim=(-0.6, columns), ylim=(0, 1), xticks=[], yticks=[])
    trace.spines[["top", "right", "left"]].set_visible(False)


def show_clips(name, clip, results):
    columns, rows = len(clip["frames"]), {"before": clip} | results
    figure = Figure((9.5, 0.76 * len(rows) + 0.4))
    grid = figure.subplots(len(rows), 2, width_ratios=(6, 1))
    for (strip, trace), (title, result) in zip(grid, rows.items(), strict=True):
        show_clip(strip, trace, result, title, clip["frame_timestamps_ms"][0], columns)
    grid[0, 0].set_title("Frames and their times in ms; the labelled frame is red", fontsize=9)
    grid[0, 1].set_title("JawDrop", fontsize=9)
    save(figure, name)


def draw_time(clip):
    steps = {
        "Subsample(4)": T.Subsample(4),
        "Prefix(4)": T.Prefix(4),
        "Window(2, 1)": T.Window(2, 1),
        "FixedShuffle()": T.FixedShuffle(),
        "Resample(10, 8)": T.Resample(10, 8),
        "TemporalMean()": T.TemporalMean(),
    }
    show_clips("time", clip, {title: step(clip) for title, step in steps.items()})


def draw_augmentation(still, clip):
    figure = Figure((9.5, 2.1))
    first, *others = figure.subplots(1, 6)
    show(first, still["image"], "before")
    for seed, axes in enumerate(others):
        show(axes, T.StaticAugmentation()(still, seed)["image"], "StaticAugmentation")
    save(figure, "static-augmentation")
    recipes = {
        "ClipAugmentation()": T.ClipAugmentation(),
        "with mask_p=1": T.ClipAugmentation(mask_p=1),
        "with solarize_p=1": T.ClipAugmentation(solarize_p=1),
    }
    results = {title: step(clip, seed) for seed, (title, step) in enumerate(recipes.items())}
    show_clips("clip-augmentation", clip, results)


def draw_activations(still):
    # The synthetic face is nearly symmetric, so give it a side.
    values = still["activations"].copy()
    for name, value in {"EyesLookLeftL": 0.9, "LipFunnelerLB": 0.8, "MouthLeft": 0.7}.items():
        values[ACTIVATION_NAMES.index(name)] = value
    still = still | {"activations": values}
    flipped, select = T.MirrorFlip(1)(still), T.SelectActivations(["jaw", "MouthLeft"])
    sided = ["EyesLookLeftL", "EyesLookRightR", "LipFunnelerLB", "LipFunnelerRB"]
    sided = T.SelectActivations([*sided, "MouthLeft", "MouthRight"])

    def bars(axes, names, values, title=""):
        axes.barh(names, values, color=BLUE)
        axes.set_title(title, fontsize=9)
        axes.set(xlim=(0, 1), ylim=(len(names), -1))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)

    figure = Figure((9.5, 3.8))
    grid = figure.subplots(2, 3)
    for row, example, title in zip(grid, (still, flipped), ("before", "MirrorFlip"), strict=True):
        show(row[0], example["image"], title)
        bars(row[1], sided.names, sided(example)["activations"], title)
    bars(grid[0, 2], range(len(values)), values, "before: 63 columns")
    title = 'SelectActivations(["jaw", "MouthLeft"])'
    bars(grid[1, 2], select.names, select(still)["activations"], title)
    save(figure, "activations")


def bare_face():
    """A tilted face without a headset, and its 68 landmarks in dlib's order."""

    def arc(x, y, rx, ry, start, stop, count):
        angles = np.radians(np.linspace(start, stop, count))
        return x + rx * np.cos(angles) + 1j * (y + ry * np.sin(angles))

    jaw = arc(0, -12, 72, 104, 180, 0, 17)
    brows = [arc(x, -34, 24, 12, 200, 340, 5) for x in (-32, 32)]
    nose = [1j * np.linspace(-18, 16, 4), arc(0, 22, 14, 6, 170, 10, 5)]
    eyes = [arc(x, -16, 15, 7, 180, 480, 6) for x in (-32, 32)]
    lips = [arc(0, 54, 28, 12, 180, 510, 12), arc(0, 54, 20, 4, 180, 495, 8)]

    def placed(points):
        points = np.asarray(points) * np.exp(0.08j) + 112 + 112j
        return np.column_stack([points.real, points.imag])

    image = Image.new("RGB", (448, 448), (190, 200, 195))
    pen = ImageDraw.Draw(image)
    head = np.concatenate([jaw, arc(0, -12, 72, 84, 0, -180, 17)])
    shapes = [head, *brows, np.r_[nose[0][1], nose[1]], *eyes, *lips]
    skin, dark, pupil = (214, 168, 140), (70, 45, 35), (40, 60, 80)
    colours = [skin, dark, dark, (190, 142, 116), "white", "white", (170, 80, 80), dark]
    shapes += [arc(x, -16, 5, 5, 0, 360, 12) for x in (-32, 32)]
    for shape, colour in zip(shapes, [*colours, pupil, pupil], strict=True):
        pen.polygon((2 * placed(shape)).ravel().tolist(), colour)
    return np.asarray(image.reduce(2)), placed(np.concatenate([jaw, *brows, *nose, *eyes, *lips]))


def draw_regions(front, side):
    face, landmarks = bare_face()
    eyes = landmarks[36:48].reshape(2, 6, 2).mean(axis=1)
    corners = [(80, 135), (180, 142), (172, 200), (88, 212)]
    pairs = [
        (T.SimulatedHeadset(), {"image": face, "keypoints": [*eyes, *landmarks[[0, 16]]]}),
        (T.SimulatedHeadset(), {"image": face}),
        (T.EyeRegionCrop(), {"image": face, "landmarks": landmarks}),
        (T.LowerFaceCrop(), front),
        (T.Rectify(), side | {"corners": corners}),
    ]
    show_pairs("regions", pairs)


def draw_illumination(still):
    dim = {"image": still["image"] // 2}
    steps = (T.RGChromaticity(), T.MappedLBP())
    show_pairs("illumination", [(step, example) for step in steps for example in (still, dim)])


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        root = synthetic.write(folder, per_class=1)

        def example(task, view):
            samples = emohevrdb.load(task, root=root, view=view)
            return next(s for s in samples if s.emotion.name == "SURPRISE").to_example()

        front, side = example("static-multimodal", "central"), example("static-multimodal", "side")
        clip = T.Subsample(12)(example("dynamic-multimodal", "side"))
    draw_activations(side)
    draw_time(clip)
    draw_augmentation(side, clip)
    draw_regions(front, side)
    draw_illumination(front)


if __name__ == "__main__":
    main()
