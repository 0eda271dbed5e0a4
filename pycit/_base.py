"""The array types and the warning that every layer shares."""

import sys
import warnings
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

_PACKAGE = str(Path(__file__).parent)


class PycitWarning(UserWarning):
    """The one class of warning that pycit gives."""


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in pycit the cause lies."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PycitWarning, stacklevel=level)
