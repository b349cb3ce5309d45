"""Reports on standard output, and messages on standard error."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Iterable
from typing import Any

from rkhs_fast.tables.layout import Block, as_text, printable

_WIDTH_OF_A_FILE = 120


def print_blocks(blocks: Iterable[Block]) -> None:
    print(as_text(blocks, shutil.get_terminal_size((_WIDTH_OF_A_FILE, 0)).columns), flush=True)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False), flush=True)


def tell(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)
