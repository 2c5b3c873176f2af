"""The one exception that users are meant to see, and what tells other errors apart."""

import errno
import os

# With this environment variable a bug is raised, and cannot pass for unusual SQL. The tests set it.
RAISE_INTERNAL_ERRORS = "BCP_RAISE_INTERNAL_ERRORS"
# What a bug raises when it meets SQL that nobody thought of.
BUGS = (AssertionError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


class BcpError(Exception):
    """Bad input or usage. The message names the file, the cause and the remedy."""


class QueryError(Exception):
    """The warehouse refused one query. Its text is the warehouse's own."""


def raise_if_asked(bug: Exception) -> None:
    """Users get a cautious answer in place of one of `BUGS`, and the tests get the error."""
    if os.environ.get(RAISE_INTERNAL_ERRORS) and not isinstance(bug, RecursionError):
        raise bug
