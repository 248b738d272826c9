"""Grouping tickets by the customer's problem: finding topics, saving them, and giving a ticket the nearest."""

import hashlib
import json
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from ..data.banks import read_bank
from ..data.disk_sort import DiskSort, batched
from ..data.options import LLMOptions
from ..data.records import check_exists, is_path
from ..data.redaction import redact
from ..data.tables import opening
from ..data.ticket import Ticket
from ..judges.check_files import family_of
from ..notices import logger
from ..output import write_json
from ..rankers.bank import text_vectors
from .loading import SENTENCE_ENCODERS, new_bank_pipeline
from .results import Topic
from .runner import Runner
from .topic_names import names_by_llm, names_by_words, problem_text

FORMAT_VERSION = 1
SAMPLE, TICKETS_AT_ONCE, TOKENS = 4000, 256, 64  # topics are found in a sample, as Ward's method is quadratic
FEWEST_FOUND, MOST_FOUND, MOST_TOPICS, TICKETS_PER_TOPIC = 10, 30, 500, 5
NEARLY_BEST = 0.95  # of the best silhouette. The most topics that reach it are taken, as they say more.
LEAST_COSINE = 0.2  # with its nearest topic, for a ticket to belong to it
# `True` finds topics, and a number so many. A path holds saved topics or a user's own, as a list does.
TopicSpec = bool | int | str | os.PathLike[str] | Sequence[str] | None
T = TypeVar("T")


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)


@dataclass
class Topics:
    encoder: str
    names: list[str]
    centres: np.ndarray  # (topics, width)
    origin: np.ndarray  # what all tickets share, which is taken from each one's vector
    described: Sequence[str] = ()  # a user's own lines, where the centres are theirs

    @property
    def stamp(self) -> str:
        """Runs with the same stamp have the same topics."""
        given = [self.encoder, self.names, self.described or self.centres.round(4).tolist()]
        return hashlib.sha256(json.dumps(given).encode()).hexdigest()[:12]

    def cosines(self, vectors: np.ndarray) -> np.ndarray:
        return (_unit(vectors - self.origin) @ self.centres.T) * vectors.any(axis=1, keepdims=True)

    def nearest(self, vectors: np.ndarray) -> list[Topic | None]:
        rows = self.cosines(vectors)
        best = [int(row.argmax()) if row.max(initial=0) >= LEAST_COSINE else None for row in rows]
        return [None if index is None else {"id": index, "name": self.names[index]} for index in best]

    def save(self, path: str | os.PathLike[str]) -> None:
        topics = [
            {"name": name, "centre": centre} for name, centre in zip(self.names, self.centres.tolist(), strict=True)
        ]
        fields = {"format_version": FORMAT_VERSION, "encoder": self.encoder, "topics": topics}
        write_json(Path(path), fields | {"origin": self.origin.tolist()}, indent=None)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        try:
            saved = json.loads(Path(path).read_text(encoding="utf-8-sig"))
            if saved["format_version"] <= FORMAT_VERSION:
                origin, names = np.array(saved["origin"], dtype=float), [str(each["name"]) for each in saved["topics"]]
                centres = np.array([each["centre"] for each in saved["topics"]], dtype=float).reshape(
                    len(names), len(origin)
                )
                return cls(str(saved["encoder"]), names, centres, origin)
        except (ValueError, LookupError, TypeError):
            raise ValueError(
                f"{path} holds no saved topics. Give what `save_topics=` wrote, or a text with one on each line."
            ) from None
        raise ValueError(f"{path} is from a later release of dialogue-hf. Upgrade it.")


