"""What a reader left out or reordered, logged once at the end of a file."""

from collections import Counter

from ..notices import logger

# For each change: the notice for one, that for several, and how to turn it off.
CHANGES = {
    "notes": ("Left out {} private note", "Left out {} private notes", "`keep='notes'`"),
    "events": ("Left out {} event row", "Left out {} event rows", "`keep='events'`"),
    "silent": (
        "Left out {} ticket with no message",
        "Left out {} tickets with no message",
        "`keep=['notes', 'events']`",
    ),
    "order": ("Put {} ticket in time order", "Put {} tickets in time order", "`keep='order'`"),
    "html": ("Took the text out of {} HTML message", "Took the text out of {} HTML messages", "`keep='html'`"),
    "quotes": ("Cut quoted history from {} message", "Cut quoted history from {} messages", "`keep='quotes'`"),
    "headers": (
        "Left out {} line that nobody in the chat wrote",
        "Left out {} lines that nobody in the chat wrote",
        None,
    ),
    "ignored": ("Left out {} message of an ignored sender", "Left out {} messages of ignored senders", None),
    "instructions": ("Left out {} system message", "Left out {} system messages", "`helpdesk_senders='system'`"),
    "tool traffic": (
        "Left out {} tool call or result",
        "Left out {} tool calls and results",
        "`helpdesk_senders='tool'`",
    ),
}


def log_changes(name: str, changes: Counter[str], with_options: bool = True) -> None:
    for kind, (one, several, option) in CHANGES.items():
        if count := changes[kind]:
            remedy = f" ({option} turns that off)" if option and with_options else ""
            logger.info(f"{name}: {(one if count == 1 else several).format(f'{count:,}')}{remedy}.")
