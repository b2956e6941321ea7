"""The layout of a remembered search in 32-bit words, which packing.py writes and unpacking.py reads.

A search is a header, a reference to its context, and its records. What many searches have in common is
written once, as an *item*, and referred to by its distance: a list, a set of tags, a pool of judgments, and a
context (how the search was booked, its query if that may be stored, and its pools). Documents are cut to 32
bits.
"""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]

# A header: the number of records, these bits, and the user's bucket.
MOST_RECORDS = 4095  # a search with more is closed
WAS_TYPED_ON, HAS_TYPED_SINCE, HAS_MODEL_POOLS, BUCKET_SHIFT = 1 << 12, 1 << 13, 1 << 14, 24

# A context's words. A pool's reference is 0 for NO_POOL and 1 for UNGRADED. The last two, for a model's
# pools, are there only with HAS_MODEL_POOLS.
BOOKING_AT, QUERY_AT, POOLS_AT, CONTEXT_WORDS = 0, 2, 4, 8

# A record's first word: its kind, its flags, these bits, how its value is written, and its position or the
# length of its list. A wide record has those and the high half of its time in words of their own.
FLAGS_SHIFT, HAS_USER, HAS_QUERY, WIDE, VALUE_SHIFT, SMALL_SHIFT = 3, 1 << 11, 1 << 12, 1 << 13, 14, 16
NO_VALUE, ONE, SINGLE, DOUBLE = range(4)  # how its value is written
