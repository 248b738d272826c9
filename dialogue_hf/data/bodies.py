"""A message's own words, from a body that may be HTML and may quote the messages before it."""

import re
from collections import Counter
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from .conventions import CONVENTIONS

MAX_TAGS = 20_000  # a parser's time grows with the square of their depth
_BLOCKS = "p|div|blockquote|table|tr|td|ul|ol|li|pre|h[1-6]|body|html"
_CLOSING = rf"(?:</(?:{_BLOCKS}|span)>|<br ?/?>)"
# Markup that opens the message, ends it or joins two words. A tag that is only mentioned does none of these.
_HTML = re.compile(
    rf"\A<(?:[a-z]\w*|!doctype|!--)[\s>/].*?{_CLOSING}|\A<(?:p|div)[\s>].*>\Z|\S{_CLOSING}\Z|[\w,.!?]<br ?/?>[\w<\n]",
    re.IGNORECASE | re.DOTALL,
)
_EDGE = re.compile(rf"<(?=/?(?:{_BLOCKS}|br|hr)\b)", re.IGNORECASE)
_QUOTES = ",".join(CONVENTIONS["quote_selectors"])
_HISTORY = re.compile(rf"^(?:{'|'.join(CONVENTIONS['history_headers'])})[ \t]*$", re.MULTILINE | re.IGNORECASE)
_QUOTE_HEADER = re.compile(rf"^(?:{'|'.join(CONVENTIONS['quote_headers'])})\s*(?=^>|\Z)", re.MULTILINE)


def _html_text(node: Any) -> str:
    text = "" if node is None else node.text().replace("\n", " ")
    return "\n".join(line for each in text.split("\u2028") if (line := " ".join(each.split())))


def _from_html(body: str, keep_quotes: bool) -> tuple[str, bool]:
    """Return the text, and whether quoted history was cut from it."""
    if body.count("<") > MAX_TAGS:
        raise ValueError(f"its HTML has over {MAX_TAGS:,} tags. Export the plain text, or give `keep='html'`.")
    # The parser's text runs blocks together, so each one's edge is marked with a line separator.
    tree = LexborHTMLParser(body[0] + _EDGE.sub("\u2028<", body[1:]))
    tree.strip_tags(["script", "style", "title"])
    whole = _html_text(tree.body)
    if keep_quotes or not re.search("quote|cite|gmail", body, re.IGNORECASE):
        return whole, False
    for node in (marked := tree.css(_QUOTES)):
        node.decompose(recursive=False)
    own = _html_text(tree.body) if marked else whole
    # An unmarked quotation is history if it ends the message, unless words such as "I get this error:" lead to it.
    for quoted in map(_html_text, tree.css("blockquote:not(blockquote *)")[-1:]):
        before = own.removesuffix(quoted).strip()
        own = own if before.endswith(":") and not _QUOTE_HEADER.search(before) else before
    return own or whole, bool(own) and own != whole


def _without_history(text: str) -> str:
    """Answers between quoted lines stay, and so does a line that starts with `>` where nothing announces a quote."""
    if history := _HISTORY.search(text):
        text = text[: history.start()]
    if header := _QUOTE_HEADER.search(text):
        rest = [line for line in text[header.end() :].split("\n") if not line.startswith(">")]
        text = text[: header.start()] + "\n".join(rest)
    return text.strip()


def own_text(body: str, keep: list[str], changes: Counter[str]) -> str:
    """Return what the sender wrote, and count what was changed. A message that is all quotation stays whole."""
    cut = False
    if "<" in body and "html" not in keep and _HTML.search(body):
        body, cut = _from_html(body, "quotes" in keep)
        changes["html"] += 1
    if "\n" in body and "quotes" not in keep and (own := _without_history(body)) not in ("", body):
        body, cut = own, True
    changes["quotes"] += cut
    return body
