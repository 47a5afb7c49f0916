"""Hands an encrypted zip member to the library with its cipher, and leaves it compressed.

Each function checks the password before its first piece. The libraries are slow to import, and
plain zips do not need them.
"""

import hmac
from collections.abc import Iterator
from itertools import chain
from zipfile import ZIP_STORED

from emohevrdb.storage.zip_format import (
    ENCRYPTED,
    FIELD_HEADER,
    LOCAL_HEADER,
    SIZE_IS_IN_ZIP64_FIELD,
    ZIP64_FIELD,
    ZIP64_FIELD_ID,
    LocalHeader,
    Member,
)

_ZIPCRYPTO_HEADER_BYTES = 12
_AES_SALT_BYTES = {1: 8, 2: 12, 3: 16}  # by strength; a key is twice as long
_AES_CHECK_BYTES, _AES_SIGNATURE_BYTES, _AES_KEY_ROUNDS = 2, 10, 1000


class WrongPasswordError(Exception):
    pass


def decrypt_zipcrypto(
    blocks: Iterator[bytes], member: Member, header: LocalHeader, password: bytes
) -> Iterator[bytes]:
    """stream-unzip lacks LZMA and misreads 7-Zip's Deflate64, so it is told of no compression."""
    import stream_unzip

    sizes = ZIP64_FIELD.pack(member.packed_size - _ZIPCRYPTO_HEADER_BYTES, member.packed_size)
    extra = FIELD_HEADER.pack(ZIP64_FIELD_ID, ZIP64_FIELD.size) + sizes
    stored = header._replace(
        flags=ENCRYPTED,
        method=ZIP_STORED,
        crc=header.zipcrypto_check_byte << 24,
        packed_size=SIZE_IS_IN_ZIP64_FIELD,
        size=SIZE_IS_IN_ZIP64_FIELD,
        name_bytes=0,
        extra_bytes=len(extra),
    )
    as_stored = chain([LOCAL_HEADER.pack(*stored) + extra], blocks)
    _, _, pieces = next(stream_unzip.stream_unzip(as_stored, password))
    try:
        yield from pieces
    except stream_unzip.IncorrectPasswordError:
        raise WrongPasswordError from None
    except stream_unzip.CRC32IntegrityError:
        pass  # the checksum is that of the decompressed content, so the caller verifies it


def decrypt_aes(
    blocks: Iterator[bytes], member: Member, password: bytes, keys_by_salt: dict[bytes, bytes]
) -> Iterator[bytes]:
    """A member is a salt, a password check, the data, and a signature that is verified last.

    Deriving its keys takes three times as long as decoding a frame. stream-unzip would repeat that
    in every epoch, so PyCryptodome is called directly.
    """
    from Crypto.Cipher import AES
    from Crypto.Hash import SHA1
    from Crypto.Protocol.KDF import PBKDF2
    from Crypto.Util import Counter

    first, salt_bytes = next(blocks), _AES_SALT_BYTES[member.aes_strength]
    salt, key_bytes, start = first[:salt_bytes], 2 * salt_bytes, salt_bytes + _AES_CHECK_BYTES
    keys = keys_by_salt.get(salt) or PBKDF2(
        password, salt, 2 * key_bytes + _AES_CHECK_BYTES, _AES_KEY_ROUNDS, hmac_hash_module=SHA1
    )
    if keys[2 * key_bytes :] != first[salt_bytes:start]:
        raise WrongPasswordError
    keys_by_salt[salt] = keys
    cipher = AES.new(keys[:key_bytes], AES.MODE_CTR, counter=Counter.new(128, little_endian=True))
    signature, tail = hmac.new(keys[key_bytes : 2 * key_bytes], digestmod="sha1"), b""
    for block in chain([first[start:]], blocks):
        block = tail + block
        data, tail = block[:-_AES_SIGNATURE_BYTES], block[-_AES_SIGNATURE_BYTES:]
        signature.update(data)
        yield cipher.decrypt(data)
    if signature.digest()[:_AES_SIGNATURE_BYTES] != tail:
        raise ValueError("its authentication code does not match")
