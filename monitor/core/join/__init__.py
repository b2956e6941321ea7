"""The join: turns rows of events into whole searches, whenever and in whatever order they arrive.

A record is in one of three places:

- `Pending` (pending.py) holds every new record, in the order of arrival, until it is due. Stream time
  (clock.py) says when that is. A due search and all pending records of its id form a group (gather.py),
  and each group becomes one search (assemble.py).
- `SearchMemory` (memory.py) remembers the records of each scored search, packed small and without its user
  (packed.py). A later record of that id *amends* the search: it is assembled again, once as it was and once
  with the record, and scoring books the difference.
- `Waiting` (waiting.py) keeps the records whose search has not come, until it does.

All three are arrays that are only appended to, with hash chains by search id. `Joiner` moves records between
them in rounds. What became of each record is an *outcome* (outcomes.py), from which the counts are made.

Over a finished log, lookahead.py says when each search has had its last record, so nothing is amended.
"""
