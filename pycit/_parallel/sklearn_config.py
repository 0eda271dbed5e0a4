"""Carrying scikit-learn's configuration, which belongs to one thread, to other threads and processes.

`sklearn.utils.parallel` does so too, but each of its tasks also resets the warning filters, which on threads
are the whole process's.
"""

import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache

Config = Mapping[str, object]


def current_config() -> Config | None:
    """This thread's configuration, or None if it is the default, so that a worker need not import scikit-learn."""
    if not hasattr(sys.modules.get("sklearn"), "get_config"):
        return None
    config = sys.modules["sklearn"].get_config()
    return None if config == _default_config() else config


@cache
def _default_config() -> Config:
    with ThreadPoolExecutor(1) as new_thread:
        return new_thread.submit(sys.modules["sklearn"].get_config).result()


def configured(config: Config | None) -> AbstractContextManager[None]:
    if config is None:
        return nullcontext()
    from sklearn import config_context

    return config_context(**config)
