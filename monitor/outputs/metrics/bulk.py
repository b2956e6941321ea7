"""The text of the families that have a series per window and segment: nine in ten of all series.

The client library checks and sorts label names anew for each series, which makes it several times
as slow as one template per family. A test holds the two to the same text.
"""

import functools

from monitor.outputs.metrics.family import Samples

_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def exposition(samples: Samples) -> bytes:
    family = samples.family
    labels = ",".join(f'{name}="{{{family.labels.index(name)}}}"' for name in sorted(family.labels))
    line = f"{family.name}{{{{{labels}}}}} {{{len(family.labels)}}}\n".format
    escaped = functools.cache(lambda label: label.translate(_ESCAPES))
    head = f"# HELP {family.name} {family.meaning}\n# TYPE {family.name} {family.kind}\n"
    return "".join(
        [head, *(line(*map(escaped, key), float(value)) for key, value in samples.series)]
    ).encode()
