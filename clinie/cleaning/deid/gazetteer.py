"""The bundled lists of names, places and cue words."""

from collections import defaultdict
from dataclasses import dataclass, field

from clinie.cleaning.deid.name_model import NameNgramModel
from clinie.cleaning.word_lists import normalize_words, read_cues, read_table, read_words
from clinie.common.resources import read_lexicon_lines
from clinie.languages import PROFILES, Language


@dataclass(slots=True)
class TriggerNode:
    """A trie node: the kinds of the trigger phrase that ends here, and the child node for each next word."""

    kinds: list[str] = field(default_factory=list)
    children: dict[str, TriggerNode] = field(default_factory=dict)


def _pop_triggers(cues: dict[str, list[str]]) -> dict[str, TriggerNode]:
    root = TriggerNode()
    for role in [role for role in cues if role.startswith("leads_to_")]:
        for phrase in cues.pop(role):
            node = root
            for word in phrase.split("_"):
                node = node.children.setdefault(word, TriggerNode())
            node.kinds.append(role.removeprefix("leads_to_"))
    return root.children


class Gazetteer:
    def __init__(self, language: Language) -> None:
        self.profile = PROFILES[language]
        self.names = dict(read_table(language, "identifiers/names.tsv"))
        """Each name's flags, as documented in the header of `names.tsv`."""
        self.name_model = NameNgramModel(language)
        self.eponym_bigrams = {pair for pair, _ in read_table(language, "identifiers/terms.tsv")}
        """Bigrams such as `hamilton_depression`, in which a name is part of a medical term."""
        self.eponym_words = {word for pair in self.eponym_bigrams for word in pair.split("_")}
        self.non_identifiers = read_words(language, "identifiers/harmless.txt")

        self.places = dict.fromkeys(read_lexicon_lines(language, "identifiers/places.txt"), "PLACE")
        """The identifier kind of each normalized phrase."""
        for name in read_lexicon_lines(language, "identifiers/organisations.txt"):
            self.places[" ".join(normalize_words(name))] = "INSTITUTION"
        self.max_place_lengths: dict[str, int] = {}
        """For each first word, the maximum word count of a place name that starts with it."""
        for place in self.places:
            first, *others = place.split()
            self.max_place_lengths[first] = max(self.max_place_lengths.get(first, 0), len(others) + 1)

        cues = read_cues(language)
        self.suffixes = {
            role: tuple(cues.pop(f"{role}_ending")) for role in ("street", "institution", "place", "credential")
        }
        self.dotted = set(cues.pop("dotted"))
        self.non_streets = set(cues.pop("no_street"))
        self.measurement_cues = {kind: set(cues.pop(kind)) for kind in ("acuity", "score", "to_reading", "span")}
        """Cues that a ratio is not a date. They have no role, since a role counts against a name such as Le."""
        self.triggers = _pop_triggers(cues)
        self.action_words = set(cues.pop("deed", ()))
        self.naming_phrases = set(cues["naming"])
        """Words, and bigrams such as `goes_by`, that precede a name. The last word of each has the role."""
        cues["naming"] = [phrase.rpartition("_")[2] for phrase in self.naming_phrases]
        roles = defaultdict(set)
        for role, words in cues.items():
            for word in words:
                roles[word].add(role)
        self.roles = {word: frozenset(word_roles) for word, word_roles in roles.items()}
