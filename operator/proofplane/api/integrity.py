"""A way in which a change alters its own judge."""

from enum import StrEnum

from pydantic import Field

from proofplane.api.base import Model, Text, Word


class Direction(StrEnum):
    WEAKER = "weaker"
    MOVED = "moved"
    STRONGER = "stronger"


class Finding(Model):
    code: Word = Field(description="The kind of change.")
    file: Text = Field(description="The file.")
    line: int = Field(description="HEAD's line, or BASE's for something removed.")
    direction: Direction = Field(description="What it does to the judge.")
    message: Text = Field(description="The change, for people.")
