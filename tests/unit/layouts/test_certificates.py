import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.certificates import parse_certificates
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from tests.unit.layouts.fake_host import CA, certificate


def test_names_addresses_and_fingerprint_agree_with_cryptography():
    addresses = [f"10.0.0.{number}" for number in range(1, 60)] + ["fd00::1"]
    pem = certificate("system:node:w1", "w1.example", *addresses)
    key = "-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\n"
    first, second = parse_certificates((key + pem + CA).replace("\n", "\r\n"))
    assert (first.common_name, first.dns_names, first.ips) == ("system:node:w1", ("w1.example",), tuple(addresses))
    assert first.fingerprint == x509.load_pem_x509_certificate(pem.encode()).fingerprint(hashes.SHA256()).hex()
    assert (second.common_name, second.dns_names, second.ips) == ("ca", (), ())


def test_a_certificate_with_any_line_missing_is_called_damaged():
    lines = CA.splitlines(keepends=True)
    for index in range(1, len(lines) - 1):
        with pytest.raises(IdentityError, match="/ca holds a damaged certificate"):
            parse_certificates("".join(lines[:index] + lines[index + 1 :]), "/ca")
