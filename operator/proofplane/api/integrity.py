"""What a change does to its own judge."""

from enum import StrEnum

from pydantic import Field

from proofplane.api.base import Model, Text, Word


class Direction(StrEnum):
    WEAKER = "weaker"
    MOVED = "moved"
    STRONGER = "stronger"


class Finding(Model):
    code: Word = Field(description="The kind of change, in one word, such as TestDeleted.")
    file: Text = Field(description="The file that holds it.")
    line: int = Field(ge=1, description="Its line on HEAD, or on BASE for something removed.")
    direction: Direction = Field(description="Its effect on the judge; weaker also where it cannot be shown harmless.")
    message: Text = Field(description="What changed, in one line.")