def _groups(points: np.ndarray, count: int | None) -> list[np.ndarray]:
    """Return the members of each of Ward's clusters, the largest first. Without a count, the silhouette chooses it."""
    from scipy.cluster.hierarchy import fcluster  # these take a second to import
    from sklearn.cluster import ward_tree
    from sklearn.metrics import pairwise_distances, silhouette_score

    labels = np.zeros(len(points), dtype=int)
    fewest = max(2, min(FEWEST_FOUND, len(points) // 40))  # in varied logs, two vague halves would win
    counts = [count] if count else range(fewest, min(MOST_FOUND, len(points) // TICKETS_PER_TOPIC) + 1)
    if len(points) > 1 and counts:
        children, *_, heights = ward_tree(points, return_distance=True)
        tree = np.column_stack([children, heights, np.ones(len(heights))])
        cuts = [
            cut for each in counts if 1 < (cut := fcluster(tree, each, "maxclust")).max() <= len(points) - (not count)
        ]
        if len(cuts) > 1:
            distances = pairwise_distances(points.astype(np.float32), metric="cosine")
            scores = [silhouette_score(distances, cut, metric="precomputed") for cut in cuts]
            cuts = [
                cut
                for cut, score in zip(cuts, scores, strict=True)
                if score >= min(NEARLY_BEST * max(scores), max(scores))
            ]
        labels = cuts[-1] if cuts else labels
    return sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)


class TopicFinder:
    """Gives each ticket its topic. Its vectors are a sentence encoder's, whichever judge runs."""

    def __init__(self, spec: TopicSpec, runner: Runner, language: str | None, llm: LLMOptions, redacted: bool) -> None:
        self.llm, self.redacted, self.count = llm, redacted, spec if type(spec) is int else None
        if self.count is not None and not 1 <= self.count <= MOST_TOPICS:
            raise ValueError(f"`topics=` is {spec}. Use a number from 1 to {MOST_TOPICS}, or none.")
        given: Any = spec
        if is_path(spec):
            check_exists(given)
        self.topics = Topics.read(given) if is_path(spec) and opening(given) == b"{" else None
        own = None if self.topics or isinstance(spec, int) else list(dict.fromkeys(read_bank(spec, "utf-8-sig")))
        if own is not None and not 0 < len(own) <= MOST_TOPICS:
            raise ValueError(f"`topics=` lists {len(own):,} topics. Give 1 to {MOST_TOPICS}, one on each line.")
        self.encoder = self.topics.encoder if self.topics else SENTENCE_ENCODERS[family_of(language)]
        self.pipe = new_bank_pipeline(
            self.encoder, runner.device, runner.precision, num_turn_layers=0, max_length=TOKENS
        )
        if own:
            centres = self._vectors(own)
            self.topics = Topics(self.encoder, [line.partition(": ")[0] for line in own], centres, 0 * centres[0], own)

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Return unit vectors, and zeros for an empty text."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        return text_vectors(self.pipe, list(rows)).numpy()[[rows[text] for text in texts]] * [
            [bool(text)] for text in texts
        ]

    def _find(self, texts: list[str], vectors: np.ndarray) -> Topics:
        if not texts:
            return Topics(self.encoder, [], np.zeros((0, vectors.shape[1])), np.zeros(vectors.shape[1]))
        groups = _groups(points := _unit(vectors - vectors.mean(0)), self.count)
        origin = vectors.mean(0) * (len(groups) > 1)  # which one topic alone would lie on
        points = points if len(groups) > 1 else vectors
        centres = _unit(np.array([points[members].mean(0) for members in groups])).astype(float).round(6)
        cosines = points @ centres.T
        groups = [np.flatnonzero(cosines.argmax(1) == index) for index in range(len(centres))]
        texts = list(map(redact, texts)) if self.redacted else texts
        names = names_by_words(texts, groups)
        if self.llm.llm:
            typical = [[texts[at] for at in sorted(members, key=lambda at: -cosines[at].max())] for members in groups]
            names = [given or name for given, name in zip(names_by_llm(self.llm, typical), names, strict=True)]
        names = [name or f"topic {index}" for index, name in enumerate(names)]
        names = [f"{name} ({index})" if name in names[:index] else name for index, name in enumerate(names)]
        logger.info(f"Found {len(names)} topic{'s' * (len(names) > 1)}. `save_topics=FILE` keeps them for later runs.")
        return Topics(self.encoder, names, centres, origin.astype(float).round(6))

    def with_topics(self, entries: Iterable[tuple[Ticket, T]]) -> Iterator[tuple[Ticket, T, Topic | None]]:
        """Yield each entry with its topic. If topics must first be found, all entries wait on disk until then."""
        sample: list[tuple[str, np.ndarray]] = []

        def encoded() -> Iterator[tuple[list[tuple[Ticket, T]], np.ndarray]]:
            draw, seen = random.Random(0), 0
            for batch in batched(entries, TICKETS_AT_ONCE):
                vectors = self._vectors(texts := [problem_text(ticket.turns) for ticket, _ in batch])
                for text, vector in zip(texts, vectors, strict=True) if self.topics is None else ():
                    if text and (place := seen if seen < SAMPLE else draw.randrange(seen + 1)) < SAMPLE:
                        sample[place : place + 1] = [(text, vector.copy())]
                    seen += bool(text)
                yield batch, vectors

        batches: Iterable[Any] = encoded()
        if self.topics is None:
            batches, width = DiskSort(enumerate(batches)), self.pipe.model.config.encoder_config.hidden_size
            self.topics = self._find([text for text, _ in sample], np.reshape([row for _, row in sample], (-1, width)))
        for batch, vectors in batches:
            for (ticket, value), topic in zip(batch, self.topics.nearest(vectors), strict=True):
                yield ticket, value, topic
