"""Fine-tuning with a small pretrained encoder, which these tests download."""

import shutil

import numpy as np
import pytest
from studies import Study

from clinie.outcomes.summarization import summarize_sentences
from clinie.search.index import IndexedSentence

pytestmark = pytest.mark.requires("transformers")
MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def model_directory(fetch_model):
    return fetch_model("--transformer", MODEL_NAME)


TEXTS = [f"{mood} on day {day}." for day in range(16) for mood in ("She is furious", "She is calm")]
TARGETS, IS_VALIDATION = np.arange(32) % 2 == 0, np.arange(32) >= 24


@pytest.mark.parametrize("objective", ["bert", "siamese", "triplet"])
def test_fine_tuning_increases_class_separation(model_directory, tmp_path, objective):
    from clinie.outcomes.encoder import OutcomeEncoder
    from clinie.outcomes.fine_tuning import fine_tune_encoder

    def compute_separation():
        vectors = encoder.encode_texts(TEXTS[24:])
        return np.linalg.norm(vectors[0::2].mean(0) - vectors[1::2].mean(0)) / vectors[0::2].std(0).mean()

    encoder = OutcomeEncoder(str(model_directory))
    before = compute_separation()
    fine_tune_encoder(encoder, objective, TEXTS, TARGETS, IS_VALIDATION, 2, 64, 0, tmp_path)
    assert compute_separation() > 1.05 * before


def test_resumed_fine_tuning_matches_uninterrupted_run(model_directory, tmp_path):
    import torch

    from clinie.outcomes.encoder import OutcomeEncoder
    from clinie.outcomes.fine_tuning import fine_tune_encoder

    def tune_and_embed(epochs, checkpoint_directory):
        torch.manual_seed(0)
        fine_tune_encoder(
            encoder := OutcomeEncoder(str(model_directory)),
            "bert",
            TEXTS,
            TARGETS,
            IS_VALIDATION,
            epochs,
            16,
            0,
            checkpoint_directory,
        )
        return encoder.encode_texts(TEXTS[:2])

    tune_and_embed(1, tmp_path / "stopped")
    modified_time = (tmp_path / "stopped/epoch-0.safetensors").stat().st_mtime_ns
    assert tune_and_embed(2, tmp_path / "stopped") == pytest.approx(tune_and_embed(2, tmp_path / "whole"))
    assert (tmp_path / "stopped/epoch-0.safetensors").stat().st_mtime_ns == modified_time


def test_pretraining_reduces_masked_language_model_loss(model_directory, tmp_path):
    import torch
    from safetensors.torch import load_model

    from clinie.outcomes.encoder import DEVICE, OutcomeEncoder, load_pretrained
    from clinie.outcomes.fine_tuning import pretrain_encoder

    def compute_loss(backbone):
        """Return the loss of `backbone` under the head of `model`, on unseen texts with the third token masked."""
        model.base_model.load_state_dict(backbone.state_dict(), strict=False)
        inputs = encoder.tokenize_texts(TEXTS[24:])
        labels = torch.full_like(inputs["input_ids"], -100)
        labels[:, 2] = inputs["input_ids"][:, 2]
        inputs["input_ids"][:, 2] = encoder.tokenizer.mask_token_id
        with torch.no_grad():
            return model(**inputs, labels=labels).loss.item()

    encoder = OutcomeEncoder(str(model_directory))
    embeddings_before = encoder.encode_texts(TEXTS[:2])
    torch.manual_seed(0)  # The checkpoint has no language-model head, so it is initialized randomly.
    model = load_pretrained("AutoModelForMaskedLM", str(model_directory)).to(DEVICE)
    loss_before = compute_loss(encoder.backbone)
    torch.manual_seed(0)
    pretrain_encoder(encoder, str(model_directory), TEXTS[:24] * 2, 1, 0, tmp_path)
    # The encoder discards the trained head, so take the head from the checkpoint and the backbone from the encoder.
    load_model(model, tmp_path / "epoch-0.safetensors")
    loss_after = compute_loss(encoder.backbone)
    assert loss_after < loss_before - 1
    assert loss_after < compute_loss(OutcomeEncoder(str(model_directory)).backbone) - 1
    assert 1e-3 < np.abs(encoder.encode_texts(TEXTS[:2]) - embeddings_before).max() < 1


def test_cli_trains_and_predicts_with_transformer(dated_study_factory, model_directory, tmp_path):
    source_study = dated_study_factory(
        lambda _, days: "She is furious." if days and 0 < days < 30 else "She is calm.", 48
    )
    study = Study(shutil.copytree(source_study.root, tmp_path / "copy"))
    options = ["--horizon", "0", "--history", "month", "--epochs", "1", "--pairs", "32", "--candidates", "3"]
    assert (
        "models fetch"
        in study.run(
            "outcome", "train", source_study.outcomes_path, "--model", "bert", "--transformer", "absent/model", status=2
        ).stderr
    )
    study.run(
        "outcome",
        "train",
        source_study.outcomes_path,
        "--model",
        "siamese-lr",
        "--transformer",
        model_directory,
        *options,
    )
    (_, _, date, _) = source_study.outcomes[1]
    rows = {row["record_id"]: row for row in study.rows("outcome", "predict", "--as-of", date)}
    assert rows["P0"]["probability"] > np.median([row["probability"] for row in rows.values()])
    assert rows["P0"]["evidence"] == "She is furious."
    assert not any((study.root / "cache/checkpoints").iterdir())


def test_text_rank_keeps_central_sentences_in_order():
    texts = ["The cat is ill.", "Buy #stamps!", "The cat is very ill today.", "[NAME-1] says the cat is ill."]
    sentences = [IndexedSentence(index, 0, 0, "", "", text) for index, text in enumerate(texts)]
    assert summarize_sentences(sentences, 15, lambda text: len(text.split())) == {
        0: "The cat is ill.",
        2: "The cat is very ill today.",
        3: "says the cat is ill.",
    }
