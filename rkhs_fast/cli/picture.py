"""`--plot`: a comparison's picture in a file."""

from __future__ import annotations

import warnings
from importlib import import_module
from pathlib import Path

from rkhs_fast.cli.outputs import check_output
from rkhs_fast.runtime.files import replacing
from rkhs_fast.tables.comparing import Comparison
from rkhs_fast.tables.messages import InputError, file_errors

_FORMATS = (".png", ".svg", ".pdf")


def check_picture(path: str, *inputs: str) -> None:
    """Refuse, before the work starts, a picture that could not be saved."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"--plot {path} must end in one of {', '.join(_FORMATS)}")
    check_output(path, *inputs, option="--plot")
    try:
        import_module("rkhs_fast.plot")
    except ImportError as error:
        raise InputError(str(error)) from None


def save_picture(comparison: Comparison, path: str) -> None:
    from matplotlib.figure import Figure

    from rkhs_fast.tables.comparing.picture import draw

    with warnings.catch_warnings(), file_errors("write", path):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # shown as boxes
        page = draw(comparison, Figure())
        with replacing(path) as file:
            page.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110)
