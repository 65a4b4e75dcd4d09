"""Training options shared by `train` and `evaluate`."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clinie.cli.options import resolve_encoder_option
from clinie.common.errors import InputError

if TYPE_CHECKING:
    from clinie.learning.methods import Plan

RecallOption = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Set thresholds to find this share of positives, as 0.95.")
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, help="The same seed and input give the same result.")]
MODEL_NAMES = "default, mnb, lr, rf, gmp, smp, svm, svc, cnn, lstm, bilstm or ensemble"


class FeatureChoice(StrEnum):
    tfidf = "tfidf"
    word2vec = "word2vec"
    pos = "pos"


PresetOption = Annotated[
    Literal["published"] | None, typer.Option(help="svc on word2vec, a random supplement, and undersampling.")
]
FeaturesOption = Annotated[list[FeatureChoice] | None, typer.Option(help="May be repeated. Default: the model's own.")]
NgramsOption = Annotated[int | None, typer.Option(min=1, max=3, help="The longest tf-idf term, in words.")]
TermsOption = Annotated[int | None, typer.Option(min=1, max=10_000, help="How many tf-idf terms. Default: 1000.")]
WindowOption = Annotated[int | None, typer.Option(min=1, max=50, help="word2vec's window. Default: 5.")]
VectorsFromOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SOURCE", help="Train word2vec on: project, supplement, or a text file or directory; may be repeated."
    ),
]
PretrainedOption = Annotated[Path | None, typer.Option(metavar="FILE", help="word2vec or GloVe vectors to merge in.")]
SupplementOption = Annotated[
    Literal["none", "random", "nearest", "templates"] | None,
    typer.Option(help="Balance each label with outside positives."),
]
ResampleOption = Annotated[
    Literal["none", "smote", "adasyn", "centroids", "under"] | None,
    typer.Option(help="Balance each label by resampling."),
]
LevelOption = Annotated[Literal["record", "sentence"] | None, typer.Option(help="What is classified. Default: record.")]
AggregateOption = Annotated[
    Literal["sum", "max", "noisy-or"] | None, typer.Option(help="How sentences decide their record. Default: sum.")
]
SumAboveOption = Annotated[
    int | None, typer.Option(min=0, metavar="T", help="A positive record has more positive sentences. Default: 0.")
]
GridOption = Annotated[bool | None, typer.Option("--grid", help="Tune by 5-fold grid search, which is slow.")]
MembersOption = Annotated[
    list[str] | None, typer.Option("--member", metavar="NAME", help="A model of the ensemble; may be repeated.")
]


def extract_published_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the provided `arguments` that belong to the published method, as JSON-serializable values."""
    from clinie.learning.published.options import PublishedOptions

    provided = {
        name: arguments[name]
        for name in PublishedOptions.__struct_fields__
        if arguments.get(name) not in (None, [], ())
    }
    if "features" in provided:
        provided["features"] = [kind.value for kind in FeatureChoice if kind in provided["features"]]
    if "pretrained" in provided:
        provided["pretrained"] = str(provided["pretrained"].resolve())
    if "vectors_from" in provided:
        sources = provided["vectors_from"]
        provided["vectors_from"] = [
            source if source in ("project", "supplement") else str(Path(source).resolve()) for source in sources
        ]
    return provided


def build_plans(models: Sequence[str], arguments: Mapping[str, Any]) -> dict[str, Plan]:
    """Build a plan for each of `models` from the `arguments` of `train` or `evaluate` that apply to it."""
    from clinie.learning.methods import DEFAULT_MODEL, ENSEMBLE_MODEL, PUBLISHED_MODELS, Plan, load_method
    from clinie.learning.published.options import PRESET_MODEL, PRESET_OPTIONS

    recall, preset, provided = arguments["recall"], arguments["preset"], extract_published_options(arguments)
    models = models or [PRESET_MODEL if preset else DEFAULT_MODEL]
    for name in models:
        load_method(name)
    encoder = resolve_encoder_option(arguments["meaning"], arguments["encoder"])
    if encoder is not None and DEFAULT_MODEL not in models:
        raise InputError("Only the default model matches by meaning. Leave out --meaning and --encoder, or --model.")
    published = [name for name in models if name in (*PUBLISHED_MODELS, ENSEMBLE_MODEL)]
    if preset or provided:
        _reject_unused_options(published, provided)
    options = dict.fromkeys(published, (PRESET_OPTIONS if preset else {}) | provided)
    options[DEFAULT_MODEL] = {} if encoder is None else {"encoder": encoder}
    return {name: Plan(name, arguments["seed"], recall, options.get(name, {})) for name in models}


def _reject_unused_options(models: Sequence[str], provided: Mapping[str, Any]) -> None:
    """Raise `InputError` if an option in `provided` has no effect on `models`."""
    from clinie.learning.methods import ENSEMBLE_MODEL, PUBLISHED_MODELS
    from clinie.learning.published.estimators import get_feature_spec
    from clinie.learning.published.options import parse_options

    if not models:
        raise InputError(
            f"{_format_flag(next(iter(provided), 'preset'))} is for the published models. Choose one with --model."
        )
    options = parse_options(provided)
    if unknown := [name for name in options.members if name not in PUBLISHED_MODELS]:
        raise InputError(f'An ensemble has no member "{unknown[0]}". Choose from {", ".join(PUBLISHED_MODELS)}.')
    names = [name for model in models for name in (options.members if model == ENSEMBLE_MODEL else [model])]
    feature_kinds = {kind for name in names for kind in get_feature_spec(name, options, 1).feature_types}
    requirements = [
        (["members"], ENSEMBLE_MODEL in models, "--model ensemble"),
        (
            ["features"],
            feature_kinds >= set(options.features),
            "a model other than cnn, lstm and bilstm, which read word2vec",
        ),
        (["ngrams", "terms"], "tfidf" in feature_kinds, "--features tfidf"),
        (["window", "vectors_from", "pretrained"], "word2vec" in feature_kinds, "--features word2vec"),
        (["aggregate", "sum_above"], options.level == "sentence", "--level sentence"),
        (["sum_above"], options.aggregate == "sum", "--aggregate sum"),
    ]
    for settings, is_met, requirement in requirements:
        if not is_met and (unused := [setting for setting in settings if setting in provided]):
            raise InputError(f"{_format_flag(unused[0])} needs {requirement}.")


def _format_flag(setting: str) -> str:
    return "--member" if setting == "members" else f"--{setting.replace('_', '-')}"
