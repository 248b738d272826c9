"""A message's own words, from a body that may be HTML and may quote the messages before it."""

import html
import re
from collections import Counter
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from .conventions import CONVENTIONS

# A parser's time grows with the square of the tags' depth, and of one tag's attributes.
MAX_TAGS, MAX_ATTRIBUTES = 20_000, 1000
MOST_WRAPPERS = 50  # that are looked into. Deeper ones lie within a quotation.
SHORT_BODY = 10_000  # characters, which are too few to slow it
_BLOCKS = "p|div|blockquote|table|tr|td|ul|ol|li|pre|h[1-6]|body|html"
_CLOSING = rf"(?:</(?:{_BLOCKS}|span)>|<br ?/?>)"
# Markup that opens the message, ends it or joins two words. A tag that is only mentioned does none of these.
_HTML = re.compile(
    rf"\A<(?:[a-z]\w*|!doctype|!--)[\s>/].*?{_CLOSING}|\A<(?:p|div)[\s>].*>\Z|\S{_CLOSING}\Z|[\w,.!?]<br ?/?>[\w<\n]",
    re.IGNORECASE | re.DOTALL,
)
_EDGE = re.compile(rf"<(?=/?(?:{_BLOCKS}|br|hr)\b)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?+""")
_MARKUP = re.compile(
    rf"<!--.*?(?:-->|\Z)|<[!?][^>]*+>?|(?P<name></?[a-z][^\s/>]*+)(?P<attributes>(?:{_ATTRIBUTE.pattern})"
    rf"{{0,{MAX_ATTRIBUTES}}}+)[\s/]*+(?P<end>>|\Z)?|<",
    re.IGNORECASE | re.DOTALL,
)
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|nbsp|#[0-9]{2,6}|#x[0-9a-fA-F]{2,5});")
_QUOTES = ",".join(CONVENTIONS["quote_selectors"])
_SENDER, _SENT, _OTHERS, _SUBJECT = (
    rf"\*{{0,2}}(?:{names})\*{{0,2}}[^\S\n]?[:：].{{0,300}}" for names in CONVENTIONS["mail_fields"]
)
_FIELDS = rf"{_SENDER}\n(?:{_SENT}\n(?:{_OTHERS}\n){{1,3}}{_SUBJECT}|{_SUBJECT}\n{_SENT}(?:\n{_OTHERS}){{1,3}})"
_FORWARDED_SUBJECT = re.compile(
    rf"(?:{CONVENTIONS['mail_fields'][-1]})\W{{1,6}}(?:{CONVENTIONS['forward_subjects']}) ?[:：]", re.IGNORECASE
)
_HISTORY, _FORWARD = (
    re.compile(rf"^(?:{'|'.join(headers)})[ \t]*$", re.MULTILINE | re.IGNORECASE)
    for headers in ([*CONVENTIONS["history_headers"], _FIELDS], CONVENTIONS["forward_headers"])
)
_ATTRIBUTION = re.compile(rf"^(?:> ?)?(?:{'|'.join(CONVENTIONS['quote_headers'])})", re.MULTILINE)
_QUOTE_HEADER = re.compile(rf"{_ATTRIBUTION.pattern}\s*(?=^>|\Z)", re.MULTILINE)
_POINTS_BELOW = re.compile(CONVENTIONS["pointing_below"], re.IGNORECASE)


def _plain_tag(found: re.Match[str]) -> str:
    """Return a tag with only the attributes that mark a quotation, so that the parser meets no others."""
    if not found["name"]:
        return "&lt;" * (found[0] == "<")
    if found["end"] is None:
        raise ValueError(
            f"its HTML has a tag with over {MAX_ATTRIBUTES:,} attributes. Export the plain text, or give `keep='html'`."
        )
    given = {name.lower(): "".join(values) for name, *values in _ATTRIBUTE.findall(found["attributes"])}
    kept = "".join(f' {name}="{html.escape(given[name])}"' for name in ("class", "type", "style") if name in given)
    return f"<{html.escape(found['name'][1:])}{kept}>"


def _is_forward(text: str) -> bool:
    """Whether the sender passes on another's message, and does not only quote one who did."""
    found = _FORWARD.search(text)
    return bool(
        found and not _ATTRIBUTION.search(text, 0, found.start()) and not _HISTORY.search(text, 0, found.start())
    )


