"""Git credentials: Secrets in the operator's namespace, each granted to namespaces and to a URL prefix."""

import base64

from proofplane.adapters.git.mirror import Credential
from proofplane.adapters.kube.client import SECRETS, Kube
from proofplane.api.base import GROUP, Json, text_of
from proofplane.api.errors import NoEvidenceError
from proofplane.rules.access import credential_applies

_KEYS = {"username": "username", "password": "password", "ssh_key": "ssh-privatekey", "known_hosts": "known_hosts"}


async def granted_credential(kube: Kube, home: str, name: str, *, namespace: str, url: str) -> Credential:
    secret = await kube.find(SECRETS.at(home, name)) or {"metadata": {}}
    grant = secret["metadata"].get("annotations", {})
    namespaces = grant.get(f"{GROUP}/namespaces", "").replace(",", " ").split()
    # One message for every cause, so that a tenant cannot learn which Secrets exist.
    if not credential_applies(url, namespace, prefix=grant.get(f"{GROUP}/url-prefix", ""), namespaces=namespaces):
        raise NoEvidenceError(
            "CredentialNotGranted", f"no credential named {name} is granted to namespace {namespace} for {url}"
        )
    return credential_in(secret)


def credential_in(secret: Json) -> Credential:
    """As editors and shells save such files: with a byte order mark, in UTF-16, or with CRLF, which ssh refuses."""
    found = {}
    for field, key in _KEYS.items():
        raw = base64.b64decode(secret.get("data", {}).get(key, ""))
        try:
            text = text_of(raw, "strict")
        except UnicodeDecodeError:
            message = f"{key} of credential {secret['metadata']['name']} is not UTF-8: an admin stores it again"
            raise NoEvidenceError("RepositoryUnreachable", message) from None
        found[field] = text.replace("\r\n", "\n").strip()
    return Credential(**found)
