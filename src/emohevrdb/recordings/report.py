"""What a build wrote, and what it left out and why."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from emohevrdb.spec.facts import EMOTION_NAMES, Split
from emohevrdb.storage.base import StoragePath
from emohevrdb.storage.text import printable

REPORT_FILE = "report.csv"
VOTES_FILE = "votes.csv"


class Findings:
    """Gathers paths below the recordings' folder while a build runs."""

    def __init__(self, raw: StoragePath) -> None:
        self.raw = raw
        self.left_out: dict[str, list[str]] = defaultdict(list)
        self.incomplete: dict[str, list[str]] = defaultdict(list)
        self.frames_without_face: list[str] = []

    def leave_out(self, path: StoragePath, reason: str) -> None:
        self.left_out[reason].append(self._relative(path))

    def note_incomplete(self, path: StoragePath, flaws: list[str]) -> None:
        for flaw in flaws:
            self.incomplete[flaw].append(self._relative(path))

    def note_no_face(self, path: StoragePath) -> None:
        self.frames_without_face.append(self._relative(path))

    def as_csv(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(["path", "outcome", "reason"])
        for outcome, reasons in _by_outcome(self).items():
            for reason, paths in reasons.items():
                # After "./", no folder's name can be a spreadsheet's formula.
                writer.writerows([f"./{printable(path)}", outcome, reason] for path in paths)
        return text.getvalue().encode()

    def _relative(self, path: StoragePath) -> str:
        return path.path.removeprefix(self.raw.prefix)


@dataclass(frozen=True, repr=False)
class BuildReport:
    """What `build` has done. It prints as a summary, and `report.csv` in `root` has every path.

    Paths are relative to the folder of the recordings.

    Attributes:
        root: The new dataset's folder, to pass as `root`.
        name: What captions call it.
        kept: How many reenactments were fit to be built, before any was dropped for balance or for
            want of activations.
        class_counts: By split, how many of each class were built.
        left_out: By reason, the folders and labelled frames of which nothing was built.
        incomplete: By reason, the labelled frames of those built with a flaw, such as no side view.
        frames_without_face: Each frame in which the detector found no face.
        votes_to_fill_in: The table for annotators, if no votes were given.
    """

    root: Path
    name: str
    kept: int
    class_counts: dict[Split, tuple[int, ...]]
    left_out: dict[str, list[str]]
    incomplete: dict[str, list[str]]
    frames_without_face: list[str]
    votes_to_fill_in: Path | None

    @property
    def reenactments(self) -> dict[Split, int]:
        """By split, how many were built."""
        return {split: sum(counts) for split, counts in self.class_counts.items()}

    def __repr__(self) -> str:
        return f"<BuildReport: {sum(self.reenactments.values()):,} reenactments in {self.root}>"

    def __str__(self) -> str:
        sizes = ", ".join(f"{split} {count:,}" for split, count in self.reenactments.items())
        lines = [
            f"Built {self.name} in {self.root}",
            f"Reenactments: {sizes} ({self.kept:,} kept)",
        ]
        for split, counts in self.class_counts.items():
            absent = [name for name, count in zip(EMOTION_NAMES, counts, strict=True) if not count]
            if absent and any(counts):
                lines.append(f"The {split} split has no {', '.join(absent)}.")
        groups = _by_outcome(self)
        for title, reasons in groups.items():
            lines += [f"{title.capitalize()}:"] if reasons else []
            lines += [
                f"{len(paths):>8,}  {why}, such as {paths[0]}" for why, paths in reasons.items()
            ]
        if any(groups.values()):
            lines.append(f"{self.root / REPORT_FILE} lists them all.")
        if self.votes_to_fill_in:
            lines.append(
                "Nobody has checked the labels: they are what the game asked for. Have annotators "
                f"fill in {self.votes_to_fill_in}, and build again with it as the votes."
            )
        return "\n".join(map(printable, lines))


def _by_outcome(found: Findings | BuildReport) -> dict[str, dict[str, list[str]]]:
    frames = found.frames_without_face
    return {
        "left out": found.left_out,
        "incomplete": found.incomplete,
        "cropped in the middle": {"no face was detected": frames} if frames else {},
    }
