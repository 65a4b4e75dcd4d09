"""Plots rendered as data URIs, for embedding in an HTML report."""

import base64
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import binned_statistic
from sklearn.metrics import precision_recall_curve

from clinie.learning.evaluation.metrics import BoolArray, FloatArray

_CALIBRATION_BIN_EDGES = np.arange(11) / 10
_STYLE: dict[Any, object] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # Do not parse a $ in a label as math text.
    "axes.formatter.use_mathtext": False,
}


class ReportPlot(NamedTuple):
    title: str
    caption: str
    data_uri: str


class PlotCollection(list[ReportPlot]):
    @contextmanager
    def add_plot(self, title: str, caption: str, x_label: str, y_label: str) -> Iterator[Axes]:
        with rc_context(_STYLE):
            figure = Figure(figsize=(4.6, 3.3), layout="constrained")
            axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
            yield axes
            for axis, scale in (axes.xaxis, axes.get_xscale()), (axes.yaxis, axes.get_yscale()):
                if scale != "linear":
                    axis.set_major_formatter("{x:,.0f}")
                    axis.set_minor_formatter("")
            if axes.get_legend_handles_labels()[0]:
                axes.legend()
            figure.savefig(image := io.BytesIO(), format="png", dpi=150, metadata={"Software": None})
        self.append(ReportPlot(title, caption, f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"))

    def add_pr_curves(
        self, targets: BoolArray, probabilities_by_system: Mapping[str, FloatArray], title_suffix: str = ""
    ) -> None:
        if not targets.any():
            return
        caption = "A system that gives only yes or no is a point. The dotted line is chance."
        with self.add_plot(f"Precision and recall{title_suffix}", caption, "recall", "precision (PPV)") as axes:
            for name, probabilities in probabilities_by_system.items():
                # Order by ascending recall, without the final point (precision 1, recall 0), which has no threshold.
                precision, recall = (values[-2::-1] for values in precision_recall_curve(targets, probabilities)[:2])
                if len(recall) > 2:
                    axes.step(np.r_[0, recall], np.r_[precision[0], precision], label=name)
                else:
                    axes.plot(recall[:1], precision[:1], "o", label=name)
            axes.axhline(float(targets.mean()), color="grey", linestyle=":")
            axes.set(xlim=(0, 1.02), ylim=(0, 1.02))

    def add_calibration_plot(
        self, targets: BoolArray, probabilities_by_system: Mapping[str, FloatArray], title_suffix: str = ""
    ) -> None:
        caption = "On the diagonal, a probability means what it says. Larger points hold more answers."
        with self.add_plot(
            f"Calibration{title_suffix}", caption, "probability given", "share that is positive"
        ) as axes:
            axes.plot([0, 1], [0, 1], ":", color="grey")
            for name, probabilities in probabilities_by_system.items():
                # scikit-learn's calibration_curve does not return the bin counts.
                bin_means, _, bin_numbers = binned_statistic(
                    probabilities.clip(0, 1), [probabilities, targets], bins=_CALIBRATION_BIN_EDGES
                )
                nonempty_bins, counts = np.unique(bin_numbers, return_counts=True)
                means, positive_rates = bin_means[:, nonempty_bins - 1]
                (line,) = axes.plot(means, positive_rates, label=name)
                axes.scatter(means, positive_rates, 6 + 5 * np.log(counts), color=line.get_color())
