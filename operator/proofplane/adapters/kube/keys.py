"""The cluster's signing key. The operator makes it, not the chart, so rendering the chart again cannot replace it."""

import base64

from proofplane.adapters.kube.client import CONFIG_MAPS, SECRETS, Kube
from proofplane.api.errors import InputError
from proofplane.receipts import envelope

PUBLISHED = "proofplane-public-key"
_PRIVATE, _PUBLIC = "key.pem", "key.pub"


async def signing_key(kube: Kube, namespace: str, name: str, *, generate: bool) -> envelope.PrivateKey:
    """Loads the key, makes it on the very first start, and publishes its public half."""
    secret = await kube.find(SECRETS.at(namespace, name))
    published = await kube.find(CONFIG_MAPS.at(namespace, PUBLISHED))
    if secret is None:
        if published or not generate:
            advice = f"restore it, or delete ConfigMap {PUBLISHED} to start with a new key" if generate else "create it"
            raise InputError(f"the signing key's Secret {namespace}/{name} is missing: {advice}")
        body = {
            "metadata": {"name": name, "namespace": namespace},
            "stringData": {_PRIVATE: envelope.new_key().decode()},
        }
        secret = await kube.create_or_get(SECRETS, {**body, "immutable": True})
    key = envelope.load_private_key(base64.b64decode(secret.get("data", {}).get(_PRIVATE, "")))
    data = {_PUBLIC: envelope.public_pem(key)}
    if published is None:
        await kube.create_or_get(CONFIG_MAPS, {"metadata": {"name": PUBLISHED, "namespace": namespace}, "data": data})
    elif published.get("data") != data:
        await kube.replace(CONFIG_MAPS.at(namespace, PUBLISHED), {**published, "data": data})
    return key


async def public_key(kube: Kube, namespace: str) -> str:
    published = await kube.find(CONFIG_MAPS.at(namespace, PUBLISHED))
    if published is None:
        raise InputError(f"namespace {namespace} has no {PUBLISHED}: install the chart, or give --operator-namespace")
    return str(published["data"][_PUBLIC])
