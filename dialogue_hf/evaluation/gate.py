"""Limits on the share of a run's tickets that have a finding."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..data.conventions import word
from ..inference.ledger import EXACT_NAMES, Ledger
from ..inference.results import FOUND


def read_limits(entries: Iterable[str], checks: Collection[str] | None) -> dict[str, float]:
    """Read each `NAME=SHARE`. A name is `risk` or one of the `checks`, if those are known, and a share 0.2 or 20%."""
    names, limits = {word(name): name for name in ("risk", *(checks or ()), *EXACT_NAMES)}, {}
    for entry in entries:
        name, _, text = (part.strip() for part in entry.rpartition("="))
        try:
            share = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        except ValueError:
            share = -1
        if not (name and 0 <= share <= 1):
            raise ValueError(f"`fail_above=` has {entry!r}. Write NAME=SHARE, as in risk=0.2 or upset=10%.")
        if checks is not None and word(name) not in names:
            raise ValueError(f"`fail_above=` names {name!r}, and this run has: {', '.join(names.values())}.")
        limits[names.get(word(name), name)] = share
    return limits


def shares_against(ledger: Ledger, limits: dict[str, float]) -> list[dict[str, Any]]:
    """Return each limit with the tickets that reach 0.5, those that were judged, and whether it is `exceeded`."""
    rows = []
    for name, limit in limits.items():
        name = next((each for each in ledger.checks if word(each) == word(name)), name)
        scores = ledger.values("risk") if name == "risk" else ledger.values(name, "check")
        if ledger.total > ledger.errors and np.isnan(scores).all():
            raise ValueError(f"`fail_above=` names {name!r}, which no ticket of this run has.")
        found, judged = int((scores >= FOUND).sum()), int((~np.isnan(scores)).sum())
        rows.append(
            {"name": name, "limit": limit, "found": found, "judged": judged, "exceeded": found > limit * judged + 1e-9}
        )
    return rows
