"""One JSON object per line, on stderr."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    fields = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=fields, timestamp=True))
    logging.basicConfig(level=level.upper(), handlers=[handler])
    # kopf logs each handler's success, with its settings attached, and these handlers only enqueue.
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)
