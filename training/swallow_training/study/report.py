"""A study's tables and plots."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from swallow_core.spreadsheets import as_text
from swallow_training.data.clips import CLASSES
from swallow_training.evaluation.classification import LEVELS, describe_levels
from swallow_training.study.comparison import Result
from swallow_training.study.table_2 import side_by_side
from swallow_training.tables import table


def write_report(folder: Path, results: Sequence[Result], caption: str) -> str:
    """Write results.md, results.csv, predictions.csv, f1.png and confusion.png, and return the summary table."""
    headers = ["Model", "Parameters", "Test clips", *(f"F1, {n} classes" for n in LEVELS), "Adjusted F1, 2", "AUC, 2"]
    rows = [
        [
            r.name,
            f"{r.parameters / 1e6:.2f} M",
            r.clips,
            *(r.levels[n].mean("f1") for n in LEVELS),
            r.levels[2].mean("adjusted_f1"),
            r.levels[2].mean("auc"),
        ]
        for r in results
    ]
    summary = f"{caption}\n\n{table(headers, rows)}\n\n{side_by_side(results)}"
    details = "".join(f"\n\n## {result.name}\n\n{describe_levels(result.levels)}" for result in results)
    (folder / "results.md").write_text(f"# Comparison\n\n{summary}{details}\n", encoding="utf-8")
    with (folder / "results.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            [
                "model",
                "classes",
                "class",
                "clips",
                "precision",
                "recall",
                "f1",
                "adjusted_f1",
                "adjusted_low",
                "adjusted_high",
                "auc",
            ]
        )
        writer.writerows(
            [r.name, n, c.name, c.clips, c.precision, c.recall, c.f1, c.adjusted_f1, *c.adjusted_interval, c.auc]
            for r in results
            for n, level in r.levels.items()
            for c in level.classes
        )
    _write_predictions(folder / "predictions.csv", results)
    _plot_f1(results, caption).savefig(folder / "f1.png")
    _plot_confusion(results, caption).savefig(folder / "confusion.png")
    return summary


def _write_predictions(path: Path, results: Sequence[Result]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["model", "fold", "person", "video", "start_s", "end_s", "true", "predicted", *CLASSES])
        for result in results:
            for fold, person, video, label, shares in result.predictions:
                clip = as_text(person), as_text(video), label.start_s, label.end_s, label.name
                answer = CLASSES[int(np.argmax(shares))], *(round(share, 4) for share in shares)
                writer.writerow([result.name, fold, *clip, *answer])


def _plot_f1(results: Sequence[Result], caption: str) -> Figure:
    figure = Figure((11, 1.8 + 0.35 * len(results)), layout="constrained")
    figure.suptitle(caption, fontsize="medium", wrap=True)
    for axes, level in zip(figure.subplots(1, len(LEVELS), sharey=True), LEVELS, strict=True):
        bars = axes.barh([r.name for r in results][::-1], [r.levels[level].mean("f1") for r in results][::-1])
        axes.bar_label(bars, fmt="%.2f", padding=2)
        axes.set(xlim=(0, 1.15), xticks=np.linspace(0, 1, 6), xlabel=f"Mean F1, {level} classes")
    return figure


def _plot_confusion(results: Sequence[Result], caption: str) -> Figure:
    columns = min(len(results), 4)
    rows = -(-len(results) // columns)
    figure = Figure((max(3.8 * columns, 7), 3.8 * rows + 0.6), layout="constrained")
    figure.suptitle(f"{caption} Rows are true classes.", fontsize="medium", wrap=True)
    for index, result in enumerate(results, start=1):
        axes, counts = figure.add_subplot(rows, columns, index), np.array(result.levels[8].confusion)
        axes.imshow(counts, cmap="Blues")
        axes.set_title(result.name)
        axes.set_xticks(range(8), LEVELS[8], rotation=90)
        axes.set_yticks(range(8), LEVELS[8])
        for row, column in np.argwhere(counts):
            colour = "white" if 2 * counts[row, column] > counts.max() else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    return figure
