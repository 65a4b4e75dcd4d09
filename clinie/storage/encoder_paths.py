"""Location of downloaded encoders. They contain no study data, so all of a user's projects share them."""

from pathlib import Path

from platformdirs import user_data_path

from clinie.languages import Language


def get_encoder_directory(language: Language, configured_path: str = "") -> Path:
    return (
        Path(configured_path) if configured_path else user_data_path("clinie", appauthor=False) / f"encoder-{language}"
    )
