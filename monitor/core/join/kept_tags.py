"""Which tags of a record may be stored: those that matter to its sums.

Others may be of fields that were read only to be matched, such as an address in an exclusion.
"""

from typing import NamedTuple

from monitor.base.arrays import Hashes
from monitor.base.hashing import mix
from monitor.base.jit import step
from monitor.base.tables import END, Numbering, number_of, position_of


class KeptTags(NamedTuple):
    labelled: Numbering  # see `Labels.words`
    scoped: Hashes  # rising: those that some judgment is limited to
    version: int  # a hash that changes with either


@step
def is_labelled(kept: KeptTags, word: int) -> bool:
    return number_of(kept.labelled, mix(word, 0)) != END


@step
def is_kept(kept: KeptTags, word: int) -> bool:
    return is_labelled(kept, word) or position_of(kept.scoped, word) != END
