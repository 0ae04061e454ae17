"""Certificates, checked by securesystemslib's implementation of DSSE."""

import base64
import hashlib

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, SSlibKey

from bugs_buddy.proof.certificate import PAYLOAD_TYPE, Certificate, Claim, SigningKey, verified_claim
from tests.support import NAMED_TASKS

CLAIM = Claim(source_sha256="0" * 64, specification={}, inputs={"name": "'Zoë'"}, oracle="result > 0", observed="-1")


def claim_by_peer(certificate, *public_keys):
    keys = [
        SSlibKey(hashlib.sha256(bytes.fromhex(key)).hexdigest(), "ed25519", "ed25519", {"public": key})
        for key in public_keys
    ]
    envelope = Envelope.from_dict(certificate.model_dump())
    envelope.verify(keys, threshold=1)
    return Claim.model_validate_json(envelope.payload)


def test_a_new_certificate_verifies():
    key = SigningKey()

    assert claim_by_peer(key.certify(CLAIM), key.public) == CLAIM


@pytest.mark.parametrize("task_id", NAMED_TASKS)
def test_a_bundled_certificate_verifies(library, task_id):
    certificate, keys = library.load(task_id).record.certificate, library.pack_of(task_id).index.public_keys

    assert claim_by_peer(certificate, *keys) == verified_claim(certificate, keys)


@pytest.mark.parametrize(
    "change",
    [
        {"payload": base64.b64encode(CLAIM.model_copy(update={"observed": "-2"}).model_dump_json().encode()).decode()},
        {"payloadType": "application/json"},
    ],
    ids=["claim", "type"],
)
def test_a_tampered_certificate_fails_for_both(change):
    key = SigningKey()
    tampered = key.certify(CLAIM).model_copy(update=change)

    with pytest.raises(VerificationError):
        claim_by_peer(tampered, key.public)
    assert verified_claim(tampered, [key.public]) is None


def test_a_signature_by_another_key_fails_for_both():
    key = SigningKey()
    forged = SigningKey().certify(CLAIM)
    forged.signatures[0].keyid = key.certify(CLAIM).signatures[0].keyid

    with pytest.raises(VerificationError):
        claim_by_peer(forged, key.public)
    assert verified_claim(forged, [key.public]) is None


def test_we_verify_what_the_peer_signs():
    signer = CryptoSigner.generate_ed25519()
    envelope = Envelope(CLAIM.model_dump_json().encode(), PAYLOAD_TYPE, {})
    envelope.sign(signer)

    assert verified_claim(Certificate.model_validate(envelope.to_dict()), [signer.public_key.keyval["public"]]) == CLAIM
