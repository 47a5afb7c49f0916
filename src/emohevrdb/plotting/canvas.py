"""What all pictures share: the figure, its title, its colours and its window."""

from types import ModuleType
from typing import TYPE_CHECKING

from emohevrdb.core.dataset import Dataset
from emohevrdb.core.sample import Sample
from emohevrdb.spec.errors import needs_extra
from emohevrdb.spec.facts import EMOTION_NAMES, VIEW_NAMES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE = "#0072b2", "#e66100"


def source_name(item: Sample | Dataset) -> str:
    is_stand_in = item.is_synthetic and not item.provenance.name
    return "Synthetic data" if is_stand_in else item.provenance.title


def view_names(sample: Sample) -> tuple[str, ...]:
    """The cameras of a sample's pixel fields, in their order."""
    if sample.split is None:
        return ("",)
    return VIEW_NAMES if sample.view is None else (VIEW_NAMES[sample.view],)


def new_figure(item: Sample | Dataset, subject: str, width: float, height: float) -> "Figure":
    """A figure whose title says where the data is from."""
    if isinstance(item, Sample):
        which = f"{EMOTION_NAMES[item.emotion]}, {item.id}"
    else:
        which = "+".join(item.splits)
    separator = ": " if width > 7 else "\n"
    subject += ", calibrated" if item.is_calibrated else ""
    title = separator.join(filter(None, [f"{source_name(item)}, {subject}", which]))
    return titled_figure(title, width, height)


def titled_figure(title: str, width: float, height: float) -> "Figure":
    figure: Figure = _pyplot().figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, fontsize="medium", parse_math=False)
    return figure


def has_screen() -> bool:
    """Whether `show_windows` can open one."""
    figure = _pyplot().figure()
    _pyplot().close(figure)
    is_interactive = figure.canvas.required_interactive_framework is not None
    return is_interactive or _pyplot().get_backend() == "webagg"


def show_windows() -> None:
    _pyplot().show()


def _pyplot() -> ModuleType:
    with needs_extra("plot"):
        from matplotlib import pyplot
    return pyplot