def _html_text(node: Any) -> str:
    text = "" if node is None else node.text().replace("\n", " ")
    return "\n".join(line for each in text.split("\u2028") if (line := " ".join(each.split())))


def _holds_only_history(wrapper: Any) -> bool:
    """Whether a wrapper opens with who wrote it, and sets no quotation apart from any answers."""
    text = _html_text(wrapper)
    is_attributed = _ATTRIBUTION.match(text) or _HISTORY.match(text) or re.fullmatch(r"On [^.!?\n]{1,80}", text)
    return bool(is_attributed) and wrapper.css_first("blockquote") is None


def _from_html(body: str, keep_quotes: bool) -> tuple[str, bool]:
    """Return the text, and whether quoted history was cut from it."""
    if body.count("<") > MAX_TAGS:
        raise ValueError(f"its HTML has over {MAX_TAGS:,} tags. Export the plain text, or give `keep='html'`.")
    body = (_MARKUP.sub(_plain_tag, body) or " ") if len(body) > SHORT_BODY else body
    # The parser's text runs blocks together, so each one's edge is marked with a line separator.
    tree = LexborHTMLParser(body[0] + _EDGE.sub("\u2028<", body[1:]))
    tree.strip_tags(["script", "style", "title"])
    whole = _html_text(tree.body)
    if keep_quotes or not re.search("quote|cite|gmail", body, re.IGNORECASE) or _is_forward(whole):
        return whole, False
    wrappers = tree.css(CONVENTIONS["quote_wrapper"])[:MOST_WRAPPERS]
    for node in (marked := [*tree.css(_QUOTES), *filter(_holds_only_history, wrappers)]):
        node.decompose(recursive=False)
    own = _html_text(tree.body) if marked else whole
    # An unmarked quotation is history if it ends the message, unless words such as "I get this error:" lead to it.
    # Gmail's indent is a quotation whose border is none.
    for quoted in map(_html_text, tree.css("blockquote:not(blockquote *, [style*=none])")[-1:]):
        before = own.removesuffix(quoted).strip()
        own = own if before.endswith(":") and not _QUOTE_HEADER.search(before) else before
    return own or whole, bool(own) and own != whole


def _unquoted(text: str) -> str:
    return "\n".join(line for line in text.split("\n") if not re.match(r">(?!\d)", line))


def _is_evidence(before: str) -> bool:
    """Whether the sender's words lead to the mail below them."""
    return bool(_POINTS_BELOW.search(before)) or (before.endswith(":") and not _ATTRIBUTION.search(before))


def _without_history(text: str) -> str:
    """Answers between quoted lines stay, and so does a line that starts with `>` where nothing announces a quote."""
    if _is_forward(text):
        return text
    if history := _HISTORY.search(text):
        before, rest = text[: history.start()].rstrip("_ \n"), text[history.end() :].lstrip("\n")
        rest = rest[fields.end() :].lstrip("\n") if (fields := _HISTORY.match(rest)) else rest
        if rest.startswith(">"):
            text = f"{before}\n{_unquoted(rest)}"
        elif not (_is_evidence(before) or _FORWARDED_SUBJECT.search(text, history.start(), len(text) - len(rest))):
            text = before
    if header := _QUOTE_HEADER.search(text):
        text = text[: header.start()] + _unquoted(text[header.end() :])
    return text.strip()


def own_text(body: str, keep: list[str], changes: Counter[str]) -> str:
    """Return what the sender wrote, and count what was changed. A message that is all quotation stays whole."""
    cut = False
    if "<" in body and "html" not in keep and _HTML.search(body):
        body, cut = _from_html(body, "quotes" in keep)
        changes["html"] += 1
    elif "&" in body and "html" not in keep and not re.search("<(?![@#!]|https?:|mailto:)", body):  # as Slack writes
        body, entities = _ENTITY.subn(lambda found: html.unescape(found[0]), body)
        changes["html"] += bool(entities)
    if "\n" in body and "quotes" not in keep and (own := _without_history(body)) not in ("", body):
        body, cut = own, True
    changes["quotes"] += cut
    return body
