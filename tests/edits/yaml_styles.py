"""Writes data as YAML in the many ways that people do."""

import json

import yaml
from hypothesis import strategies as st


@st.composite
def styled(draw, data, flow=True):
    """The bytes of a file that holds `data`."""
    rng = draw(st.randoms(use_true_random=False))
    indent, dash, item = rng.choice([(2, 2, 2), (2, 0, 2), (4, 4, 2), (4, 2, 4), (3, 1, 3)])

    def comment():
        return rng.choice(["", "", "", "  # a, [b]: 'c' é😀", " "])

    def between(column):
        return rng.choice([[], [], [], [""], [" " * rng.randint(0, column) + "# - note: x"]])

    def in_flow(value, column):
        gap = rng.choice([", ", ", ", ",", f",  # note\n{' ' * (column + 1)}"])
        pad, last = rng.choice(["", " "]), rng.choice(["", "", ","]) if value else ""
        if isinstance(value, dict):
            pairs = (f"{key}: {in_flow(item, column)}" for key, item in value.items())
            return "{" + pad + gap.join(pairs) + last + pad + "}"
        if isinstance(value, list):
            return "[" + pad + gap.join(in_flow(item, column) for item in value) + last + pad + "]"
        if isinstance(value, str) and value.isidentifier():
            return rng.choice([value, value, f"'{value}'", f'"{value}"'])
        return json.dumps(value, ensure_ascii=False)

    def inline(value, column):
        """The rest of a line, or None where a block collection follows."""
        if isinstance(value, str) and "\n" in value:
            keep = "-" if value[-1] != "\n" else "+" if value.endswith("\n\n") else ""
            lines = [line and " " * (column + indent) + line for line in value.splitlines()]
            return "\n".join([f" |{keep}", *lines]) + "\0" * (keep == "+")
        if value is None:
            return rng.choice(["", " ~", " null"]) + comment()
        if isinstance(value, (dict, list)) and value and (not flow or rng.random() < 0.85):
            return None
        return " " + in_flow(value, column) + comment()

    def block(value, column):
        lines, margin = [], " " * column
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if lines and not lines[-1].endswith("\0"):
                lines += between(column)
            start = f"{margin}{key}:" if isinstance(value, dict) else f"{margin}-"
            if (rest := inline(child, column)) is not None:
                lines.append(start + rest)
            elif isinstance(value, dict):
                step = indent if isinstance(child, dict) else dash
                lines += [start + comment(), *block(child, column + step)]
            elif rng.random() < 0.1:
                lines += [start + comment(), *block(child, column + item)]
            else:
                first, *others = block(child, column + item)
                lines += [start + first[column + 1 :], *others]
        return lines

    start = rng.choice(["", "", "---\n", "# heading\n\n"])
    text = start + "\n".join(block(data, 0)).replace("\0", "")
    ending = rng.choice(["\n", "\n", "", "\n...\n", "\n# the end"])
    text += ending if yaml.safe_load(text + ending) == data else "\n"
    text = text.replace("\n", rng.choice(["\n", "\r\n"]))
    assert yaml.safe_load(text) == data
    return rng.choice([b"", b"", b"\xef\xbb\xbf"]) + text.encode()
