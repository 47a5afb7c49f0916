"""Hands a zip member to zlib, bz2, lzma, zstd or inflate64, and limits the size of each chunk.

zipfile calls the same libraries, but limits only the output of Deflate, and lacks Deflate64.
"""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, ZIP_ZSTANDARD

from emohevrdb.spec.errors import needs_extra

_ZIP_DEFLATE64 = 9  # what Windows uses for more than 2 GB
_PIECE_BYTES = 1 << 22
_DEFLATE64_INPUT_BYTES = 1 << 10  # inflate64 takes no output limit, and may grow 30,000-fold
_ZSTANDARD_INPUT_BYTES = 1 << 14  # the unused input is copied at the end of each frame


def _deflate(blocks: Iterator[bytes]) -> Iterator[bytes]:
    decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
    for block in blocks:
        while block and not decompressor.eof:
            yield decompressor.decompress(block, _PIECE_BYTES)
            block = decompressor.unconsumed_tail
    if not decompressor.eof:
        yield decompressor.flush()


def _deflate64(blocks: Iterator[bytes]) -> Iterator[bytes]:
    with needs_extra("archives"):
        import inflate64

    inflater = inflate64.Inflater()
    for block in blocks:
        for start in range(0, len(block), _DEFLATE64_INPUT_BYTES):
            yield inflater.inflate(block[start : start + _DEFLATE64_INPUT_BYTES])


def _bzip2(blocks: Iterator[bytes]) -> Iterator[bytes]:
    return _in_pieces(bz2.BZ2Decompressor(), blocks)


def _lzma(blocks: Iterator[bytes]) -> Iterator[bytes]:
    # With its five bytes of properties and an unknown size, a member is in the .lzma format.
    first = next(blocks)
    properties, unknown_size, data = first[4:9], b"\xff" * 8, first[9:]
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE)
    return _in_pieces(decompressor, chain([properties + unknown_size + data], blocks))


def _decompress_zstandard(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Decompress all frames of a member. Multithreaded compressors write more than one."""
    from compression.zstd import ZstdDecompressor  # an optional module of CPython

    decompressor = ZstdDecompressor()
    for block in blocks:
        for start in range(0, len(block), _ZSTANDARD_INPUT_BYTES):
            data = block[start : start + _ZSTANDARD_INPUT_BYTES]
            while data or not (decompressor.eof or decompressor.needs_input):
                if decompressor.eof:
                    decompressor = ZstdDecompressor()
                yield decompressor.decompress(data, _PIECE_BYTES)
                data = decompressor.unused_data


def _in_pieces(
    decompressor: bz2.BZ2Decompressor | lzma.LZMADecompressor, blocks: Iterator[bytes]
) -> Iterator[bytes]:
    for block in blocks:
        while not decompressor.eof and (block or not decompressor.needs_input):
            yield decompressor.decompress(block, _PIECE_BYTES)
            block = b""


DECOMPRESS_BY_METHOD: dict[int, Callable[[Iterator[bytes]], Iterator[bytes]]] = {
    ZIP_STORED: iter,
    ZIP_DEFLATED: _deflate,
    _ZIP_DEFLATE64: _deflate64,
    ZIP_BZIP2: _bzip2,
    ZIP_LZMA: _lzma,
    ZIP_ZSTANDARD: _decompress_zstandard,
}
