from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import LanguageChoice
from clinie.cli.output import print_message


@register_command("bundle", "clinie bundle /media/usb/clinie --extra encoder")
def create_bundle(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new directory.")] = Path("clinie-bundle"),
    extra: Annotated[list[str] | None, typer.Option(metavar="NAME", help="An optional part; may be repeated.")] = None,
    language: Annotated[
        list[LanguageChoice] | None, typer.Option(case_sensitive=False, help="Whose encoder to add. Default: en.")
    ] = None,
    transformer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A Hugging Face model to add, for `clinie outcome`.")
    ] = None,
) -> None:
    """Pack clinie for a machine with no network. This uses the network.

    Run it on the same kind of system, and the same version of Python, as that machine has.
    """
    from importlib.util import find_spec

    from clinie.common.extras import GENSIM_INSTALL_HINT
    from clinie.deployment.bundle import build_bundle, find_tagger, uses_word2vec

    print_message("Gathering the packages. This takes a few minutes.")
    build_bundle(directory, extra or (), [choice.code for choice in language or [LanguageChoice.en]], transformer or ())
    if "published" in (extra or ()) and not find_tagger():
        print_message(
            "NLTK's tagger data is not on this machine, so it was left out. Only part-of-speech features need it."
        )
    if uses_word2vec(extra or ()) and not find_spec("gensim"):
        print_message(
            f"word2vec was left out, because gensim is not installed. {GENSIM_INSTALL_HINT} Then bundle from there."
        )
    print_message(f"Made {directory}. Copy it to the workstation, and there run: python3.14 {directory / 'install.py'}")
