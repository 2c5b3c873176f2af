"""The two versions of a file that holds git's conflict markers."""

from __future__ import annotations

import re

# Markers are longer after a rename. `merge.conflictStyle=diff3` adds the common ancestor.
_CONFLICT = re.compile(
    rb"^<{7,}(?: [^\n]*)?\r?\n(?P<ours>.*?)"
    rb"(?:^\|{7,}(?: [^\n]*)?\r?\n.*?)?"
    rb"^={7,}\r?\n(?P<theirs>.*?)"
    rb"^>{7,}(?: [^\n]*)?\r?(?:\n|\Z)",
    re.DOTALL | re.MULTILINE,
)


def sides_of(content: bytes) -> tuple[bytes, ...]:
    """Ours and theirs, or nothing if the file has no conflict.

    >>> sides_of(b"a\\n<<<<<<< HEAD\\nb\\n=======\\nc\\n>>>>>>> main\\n")
    (b'a\\nb\\n', b'a\\nc\\n')
    """
    if not (b"<<<<<<<" in content and _CONFLICT.search(content)):
        return ()
    return _CONFLICT.sub(rb"\g<ours>", content), _CONFLICT.sub(rb"\g<theirs>", content)
