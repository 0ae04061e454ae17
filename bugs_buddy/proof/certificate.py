"""Signs and verifies certificates. Each states a failure, in a DSSE envelope that is signed with Ed25519."""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, Literal

import platformdirs
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, Field, ValidationError

from bugs_buddy.core.errors import BadInputError, explain, other_format

FORMAT: Final = 1
PAYLOAD_TYPE = "application/vnd.bugs-buddy.certificate+json"


def own_runtime() -> str:
    return f"{platform.python_implementation()} {platform.python_version()}"


class Claim(BaseModel):
    """What a certificate says: this source, under this specification, did this on this input."""

    format: Literal[1] = FORMAT
    source_sha256: str
    specification: dict[str, Any]
    inputs: dict[str, str]
    oracle: str
    observed: str
    runtime: str = Field(default_factory=own_runtime)
    violated: str | None = None
    sources: dict[str, str] | None = None
    """The hashes of the other files whose code ran."""
    replay: dict[str, Any] | None = None
    """What else the input needs. A task's certificate has none: its input is a whole witness."""


class Signature(BaseModel):
    keyid: str
    sig: str


class Certificate(BaseModel):
    payloadType: str  # DSSE's spelling.
    payload: str
    signatures: list[Signature]


def user_key_file() -> Path:
    return platformdirs.user_config_path("bugs-buddy") / "signing-key.pem"


class SigningKey:
    def __init__(self, key: Ed25519PrivateKey | None = None) -> None:
        """With no key given, it makes a new one that lasts as long as this object."""
        self._key = key or Ed25519PrivateKey.generate()

    @classmethod
    def of_user(cls) -> SigningKey:
        """Loads the key from the user's configuration folder, creating it on first use."""
        file = user_key_file()
        try:
            if not file.exists():
                _create_key(file)
            key = serialization.load_pem_private_key(file.read_bytes(), password=None)
        except (OSError, ValueError, TypeError) as error:
            advice = "Make its folder writable, or move a damaged key away to get a new one."
            raise BadInputError(f"The signing key {file} cannot be used. {advice}") from error
        if not isinstance(key, Ed25519PrivateKey):
            raise BadInputError(f"{file} is not an Ed25519 key. Move it away to get a new one.")
        return cls(key)

    @classmethod
    def for_signing(cls) -> SigningKey:
        """Returns the user's key. If that can be neither read nor made, it returns one for this process alone."""
        if not os.path.exists(file := user_key_file()):
            try:
                _create_key(file)
            except OSError:
                return _UNSTORED
        return cls.of_user() if os.access(file, os.R_OK) else _UNSTORED

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        """Lets a build hand its key to its workers."""
        return _key_from, (self._key.private_bytes_raw(),)

    @property
    def public(self) -> str:
        """The public half, in hexadecimal."""
        return self._key.public_key().public_bytes_raw().hex()

    def certify(self, claim: Claim) -> Certificate:
        payload = claim.model_dump_json(exclude_none=True).encode()
        signature = self._key.sign(_signed_bytes(payload))
        keyid = hashlib.sha256(bytes.fromhex(self.public)).hexdigest()
        return Certificate(
            payloadType=PAYLOAD_TYPE,
            payload=base64.b64encode(payload).decode(),
            signatures=[Signature(keyid=keyid, sig=base64.b64encode(signature).decode())],
        )


_UNSTORED = SigningKey()


def _key_from(private: bytes) -> SigningKey:
    return SigningKey(Ed25519PrivateKey.from_private_bytes(private))


def verified_claim(certificate: Certificate, trusted: Iterable[str]) -> Claim | None:
    """Returns the certificate's claim if one of the trusted public keys signed it."""
    for key in trusted if certificate.payloadType == PAYLOAD_TYPE else ():
        for signature in certificate.signatures:
            with suppress(InvalidSignature, ValueError):
                payload = base64.b64decode(certificate.payload, validate=True)
                public = Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))
                public.verify(base64.b64decode(signature.sig, validate=True), _signed_bytes(payload))
                return _claim_in(payload)
    return None


def public_key(text: str) -> str:
    """Reads a public key in hexadecimal or PEM, and returns it in hexadecimal."""
    try:
        if "-----BEGIN" not in text:
            return Ed25519PublicKey.from_public_bytes(bytes.fromhex(text)).public_bytes_raw().hex()
        key = serialization.load_pem_public_key(text.encode())
        if isinstance(key, Ed25519PublicKey):
            return key.public_bytes_raw().hex()
    except ValueError:
        pass
    raise BadInputError("The key is not an Ed25519 public key. Give what `buggy key` prints, or a file that holds it.")


def _claim_in(payload: bytes) -> Claim:
    try:
        return Claim.model_validate_json(payload)
    except ValidationError as error:
        if found := [each["input"] for each in error.errors() if each["loc"] == ("format",)]:
            raise BadInputError(other_format("The certificate", found[0], FORMAT)) from None
        raise BadInputError(f"The certificate is not valid. {explain(error, 'field')} Prove the bug again.") from None


def _signed_bytes(payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _create_key(file: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent) as draft, suppress(FileExistsError):
        draft.write(pem)
        draft.flush()
        os.link(draft.name, file)  # Unlike a rename, it leaves a key that another process made first.
