from typing import Annotated

import typer

from clinie.cli import training_options
from clinie.cli.app import register_command
from clinie.cli.options import (
    EncoderOption,
    JobsOption,
    LabelsOption,
    MeaningOption,
    ProjectOption,
    SchedulerOption,
    open_selected_project,
)
from clinie.cli.output import track_progress


@register_command(
    "train", "clinie train", "clinie train --label risperidone --recall 0.95", "clinie train --preset published"
)
def train_models(
    label: LabelsOption = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help=f"{training_options.MODEL_NAMES}.")] = None,
    recall: training_options.RecallOption = None,
    seed: training_options.SeedOption = 0,
    meaning: MeaningOption = False,
    encoder: EncoderOption = None,
    preset: training_options.PresetOption = None,
    features: training_options.FeaturesOption = None,
    ngrams: training_options.NgramsOption = None,
    terms: training_options.TermsOption = None,
    window: training_options.WindowOption = None,
    vectors_from: training_options.VectorsFromOption = None,
    pretrained: training_options.PretrainedOption = None,
    supplement: training_options.SupplementOption = None,
    resample: training_options.ResampleOption = None,
    level: training_options.LevelOption = None,
    aggregate: training_options.AggregateOption = None,
    sum_above: training_options.SumAboveOption = None,
    grid: training_options.GridOption = None,
    members: training_options.MembersOption = None,
    jobs: JobsOption = None,
    _scheduler: SchedulerOption = None,
    project: ProjectOption = None,
) -> None:
    """Learn from the imported labels.

    With --label, other labels' models are left alone, and a label with one positive or none is fine. The options
    from --preset to --member are for the published models.
    """
    from clinie.cli.stage_reports import print_training_report
    from clinie.learning.training import train_labels

    (plan,) = training_options.build_plans([model] if model else [], locals()).values()
    with open_selected_project(project) as study:
        print_training_report(train_labels(study, label or (), plan, jobs, track_progress))
