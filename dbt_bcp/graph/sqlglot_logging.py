"""Keeps sqlglot's warnings about our own parsing and generating out of the logs.

SQL that sqlglot cannot read is reported as not understood, so its warnings would only repeat that.
A program that uses dbt-bcp as a library may use sqlglot too, and must still get its own.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()


@contextmanager
def quiet_sqlglot() -> Iterator[None]:
    """Drop what sqlglot logs on this thread, until the block ends."""
    logger, thread = logging.getLogger("sqlglot"), threading.get_ident()

    def is_from_another_thread(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    # `addFilter` and `removeFilter` would change a list that another thread may be looping over.
    with _lock:
        logger.filters = [*logger.filters, is_from_another_thread]
    try:
        yield
    finally:
        with _lock:
            logger.filters = [f for f in logger.filters if f is not is_from_another_thread]
