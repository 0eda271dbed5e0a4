"""Calling another library's reader."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def reading(kind: str, package: str) -> Iterator[None]:
    """Turn whatever a reader raises into one line that names the kind of file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # remarks on R classes and cell styles
            yield
    except ImportError:
        raise ImportError(f"Reading {kind} files needs {package}: install pycit with its 'files' extra.") from None
    except MemoryError:
        raise
    except UnicodeError:
        raise ValueError(
            f"The text in this {kind} file is not in its stated encoding. Name one with --encoding."
        ) from None
    except Exception as error:  # each reader has errors of its own for a damaged file
        raise ValueError(
            f"The file cannot be read as {kind} data; it may be damaged, empty or of another kind ({package}: {error})."
        ) from error
