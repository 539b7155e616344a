"""What several commands share."""

import pytest
from click.testing import CliRunner

from proofplane.cli.main import root
from proofplane.cli.views import layout


@pytest.mark.parametrize("command", ["logs rbr/a", "receipt get rbr/a --detail", "receipt get tool/a"])
def test_local_is_refused_for_what_only_a_cluster_has(command, tmp_path):
    ended = CliRunner().invoke(root, [*command.split(), "--local"], env={"KUBECONFIG": str(tmp_path / "none")})
    assert (ended.exit_code, "drop --local" in ended.output) == (2, True)


def test_a_table_is_aligned_by_the_room_that_text_takes():
    assert layout.table([["名前", "a"], ["x\n", "b"], ["y", ""]]) == ["名前  a", "x\\n   b", "y"]
