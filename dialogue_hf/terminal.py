"""Text that is safe to print. This module imports nothing heavy."""

import re


def printable(message: object) -> str:
    """Spell out control characters, so that text from a file cannot move the cursor or retitle the window."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]", lambda match: ascii(match[0])[1:-1], str(message))
