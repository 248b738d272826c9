"""What the demo's tabs share: messages in the page's own words, tables, and the field that names the staff."""

import html
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import gradio as gr

from dialogue_common.common_messages import sender_key

from ..data.options import TicketOptions
from ..data.senders import Message, Senders
from ..data.transcripts import transcript_messages
from ..notices import respell

# The readers' remedies that name options, which this page lacks.
SENDER_REMEDY = re.compile(r"(Assign each|Name the \w+) with `[^.]*_senders=`\.")
OPTION_REMEDY = re.compile(r" \([^()]*`\w+=[^`]*`[^()]*\)|(?<=\.) (?:[^.`]|`[^`]*`)*`\w+=[^`]*`(?:[^.`]|`[^`]*`)*\.")
RECORD_NAME = re.compile(r"^(In )?the (dict|list|dialogue)(, row 1)?( \(id [^)]*\))?[:,] ")
STAFF_REMEDY = "Write the staff's names under “Who is staff”."
STYLE = """<style>
.prose table.result { width: 100%; border-collapse: collapse; }
.prose .result th, .prose .result td { padding: .3rem .4rem; text-align: right; white-space: nowrap; }
.prose .result :is(th, td):last-child { text-align: left; white-space: pre-wrap; overflow-wrap: anywhere; width: 100%; }
@media (max-width: 30rem) {
  .gradio-container .main { padding: .5rem !important; }
  .row > *, .row .form > * { flex-basis: 100% !important; }
  .tab-container button { padding: 0 .5rem !important; }
}
p.alert { border: 2px solid #c33; border-radius: 6px; padding: .6rem; overflow-wrap: anywhere; }
</style>"""


def for_the_page(message: object, sender_remedy: str = STAFF_REMEDY) -> str:
    """Return a message whose remedy names this page's field, and no option that only a command has."""
    text = OPTION_REMEDY.sub("", SENDER_REMEDY.sub(sender_remedy, RECORD_NAME.sub("", str(message))))
    text = respell(text, lambda name, _: name.replace("_", " "))
    return text[:1].upper() + text[1:] if RECORD_NAME.match(str(message)) else text


def alert(error: object) -> str:
    return f'<p role="alert" class="alert">{html.escape(for_the_page(error))}</p>'


def table(name: str, caption: str, titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table whose last column is text, which wraps on a narrow screen."""
    head = "".join(f'<th scope="col">{title}' for title in titles)
    body = "".join("<tr>" + "".join(f"<td>{html.escape(cell)}" for cell in row) for row in rows)
    return f'<h3>{caption}</h3><table id="{name}" class="result"><thead><tr>{head}<tbody>{body}</table>'


def lines_of(text: str | None) -> list[str]:
    return [line.strip() for line in (text or "").splitlines() if line.strip()]


def staff_field() -> gr.Textbox:
    return gr.Textbox("", label="Who is staff", placeholder="Names, with semicolons between. All others are customers.")


def staff_options(typed: str | None, chat: str = "") -> TicketOptions:
    """Commas separate names too, unless the list has semicolons, or the chat a sender such as `Lopez, Maria`."""
    separators = "[;；\n]" if re.search("[;；\n]", typed or "") else "[,，、]"
    names = [name.strip() for name in re.split(separators, typed or "") if name.strip()]
    for first, second in pairwise(list(names)):
        if {first, second} <= set(names) and sender_key(whole := f"{first}, {second}") in sender_key(chat):
            names = [name for name in names if name not in (first, second)] + [whole]
    return TicketOptions(helpdesk_senders=names, other_senders="customer" if names else None)


def chat_messages(chat: str, staff: str | None) -> list[Message]:
    """Read a pasted chat. A name of the staff that is not in it is an error, as its turns may have changed sides."""
    messages = transcript_messages(chat, senders := Senders(staff_options(staff, chat)))
    has_staff = any(message.side == "helpdesk" for message in messages)
    if (unmatched := senders.unmatched_staff()) and (any(senders.unmatched.values()) or not has_staff):
        raise ValueError(f"In this chat, {unmatched}")
    return messages
