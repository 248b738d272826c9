"""The public corpora whose credit and terms a card can state, each known by its splits' first records."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Corpus:
    name: str
    language: str | None = None
    terms: str | None = None
    fingerprints: tuple[str, ...] = ()


_MUTUAL = "By Cui et al. (ACL 2020) and their annotators. github.com/Nealcly/MuTual states no licence."
_SGD = (
    "Dialogues and acts by Rastogi et al. (2020); ratings by the raters of Sun et al. (SIGIR 2021). "
    "github.com/sunnweiwei/user-satisfaction-simulation states no licence."
)
_DBDC3 = (
    "Labelled by the annotators of the Dialogue Breakdown Detection Challenge 3; the score B is derived from their "
    "labels. github.com/dbd-challenge/dbdc3 is under the MIT licence."
)
_CROSSWOZ = "By Zhu et al. (2020). github.com/thu-coai/CrossWOZ is under the Apache-2.0 licence."
_JDDC = "Ratings by the raters of Sun et al. (SIGIR 2021). See github.com/smartyfh/ASAP for the data and its terms."
_SAMPLE = "Written for dialogue-hf and model-labelled. It shows the format, and is too small to train a useful model."

CORPORA = [
    Corpus("MuTual", "en", _MUTUAL, ("90249bcbcb590049", "bd39e11d76515789")),
    Corpus("MuTual-plus", "en", _MUTUAL, ("48aa855442d04c81", "384ccde51ac3df49")),
    Corpus("SGD, as rated for USS", "en", _SGD, ("1d90bb4ca63b5d8d", "058641b7b8e93934")),
    Corpus("DBDC3", "en", _DBDC3, ("d8d19ea9bdf5630f", "832717f82491997a")),
    Corpus("CrossWOZ", "zh", _CROSSWOZ, ("00333faa0e72b922", "068310f790a5f7c6")),
    Corpus("JDDC, as rated for USS", "zh", _JDDC, ("b248bb5ad9a113dd", "f706bdf0c9d9206d")),
    Corpus("the dialogue-hf sample of replies", "en", _SAMPLE, ("69c143968c48aa42", "e612461a88ca49ae")),
    Corpus("the dialogue-hf English helpdesk sample", "en", _SAMPLE, ("2a232a52090b2760", "d0e80a7ee1283e1b")),
    Corpus("the dialogue-hf Chinese helpdesk sample", "zh", _SAMPLE, ("09929b22e3eab5e7", "4a4409b4aaee1140")),
]


def recognise(first_record_texts: Iterable[str]) -> Corpus | None:
    """Return the corpus whose train or dev split opens with a record of these texts."""
    digest = hashlib.sha256("".join("".join(first_record_texts).split()).encode()).hexdigest()[:16]
    return next((corpus for corpus in CORPORA if digest in corpus.fingerprints), None)


def joined(corpora: Iterable[Corpus]) -> Corpus:
    """Describe a mix of corpora, with the terms of each."""
    parts = list(dict.fromkeys(corpora))
    if len(parts) == 1:
        return parts[0]
    languages = {part.language for part in parts}
    terms = dict.fromkeys(part.terms or f"Those of {part.name} are not stated." for part in parts)
    language = languages.pop() if len(languages) == 1 else None
    return Corpus(" and ".join(part.name for part in parts), language, " ".join(terms))
