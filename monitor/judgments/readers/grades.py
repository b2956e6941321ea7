"""Reads grades, which may be numbers as any locale writes them, or words."""

import re
from collections.abc import Iterable, Mapping

from monitor.sources.files.delimited import plain_name
from monitor.sources.files.opening import Unreadable
from monitor.sources.files.text import listed

_UNRATED = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "<na>"})
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_WORDS = {
    "exact": 2, "partial": 1, "irrelevant": 0,  # WANDS
    "e": 3, "s": 2, "c": 1, "i": 0,  # ESCI
    "relevant": 1, "notrelevant": 0, "yes": 1, "no": 0, "true": 1, "false": 0,
}  # fmt: skip
_ESCI_IN_FULL = {"exact": 3, "substitute": 2, "complement": 1}
_SIGN_OF_ESCI = re.compile(
    rb'esci_label|(?:^|[\t,;|"])(?:Substitute|Complement)(?=[\t,;|"\r\n])', re.MULTILINE
)


class GradeReader:
    """Reads the grades of one file. `given` are the user's words, and `head` is the start of the file."""

    def __init__(self, given: Iterable[tuple[str, float]], head: bytes) -> None:
        esci: Mapping[str, float] = _ESCI_IN_FULL if _SIGN_OF_ESCI.search(head) else {}
        self._given = {word.strip().casefold(): grade for word, grade in given}
        self._known = {**_WORDS, **esci, **{plain_name(word): grade for word, grade in self._given.items()}}
        self._used: dict[str, float] = {}
        self._unknown: dict[str, None] = {}

    def of(self, written: object, *, decimal_commas: bool = False) -> float | None:
        """A grade as a number, or None if it is unrated. Raises ValueError with the cause.

        >>> [GradeReader([], b"").of(written) for written in (2, "3.000", "0,5", "Not relevant", " ", None)]
        [2.0, 3.0, 0.5, 0, None, None]
        """
        text = "" if written is None else str(written).strip()
        if (folded := text.casefold()) in self._given:
            return self._used.setdefault(folded, self._given[folded])
        if folded in _UNRATED:
            return None
        if not decimal_commas and _THOUSANDS.fullmatch(text):
            raise ValueError(f"the grade {text!r} could have decimals or thousands; write it with a point")
        try:
            return float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            if (word := plain_name(text)) and word in self._known:
                return self._used.setdefault(word, self._known[word])
        if len(self._unknown) < 10:
            self._unknown[text[:40]] = None
        raise ValueError(f"the grade {text[:40]!r} is not a number; --grade WORD=NUMBER gives it one")

    def summary(self) -> str | None:
        """Which words were read as which grades. Refuses a scale of which only some words are known."""
        if self._used and self._unknown:
            raise Unreadable(
                f"its grades are words, and no number is known for {listed(self._unknown)};"
                " give each one with --grade WORD=NUMBER"
            )
        used = sorted(self._used.items(), key=lambda pair: -pair[1])
        words = ", ".join(f"{word}={grade:g}" for word, grade in used)
        return f"words were read as grades: {words} (--grade)" if used else None
