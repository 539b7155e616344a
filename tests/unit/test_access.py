import pytest

from proofplane.api.errors import NoEvidenceError
from proofplane.rules.access import check_repository, credential_applies

POLICY = (["https", "ssh"], ["git.example", "*.corp.example", "other.example:8443"])


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://git.example/a/b.git", True),
        ("https://GIT.example/a", True),
        ("git@git.example:a/b.git", True),
        ("ssh://git@x.corp.example/a", True),
        ("https://other.example:8443/a", True),
        ("https://other.example/a", False),
        ("https://git.example:10250/a", False),
        ("http://git.example/a", False),
        ("file:///a", False),
        ("https://git.example.evil.example/a", False),
        ("https://evil.example\\.corp.example/a", False),
        ("https://evil.example%2f.corp.example/a", False),
        ("https://[evil.corp.example/a", False),
        ("ssh://git.example/x@[evil.example]:2222/r.git", False),
        ("ssh://git.example/x@%5Bevil.example%5D/r.git", False),
        ("git@evil.example:git.example/a", False),
    ],
)
def test_only_listed_protocols_and_hosts_are_fetched(url, allowed):
    if allowed:
        assert check_repository(url, *POLICY) is None
    else:
        with pytest.raises(NoEvidenceError):
            check_repository(url, *POLICY)


@pytest.mark.parametrize(
    ("url", "namespace", "prefix", "applies"),
    [
        ("https://git.example/team/a.git", "team-a", "https://git.example/team", True),
        ("https://git.example/team/a.git", "team-a", "https://git.example/team/a.git", True),
        ("git@git.example:team/a.git", "team-a", "git@git.example:", True),
        ("https://git.example/team/a.git", "other", "https://git.example/team", False),
        ("https://git.example/team2/a.git", "team-a", "https://git.example/team", False),
        ("https://git.example.evil.example/a", "team-a", "https://git.example", False),
        ("https://git.example/team/../secret/a.git", "team-a", "https://git.example/team", False),
        ("https://git.example/team/%2e%2e/secret/a.git", "team-a", "https://git.example/team", False),
        ("https://git.example/team/a.git", "team-a", "", False),
    ],
)
def test_a_credential_applies_only_where_it_was_granted(url, namespace, prefix, applies):
    assert credential_applies(url, namespace, prefix=prefix, namespaces=["team-*"]) is applies
