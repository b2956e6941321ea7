"""Files, read in blocks of whole lines."""

import gzip
import sys
from collections.abc import Iterator

from monitor.base.errors import UserError

BLOCK_BYTES = 2**18


def blocks(path: str) -> Iterator[bytes]:
    try:
        with (
            sys.stdin.buffer
            if path == "-"
            else (gzip.open if path.endswith(".gz") else open)(path, "rb") as file
        ):
            while block := file.read(BLOCK_BYTES):
                yield block + file.readline()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None
