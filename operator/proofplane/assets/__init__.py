"""Files that ship with the package: links in a checkout, copies in a wheel."""

from pathlib import Path

ASSETS = Path(__file__).parent
