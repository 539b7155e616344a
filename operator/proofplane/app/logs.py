"""One JSON object per line, on stderr."""

import logging

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    fields = {"levelname": "level", "name": "logger"}
    hidden = [*RESERVED_ATTRS, "settings", "k8s_skip"]  # kopf attaches these to its records.
    layout = "%(levelname)s %(name)s %(message)s"
    handler.setFormatter(JsonFormatter(layout, rename_fields=fields, reserved_attrs=hidden, timestamp=True))
    logging.basicConfig(level=level.upper(), handlers=[handler])
    # kopf logs each handler's success, and these handlers only enqueue.
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)
