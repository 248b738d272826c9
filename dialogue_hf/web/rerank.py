"""The requests and responses of rerank clients: Cohere's and Jina's, and those of Text Embeddings Inference (TEI)."""

import uuid
from dataclasses import dataclass
from typing import Any

EXAMPLE = {"query": "I never drink coffee.", "documents": ["Coffee, then.", "Tea, then."], "top_n": 1}


def _text(value: Any, what: str) -> str:
    text = value.get("text") if isinstance(value, dict) else value
    if not isinstance(text, str):
        raise ValueError(f"{what} must be a string, or an object with a string as its 'text'.")
    return text


@dataclass
class Rerank:
    """A query is the last turn, and the documents are its candidate replies. Clients send null for what is unset."""

    query: str
    documents: list[str]
    top_n: int | None
    return_documents: bool
    is_tei: bool
    raw_scores: bool

    @classmethod
    def read(cls, body: Any) -> "Rerank":
        fields = body if isinstance(body, dict) else {}
        is_tei = fields.get("texts") is not None and fields.get("documents") is None
        documents, top_n = fields.get(key := "texts" if is_tei else "documents"), fields.get("top_n")
        if not isinstance(documents, list) or not documents:
            raise ValueError(f"'{key}' must be a list of one or more texts, beside a 'query'.")
        if top_n is not None and (type(top_n) is not int or top_n < 1):
            raise ValueError("'top_n' must be a whole number from 1. Leave it out for all.")
        if fields.get("rank_fields") not in (None, [], ["text"]):
            raise ValueError("Only a document's 'text' is ranked. Leave out 'rank_fields'.")
        texts = [_text(document, f"Document {index}") for index, document in enumerate(documents)]
        with_text = fields.get("return_text") is True if is_tei else fields.get("return_documents") is not False
        return cls(
            _text(fields.get("query"), "'query'"), texts, top_n, with_text, is_tei, bool(fields.get("raw_scores"))
        )

    @property
    def record(self) -> dict[str, Any]:
        return {"dialogue": [self.query], "candidates": self.documents}

    def response(self, ranking: list[dict[str, Any]], model: str, tokens: int) -> Any:
        """`ranking` must hold every document, since some clients pair scores with documents by position."""
        key = "logit" if self.raw_scores else "score" if any(each.get("fit") is None for each in ranking) else "fit"
        best = sorted(ranking, key=lambda entry: -entry[key])[: self.top_n]
        if self.is_tei:
            return [
                {"index": entry["index"], "score": entry[key]}
                | ({"text": entry["text"]} if self.return_documents else {})
                for entry in best
            ]
        results = [
            {"index": entry["index"], "relevance_score": entry[key]}
            | ({"document": {"text": entry["text"]}} if self.return_documents else {})
            for entry in best
        ]
        return {"id": str(uuid.uuid4()), "model": model, "results": results, "usage": {"total_tokens": tokens}}
