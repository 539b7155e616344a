"""XML from code under test: no DTD, and so no entities, and a bounded depth."""

import re
from itertools import islice
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from proofplane.api import limits
from proofplane.api.base import text_of

# Producers copy terminal colours and other control characters into messages, which XML forbids.
_CONTROL = re.compile(r"(\x1b|&#27;|&#x1[bB];)\[[\d;]{0,20}m|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ATTRIBUTE = re.compile(r"""=\s*+["']""")


def parse(content: bytes) -> Element:
    """Raises ValueError for anything but one whole document."""
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.XML_DEPTH:
            raise ValueError(f"it nests more than {limits.XML_DEPTH} elements deep")
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    def refuse(*_: object) -> None:
        raise ValueError("it has a document type declaration")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    try:
        text = _CONTROL.sub("", text_of(content)).lstrip()
        # expat builds all of a tag's attributes before any handler could count them.
        if text.count("=") > limits.XML_ATTRIBUTES and any(
            islice(_ATTRIBUTE.finditer(text), limits.XML_ATTRIBUTES, None)
        ):
            raise ValueError(f"it has more than {limits.XML_ATTRIBUTES} attributes")
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    return builder.close()
