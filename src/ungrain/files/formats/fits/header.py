"""A FITS header as its 80-byte cards, which are changed only to hold ungrain's record and true checksums."""

import re
from typing import BinaryIO

import numpy as np

from ungrain.files.limits import MAX_METADATA_BYTES, take

BLOCK, CARD = 2880, 80
_END = b"END".ljust(CARD)
_RECORD = re.compile(rb"HISTORY ungrain (\w+)=(.*?) *")
_ALL_ONES = 2**32 - 1


def read(stream: BinaryIO) -> list[bytes]:
    """The cards from here to END."""
    cards: list[bytes] = []
    for _ in range(MAX_METADATA_BYTES // CARD):
        if (card := take(stream, CARD)).startswith(b"END     "):
            return cards
        cards.append(card)
    raise ValueError("a header has no end")


def pack(cards: list[bytes]) -> bytes:
    text = b"".join([*cards, _END])
    return text + b" " * (-len(text) % BLOCK)


def record_of(cards: list[bytes]) -> dict[str, str]:
    return {
        match[1].decode(): match[2].decode("unicode_escape", "replace")
        for match in map(_RECORD.fullmatch, cards)
        if match
    }


def with_record(cards: list[bytes], record: dict[str, str]) -> list[bytes]:
    lines = (f"HISTORY ungrain {key}={value}".encode("unicode_escape") for key, value in record.items())
    return [card for card in cards if not _RECORD.fullmatch(card)] + [line[:CARD].ljust(CARD) for line in lines]


def has_checksum(cards: list[bytes]) -> bool:
    return any(card.startswith((b"CHECKSUM=", b"DATASUM =")) for card in cards)


def word_sum(data: bytes, start: int = 0) -> int:
    """The ones' complement sum of 32-bit words, from the FITS standard's appendix J."""
    total = start + int(np.frombuffer(data, ">u4").sum(dtype=np.uint64))
    return total and (total - 1) % _ALL_ONES + 1


def with_checksums(cards: list[bytes], data_sum: int) -> list[bytes]:
    """Those of DATASUM and CHECKSUM that the header has, made true."""

    def stating(name: bytes, value: bytes) -> list[bytes]:
        return [(name + b"= '" + value + b"'").ljust(CARD) if card.startswith(name + b"=") else card for card in cards]

    cards = stating(b"DATASUM ", b"%-8d" % data_sum)
    missing = _ALL_ONES - word_sum(pack(stating(b"CHECKSUM", b"0" * 16)), data_sum)
    return stating(b"CHECKSUM", _as_letters(missing))


def _as_letters(word: int) -> bytes:
    """Each byte is shared among four letters or digits above '0'. The value starts one byte before a word does."""
    columns = []
    for byte in word.to_bytes(4, "big"):
        quarter = ord("0") + byte // 4
        column = b""
        for pair in (bytes([quarter + byte % 4, quarter]), bytes([quarter, quarter])):
            while not pair.isalnum():
                pair = bytes([pair[0] + 1, pair[1] - 1])
            column += pair
        columns.append(column)
    letters = bytes(letter for row in zip(*columns, strict=True) for letter in row)
    return letters[-1:] + letters[:-1]
