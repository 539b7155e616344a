"""The root command, and the one place where errors become exit codes."""

import sys

import click

from proofplane.api.errors import InputError, NoEvidenceError
from proofplane.cli.cluster import cluster


@click.group(commands=[cluster], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="proofplane")
def root() -> None:
    """Make a claim of "fixed" earn a signed verdict."""


def main() -> None:
    try:
        root()
    except (InputError, NoEvidenceError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
