"""Applies the `exclude` setting: the user's patterns for which searches to drop."""

import fnmatch
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from monitor.base.arrays import Bools
from monitor.base.counts import EXCLUDED_BY
from monitor.base.errors import SettingError
from monitor.events.model import Search
from monitor.events.queries import normalise
from monitor.events.tags import nfkc
from monitor.settings.core import CoreSettings

USER_FIELDS = ("user_id", "user")
QUERY_FIELD = "query"
_OTHER_SEARCH_FIELDS = set(Search.__struct_fields__) - {*USER_FIELDS, QUERY_FIELD} | {"type", "doc_id"}


class Exclusions:
    """Globs match the whole value, in any letter case. A search without the field matches none."""

    def __init__(self, settings: CoreSettings) -> None:
        self._on_search: list[tuple[str, str, re.Pattern[str]]] = []
        self._on_fields: list[tuple[str, str, re.Pattern[str]]] = []
        for field, pattern in settings.exclude:
            if field in _OTHER_SEARCH_FIELDS:
                raise SettingError(
                    f'--exclude: "{field}" can match nothing; name user_id, query, a segment key or a field'
                )
            if field == QUERY_FIELD:
                rules, glob = self._on_search, normalise([pattern]).texts()[0]
            elif field in USER_FIELDS:
                rules, glob = self._on_search, pattern
            else:
                rules, glob = self._on_fields, nfkc(pattern)
            matcher = re.compile(fnmatch.translate(glob), re.IGNORECASE)
            rules.append((f"{EXCLUDED_BY}/{field}={pattern}", nfkc(field).removeprefix("segment."), matcher))

    def __bool__(self) -> bool:
        """Whether any rule has to look at each search."""
        return bool(self._on_search)

    def of_searches(self, queries: list[str], users: Sequence[object], counts: Counter[str]) -> Bools:
        """Which searches the rules on user or query exclude. Each rule's matches are added to `counts`."""
        excluded = np.zeros(len(queries), bool)
        for key, field, pattern in self._on_search:
            if field == QUERY_FIELD:
                values = normalise(queries).texts()
            else:
                values = ["" if user is None else str(user) for user in users]
            matching = [index for index, value in enumerate(values) if value and pattern.match(value)]
            excluded[matching] = True
            counts[key] += len(matching)
        return excluded

    def of_fields(self, fields: Mapping[str, str]) -> list[str]:
        """The keys in the counts of those rules on a segment key or named field that match."""
        return [
            key for key, field, pattern in self._on_fields if field in fields and pattern.match(fields[field])
        ]
