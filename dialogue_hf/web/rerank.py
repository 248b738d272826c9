"""The request and the response that Cohere's and Jina's rerank clients use."""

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

    @classmethod
    def read(cls, body: Any) -> "Rerank":
        fields = body if isinstance(body, dict) else {}
        documents, top_n = fields.get("documents"), fields.get("top_n")
        if not isinstance(documents, list) or not documents:
            raise ValueError("'documents' must be a list of one or more texts, beside a 'query'.")
        if top_n is not None and (type(top_n) is not int or top_n < 1):
            raise ValueError("'top_n' must be a whole number from 1. Leave it out for all.")
        if fields.get("rank_fields") not in (None, [], ["text"]):
            raise ValueError("Only a document's 'text' is ranked. Leave out 'rank_fields'.")
        texts = [_text(document, f"Document {index}") for index, document in enumerate(documents)]
        return cls(_text(fields.get("query"), "'query'"), texts, top_n, fields.get("return_documents") is not False)

    @property
    def record(self) -> dict[str, Any]:
        return {"dialogue": [self.query], "candidates": self.documents}

    def response(self, ranking: list[dict[str, Any]], model: str, tokens: int) -> dict[str, Any]:
        key = "score" if any(entry.get("fit") is None for entry in ranking) else "fit"
        results = [
            {"index": entry["index"], "relevance_score": entry[key]}
            | ({"document": {"text": entry["text"]}} if self.return_documents else {})
            for entry in sorted(ranking, key=lambda entry: -entry[key])[: self.top_n]
        ]
        return {"id": str(uuid.uuid4()), "model": model, "results": results, "usage": {"total_tokens": tokens}}
