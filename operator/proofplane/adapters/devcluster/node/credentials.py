"""The node's certificate authority, and one identity for each component."""

import base64
import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from proofplane.adapters.devcluster.home import NAME
from proofplane.adapters.devcluster.node import layout

_CLIENTS = {
    "admin": f"CN={NAME}-admin,O=system:masters",
    "controllers": "CN=system:kube-controller-manager",
    "scheduler": "CN=system:kube-scheduler",
    "proxy": "CN=system:kube-proxy",
    "kubelet": f"CN=system:node:{NAME},O=system:nodes",
}
_SERVER_NAMES = ("localhost", "kubernetes", *(f"kubernetes.default{end}" for end in ("", ".svc", ".svc.cluster.local")))
_SERVER_ADDRESSES = ("127.0.0.1", layout.ADDRESS, layout.API_SERVICE_ADDRESS)
_AUTHORITY = f"CN={NAME}-ca"
_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True,
    crl_sign=False,
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


@dataclass(frozen=True)
class _Identity:
    certificate: bytes
    key: bytes


def write(state: Path, host_port: int) -> None:
    """Write keys and kubeconfigs. The authority's own key is never stored."""
    signer = _new_key()
    authority = _certify(_AUTHORITY, signer, signer, _SIGNS_CERTIFICATES)
    identities = {name: _issue(subject, signer) for name, subject in _CLIENTS.items()}
    server = _issue(f"CN={NAME}", signer, _server_names())
    pki = state / "pki"
    pki.mkdir()
    (pki / "ca.crt").write_bytes(authority)
    (pki / "service-accounts.key").write_bytes(_pem(_new_key()))
    for name, identity in (("server", server), ("admin", identities["admin"])):
        (pki / f"{name}.pem").write_bytes(identity.certificate + identity.key)
    for name, identity in identities.items():
        _write_kubeconfig(state / f"{name}.kubeconfig", layout.API_PORT, authority, identity)
    _write_kubeconfig(state / "kubeconfig", host_port, authority, identities["admin"])


def _server_names() -> x509.SubjectAlternativeName:
    addresses = [x509.IPAddress(ipaddress.ip_address(address)) for address in _SERVER_ADDRESSES]
    return x509.SubjectAlternativeName([*map(x509.DNSName, _SERVER_NAMES), *addresses])


def _issue(subject: str, signer: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> _Identity:
    key = _new_key()
    return _Identity(_certify(subject, key, signer, *extensions), _pem(key))


def _certify(
    subject: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
) -> bytes:
    now = datetime.now(UTC)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(subject))
        .issuer_name(x509.Name.from_rfc4514_string(_AUTHORITY))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.BasicConstraints(ca=key is signer, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())


def _write_kubeconfig(path: Path, port: int, authority: bytes, identity: _Identity) -> None:
    def encoded(pem: bytes) -> str:
        return base64.b64encode(pem).decode()

    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority-data": encoded(authority)}
    user = {"client-certificate-data": encoded(identity.certificate), "client-key-data": encoded(identity.key)}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": NAME, "cluster": cluster}],
        "users": [{"name": NAME, "user": user}],
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME, "namespace": "default"}}],
        "current-context": NAME,
    }
    path.touch(mode=0o600)
    path.write_text(yaml.safe_dump(kubeconfig))
