"""The results of `outcome evaluate`, as output rows and as an HTML report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clinie.outcomes.evaluation import HorizonEvaluation
from clinie.outcomes.metrics import OutcomeMetrics, compute_outcome_metrics

RESEARCH_USE_WARNING = (
    "This is for research, not for decisions about patients. A prediction is a reason to offer care, never grounds "
    "for coercion."
)
MIN_GROUP_SIZE = 10
"""The name and metrics of a smaller group could identify a patient, so smaller groups are pooled."""
_INTERVAL_COLUMNS = [
    f"{name}_{end}" for name in ("pr_auc", "f1", "auk", "precision", "recall") for end in ("low", "high")
]
OUTCOME_COLUMNS = [
    *("horizon", "history", "model", "prevalence", "pr_auc", "f1", "auk", "precision", "recall"),
    *("tp", "fp", "fn", "tn", *_INTERVAL_COLUMNS, "group", "history_days"),
]


class OutcomeResult(NamedTuple):
    evaluation: HorizonEvaluation
    group: str
    metrics: OutcomeMetrics

    def to_row(self) -> dict[str, object]:
        evaluation, (prevalence, classification, auk) = self.evaluation, self.metrics
        row = {name.replace("ppv", "precision"): value for name, value in classification.to_row().items()}
        row |= zip(
            ("auk", "auk_low", "auk_high"),
            (None if auk_value is None else round(auk_value, 4) for auk_value in auk),
            strict=True,
        )
        days = " ".join(str(days or "all") for days, _ in Counter(evaluation.history_days).most_common())
        metadata = {
            "horizon": evaluation.horizon,
            "history": evaluation.history,
            "model": evaluation.model,
            "group": self.group,
        }
        return row | metadata | {"prevalence": round(prevalence, 4), "history_days": days}


def compute_group_results(
    evaluation: HorizonEvaluation, groups: Mapping[str, Sequence[str]]
) -> Iterator[OutcomeResult]:
    """Yield the overall result, then one per value of each column in `groups`, whose values are in cohort order."""
    yield OutcomeResult(
        evaluation, "", compute_outcome_metrics(evaluation.targets, evaluation.predictions, evaluation.probabilities)
    )
    for column, values in groups.items():
        display_names = {value.casefold(): value or "(empty)" for value in reversed(values)}
        member_groups = [display_names[values[member].casefold()] for member in evaluation.members]
        group_sizes = Counter(member_groups)
        names = np.array(
            [value if group_sizes[value] >= MIN_GROUP_SIZE else "(small groups)" for value in member_groups]
        )
        for name in sorted(set(names.tolist())):
            group_arrays = (
                array[names == name] for array in (evaluation.targets, evaluation.predictions, evaluation.probabilities)
            )
            yield OutcomeResult(evaluation, f"{column}={name}", compute_outcome_metrics(*group_arrays))


def write_outcome_report(path: Path, results: Sequence[OutcomeResult], notes: Sequence[str]) -> None:
    from clinie.learning.evaluation.plots import PlotCollection
    from clinie.learning.evaluation.report import ReportTable, write_report

    plots, overall = PlotCollection(), [result for result in results if not result.group]
    series: dict[str, list[OutcomeResult]] = {}
    for result in overall:
        series.setdefault(f"{result.evaluation.model}, {result.evaluation.history}", []).append(result)
    horizons = sorted({result.evaluation.horizon for result in overall})
    for title, caption in ("PR-AUC", "Bands are 95% intervals. The dotted line is the prevalence."), ("F1", ""):
        with plots.add_plot(f"{title} over horizons", caption, "days before the outcome", title) as axes:
            for name, series_results in series.items():
                x_positions = [horizons.index(result.evaluation.horizon) for result in series_results]
                estimates = [
                    result.metrics.classification.f1 if title == "F1" else result.metrics.classification.pr_auc
                    for result in series_results
                ]
                value, low, high = np.array(estimates, float).T
                axes.plot(x_positions, value, "o-", label=name, markersize=4)
                axes.fill_between(x_positions, low, high, alpha=0.15)
            if title != "F1":
                axes.plot(x_positions, [result.metrics.prevalence for result in series_results], ":", color="grey")
            axes.set_xticks(range(len(horizons)), list(map(str, horizons)))
            axes.set_ylim(bottom=0)
    for horizon in dict.fromkeys([horizons[0], horizons[len(horizons) // 2]]):
        evaluations = {
            name: result.evaluation
            for name, series_results in series.items()
            for result in series_results
            if result.evaluation.horizon == horizon
        }
        targets = next(iter(evaluations.values())).targets
        probabilities_by_series = {name: evaluation.probabilities for name, evaluation in evaluations.items()}
        plots.add_pr_curves(targets, probabilities_by_series, f", {horizon} days before")
        plots.add_calibration_plot(targets, probabilities_by_series, f", {horizon} days before")
    header = ["Horizon", "History", "Model", "Prevalence", "PR-AUC", "F1", "AUK", "Precision", "Recall"]
    header += "TP", "FP", "FN", "TN"
    note = "The small figures are 95% intervals. At chance, PR-AUC is the prevalence and AUK is 0."
    tables = [ReportTable("By horizon", note, header, map(_format_cells, overall))]
    if grouped := [[result.group, *_format_cells(result)] for result in results if result.group]:
        tables.append(
            ReportTable(
                "By group", f"Groups of under {MIN_GROUP_SIZE} patients are pooled.", ["Group", *header], grouped
            )
        )
    write_report(path, "Outcome prediction", [RESEARCH_USE_WARNING, *notes], tables, plots)


def _format_cells(result: OutcomeResult) -> list[object]:
    evaluation, (prevalence, classification, auk) = result.evaluation, result.metrics
    metadata = [evaluation.horizon, evaluation.history, evaluation.model, f"{prevalence:.3f}"]
    return [
        *metadata,
        classification.pr_auc,
        classification.f1,
        auk,
        classification.ppv,
        classification.recall,
        *classification[:4],
    ]
