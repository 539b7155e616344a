"""Git credentials: Secrets in the operator's namespace, each granted to namespaces and to a URL prefix."""

import base64

from proofplane.adapters.git.mirror import Credential
from proofplane.adapters.kube.client import SECRETS, Kube
from proofplane.api.base import GROUP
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
    data = secret.get("data", {})
    return Credential(**{field: base64.b64decode(data.get(key, "")).decode().strip() for field, key in _KEYS.items()})
