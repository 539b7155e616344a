"""`proofplane cluster`: the development cluster."""

import click


def _say(message: str) -> None:
    click.echo(message, err=True)


@click.group()
def cluster() -> None:
    """Run a development cluster with Proofplane installed."""


@cluster.command()
def up() -> None:
    """Start the cluster, or bring a running one up to date."""
    from proofplane.adapters.devcluster import cluster as dev

    dev.up(_say)
    _say('The cluster is ready. To use it: eval "$(proofplane cluster env)"')


@cluster.command()
@click.option("--purge", is_flag=True, help="Also remove the downloaded tools, image layers and source releases.")
def down(purge: bool) -> None:
    """Stop the cluster and remove its state."""
    from proofplane.adapters.devcluster import cluster as dev

    dev.down(_say, purge=purge)


@cluster.command()
def env() -> None:
    """Print shell exports for KUBECONFIG and a PATH with kubectl, helm and cosign."""
    import shlex

    from proofplane.adapters.devcluster import cluster as dev

    for name, value in dev.running().environment.items():
        click.echo(f"export {name}={shlex.quote(value)}")


@cluster.command()
@click.argument("directory", metavar="DIR", type=click.Path(exists=True, file_okay=False, resolve_path=True))
@click.argument("name", required=False)
@click.option("--private", is_flag=True, help="Require the user 'dev' with the password 'dev'.")
def serve(directory: str, name: str | None, private: bool) -> None:
    """Publish every ref of the git repository DIR inside the cluster, and print its URL."""
    from pathlib import Path

    from proofplane.adapters.devcluster import cluster as dev

    repository = Path(directory)
    click.echo(dev.running().serve(repository, name or repository.name.removesuffix(".git"), private=private))
