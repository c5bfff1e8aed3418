"""A user's note or name, for a place that has one line."""

from collections.abc import Collection

LABEL_WIDTH = 40


def one_line(text: str, width: int = 10_000) -> str:
    """Without control characters, which would command a terminal or spoil an XML file."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    line = " ".join(printable.split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def are_distinct(labels: Collection[str]) -> bool:
    """Whether none is empty, and they still differ when shortened for a legend."""
    return len({one_line(label, LABEL_WIDTH) for label in labels} - {""}) == len(labels)
