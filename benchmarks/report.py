"""The results as Markdown tables and as a chart."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.comparisons import BEST_PEER, COMPARISONS, SUMMARY

CHARTED = ("clips-112", "stills-96")


def tables(results: dict[str, dict], scale: list[tuple[str, str]]) -> str:
    """The manual's summary, then every reader's rate, then the figures on size."""
    summary = ["| Work | emohevrdb | Frames/s | Compared with | Ratio |", "|---|---|--:|---|--:|"]
    for name, reader, peer in SUMMARY:
        if peer == BEST_PEER and name in results:
            peer = max(COMPARISONS[name].peers, key=lambda other: results[name][other]["rate"])
        if peer in results.get(name, ()):
            rate, other = results[name][reader]["rate"], results[name][peer]["rate"]
            summary.append(_row(_title(name), reader, f"{rate:,.0f}", peer, f"{rate / other:.2f}"))
    rates = [
        "| Work | Reader | Setting | Frames/s | Range | Seconds |",
        "|---|---|---|--:|--:|--:|",
    ]
    for name, found in results.items():
        for reader, result in found.items():
            spread = f"{min(result['rates']):,.0f} to {max(result['rates']):,.0f}"
            rate, seconds = f"{result['rate']:,.0f}", f"{result['count'] / result['rate']:.3g}"
            rates.append(_row(_title(name), reader, result["setting"], rate, spread, seconds))
    sizes = ["| Work | Result |", "|---|---|", *(_row(*cells) for cells in scale)]
    return "\n\n".join("\n".join(table) for table in (summary, rates, sizes) if len(table) > 2)


def _title(name: str) -> str:
    title, split = COMPARISONS[name].title, COMPARISONS[name].split
    return title if split == "train" else f"{title} ({split} split)"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def chart(results: dict[str, dict], path: Path) -> None:
    names = [name for name in CHARTED if name in results]
    heights = [len(results[name]) + 1 for name in names]
    figure = Figure(figsize=(8, 0.3 * sum(heights) + 0.8), layout="constrained")
    panels = figure.subplots(len(names), squeeze=False, height_ratios=heights)[:, 0]
    for axes, name in zip(panels, names, strict=True):
        ranked = sorted(results[name], key=lambda reader: results[name][reader]["rate"])
        bars = axes.barh(
            [reader.replace("`", "") for reader in ranked],
            [results[name][reader]["rate"] for reader in ranked],
            color=[
                "#1f6fb2" if reader in COMPARISONS[name].library else "#b5b5b5" for reader in ranked
            ],
        )
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set_title(f"{COMPARISONS[name].title}: frames per second", loc="left")
        axes.set_xticks([])
        axes.margins(x=0.12)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("Synthetic data. emohevrdb in blue.", fontsize="medium")
    figure.savefig(path, dpi=100)
