"""The records and numbers of the zip format that zipfile does not make public."""

import struct
from typing import NamedTuple

# A member's flags.
ENCRYPTED = 1 << 0
HAS_DATA_DESCRIPTOR = 1 << 3
STRONG_ENCRYPTION = 1 << 6
UTF8_NAME = 1 << 11

LOCAL_HEADER = struct.Struct("<4s5H3I2H")
LOCAL_HEADER_SIGNATURE = b"PK\x03\x04"
FIELD_HEADER = struct.Struct("<HH")  # an extra field's id and length

ZIP64_FIELD_ID = 0x0001
ZIP64_FIELD = struct.Struct("<QQ")  # size and packed size
SIZE_IS_IN_ZIP64_FIELD = 0xFFFFFFFF

AES_METHOD = 99
AES_FIELD_ID = 0x9901
AES_FIELD = struct.Struct("<H2sBH")  # version, vendor, strength and compression method
AES_WITH_CRC = 1  # the version AE-1; AE-2 has only a signature
AES_STRENGTHS = (1, 2, 3)  # 128, 192 and 256 bits

NO_CRC = -1


class LocalHeader(NamedTuple):
    """What stands before a member's name, extra fields and data."""

    signature: bytes
    version: int
    flags: int
    method: int
    time: int
    date: int
    crc: int
    packed_size: int
    size: int
    name_bytes: int
    extra_bytes: int

    @property
    def zipcrypto_check_byte(self) -> int:
        """What the right password turns the twelfth byte of the data into."""
        return self.time >> 8 if self.flags & HAS_DATA_DESCRIPTOR else self.crc >> 24


class Member(NamedTuple):
    """What the archive's directory says about a file, in integers only."""

    offset: int
    end: int  # where the next member starts
    packed_size: int
    size: int
    crc: int  # NO_CRC where an AES signature replaces it
    name_crc: int
    method: int
    is_encrypted: int
    aes_strength: int  # 0 unless the cipher is AES
