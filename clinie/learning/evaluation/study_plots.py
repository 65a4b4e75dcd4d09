"""Plots of a study's corpus and evaluation results, as in the published method."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from clinie.labels.label import Label
from clinie.learning.corpus import Corpus
from clinie.learning.evaluation.experiment import EvaluationExperiment
from clinie.learning.evaluation.metrics import FloatArray
from clinie.learning.evaluation.plots import PlotCollection

_MAX_TEXTS = 1500
_MAX_SENTENCES_PER_RECORD = 300
_MIN_CONTOUR_POINTS = 8


def build_study_plots(experiment: EvaluationExperiment, labels: Sequence[Label]) -> PlotCollection:
    plots, test_mask = PlotCollection(), experiment.test_mask
    plots.add_pr_curves(
        experiment.targets[test_mask], {system.name: system.probabilities[test_mask] for system in experiment.systems}
    )
    plots.add_calibration_plot(
        experiment.targets[test_mask],
        {
            graded_system.name: graded_system.probabilities[test_mask]
            for graded_system in experiment.systems
            if graded_system.has_probabilities
        },
    )
    caption = "Means over each category's labels. Accuracy is high for any system that mostly says no."
    with plots.add_plot("Accuracy against PPV", caption, "PPV", "accuracy") as axes:
        for system in experiment.systems:
            means = {
                name: experiment.compute_macro_averages(system, rows)
                for name, rows in experiment.group_rows_by_category().items()
            }
            points = {
                name: (ppv, accuracy)
                for name, (ppv, accuracy) in means.items()
                if ppv is not None and accuracy is not None
            }
            axes.scatter(*np.array(list(points.values())).reshape(-1, 2).T, label=system.name)
            for name, point in points.items():
                axes.annotate(name, point, xytext=(4, 3), textcoords="offset points", fontsize=7)
        axes.margins(0.2)
    index = experiment.corpus.index
    with plots.add_plot("Labels against record length", "A point is a record.", "words", "positive labels") as axes:
        axes.scatter(
            [index.by_study_code[study_code].word_count + 1 for study_code in experiment.study_codes],
            experiment.targets.sum(axis=0),
            10,
            alpha=0.5,
        )
        axes.set_xscale("log")
    with plots.add_plot("Token frequency", "Word forms count as one.", "rank", "sentences that have it") as axes:
        counts = index.get_stem_frequencies()
        axes.loglog(np.arange(1, len(counts) + 1), counts)
    with plots.add_plot("Label frequency", "Most studies have many rare labels.", "rank", "positive records") as axes:
        ranked_labels = sorted(labels, key=lambda label: -len(label.positives))
        ranks = np.arange(1, len(ranked_labels) + 1)
        positive_counts = np.array([len(label.positives) for label in ranked_labels])
        axes.plot(ranks, positive_counts, ".-", label="the study's own")
        for system in filter(lambda system: system.supplemented, experiment.systems):
            supplement_counts = [system.supplemented.get(label.key, 0) for label in ranked_labels]
            axes.plot(ranks, positive_counts + supplement_counts, ".", label=f"with the supplement ({system.name})")
    _add_density_plot(plots, experiment)
    return plots


def _add_density_plot(plots: PlotCollection, experiment: EvaluationExperiment) -> None:
    from scipy.stats import gaussian_kde

    caption = "Densities on the first two principal components of their tf-idf topics."
    with plots.add_plot("Records, sentences and label terms", caption, "first component", "second component") as axes:
        for colour_index, (name, points) in enumerate(
            _compute_principal_components(experiment.corpus, experiment).items()
        ):
            axes.scatter(
                points[:300, 0], points[:300, 1], 5, color=f"C{colour_index}", alpha=0.35, label=name, linewidths=0
            )
            if len(points) >= _MIN_CONTOUR_POINTS and np.linalg.matrix_rank(points - points.mean(axis=0), 1e-3) == 2:
                x_grid, y_grid = np.meshgrid(*np.linspace(points.min(axis=0) - 0.1, points.max(axis=0) + 0.1, 60).T)
                density = gaussian_kde(points.T)(np.stack([x_grid.ravel(), y_grid.ravel()])).reshape(x_grid.shape)
                axes.contour(x_grid, y_grid, density, 4, colors=f"C{colour_index}", linewidths=0.8)


def _compute_principal_components(corpus: Corpus, experiment: EvaluationExperiment) -> dict[str, FloatArray]:
    from sklearn.decomposition import PCA, TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import Normalizer

    records = [corpus.index.by_study_code[study_code].id for study_code in experiment.study_codes[:_MAX_TEXTS]]
    texts = [
        [
            indexed_sentence.text
            for indexed_sentence in islice(corpus.index.iter_sentences(record), _MAX_SENTENCES_PER_RECORD)
        ]
        for record in records
    ]
    sentences = [sentence for text_group in texts for sentence in text_group]
    groups = {
        "records": list(map(" ".join, texts)),
        "sentences": sentences[:: len(sentences) // _MAX_TEXTS + 1],
        "label terms": [label.key.name for label in experiment.labels[:_MAX_TEXTS]],
    }
    tfidf_matrix = TfidfVectorizer(analyzer=corpus.searcher.stems.stem_text).fit_transform(
        [text for text_group in groups.values() for text in text_group]
    )
    if min(tfidf_matrix.shape) < 4:
        return {}
    svd = TruncatedSVD(min(50, min(tfidf_matrix.shape) - 1), random_state=0)
    points = make_pipeline(svd, Normalizer(), PCA(2, random_state=0)).fit_transform(tfidf_matrix)
    return dict(
        zip(groups, np.split(points, np.cumsum([len(text_group) for text_group in groups.values()])[:-1]), strict=True)
    )
