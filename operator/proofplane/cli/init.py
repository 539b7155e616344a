"""`proofplane init`: a GitHub workflow for the repository at hand."""

from pathlib import Path

import click

from proofplane.api.errors import InputError
from proofplane.cli import options, terminal


@click.command()
@click.option("--repo", type=options.FOLDER, default=".", help="The repository.")
@click.option(
    "--action",
    metavar="OWNER/REPOSITORY@REF",
    help="Proofplane's repository on GitHub. By default the one that this copy was installed from.",
)
@click.option("--test-command", metavar="'CMD {tests}'", help="How to run tests. By default it is detected.")
@click.option("--setup-command", metavar="CMD", help="Installs dependencies into the tree. By default a guess.")
@click.option("--strict", is_flag=True, help="Fail a pull request that has no witness, or weakens its judge.")
@click.option("--force", is_flag=True, help="Replace the workflow if it exists.")
def init(repo: Path, action: str | None, strict: bool, force: bool, **commands: str | None) -> None:
    """Write a GitHub workflow that checks each pull request. It only advises, unless --strict."""
    from pydantic import ValidationError

    from proofplane.adapters.git import objects
    from proofplane.adapters.git.checkout import Checkout
    from proofplane.adapters.git.planner import readable_tree
    from proofplane.adapters.github import address
    from proofplane.api.base import explain
    from proofplane.api.proofrun import ProofRunSpec
    from proofplane.rules import workflow

    try:
        spec = ProofRunSpec.model_validate({"head": "HEAD", **commands})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    checkout = Checkout.open(repo)
    entries = objects.list_tree(checkout.git, checkout.commit("HEAD"))
    with objects.object_reader(checkout.git) as read:
        recipe = workflow.recipe(spec, readable_tree(entries, read))
    if (action := action or address.installed()) is None:
        raise InputError(
            "this copy of Proofplane was not installed from a commit on GitHub, so its action has no known name:"
            " push Proofplane to a repository there, and give --action OWNER/REPOSITORY@REF"
        )
    _write(checkout.git.folder, workflow.PATH, workflow.render(recipe, action, strict=strict), force=force)
    told = [
        f"Wrote {workflow.PATH}, {'a strict gate' if strict else 'advisory'}. Read it before you commit it.",
        f"  Action  {action}",
        f"  Runner  {recipe.runner}",
        f"  Set-up  {recipe.setup_command or 'none: add setup-command if the tests have dependencies'}",
        f"  Tests   {recipe.test_command}",
    ]
    told += ["The command runs the whole suite, so the best verdict is SuiteDelta."] if recipe.whole_suite else []
    told += ["An exit code alone is no result: see docs/runners.md."] if recipe.runner == "custom" else []
    click.echo("\n".join(map(terminal.line, told)))


def _write(top: Path, name: str, text: str, *, force: bool) -> None:
    path = top / name
    if not (top / ".git").exists():
        raise InputError(f"{top} has no working tree to write {name} into")
    if not path.parent.resolve().is_relative_to(top):
        raise InputError(f"{path.parent} is a link that leads out of the repository")
    path.parent.mkdir(parents=True, exist_ok=True)
    if force:
        path.unlink(missing_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{name} exists: give --force to replace it") from None
