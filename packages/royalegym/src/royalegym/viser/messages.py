"""The datagram format between a `ViserPublisher` and a viewer."""

import zlib
from functools import lru_cache
from typing import Annotated

import msgspec

from royalegym.replay.compression import inflate_bytes
from royalegym.replay.frame_sequence import PackedFrames
from royalegym.replay.metadata import ReplayMetadata

HOST, PORT = "127.0.0.1", 9870
HEARTBEAT_INTERVAL_S = 1.0
ATTACH_TIMEOUT_S = 3.0
"""A viewer is disconnected after this many seconds without a heartbeat."""
MAX_DATAGRAM = 65_507
MAX_UNPACKED_BYTES = 16 * 2**20
SOCKET_BUFFER_BYTES = 4 * 2**20

type Address = tuple[str, int]
_MAGIC = b"ROYL\x01"
"""The prefix of every datagram. The last byte is the protocol version."""


class Heartbeat(msgspec.Struct, frozen=True):
    """The message that a viewer sends periodically to stay connected."""

    wants_battle: bool
    """Whether the viewer requests a new battle. The publisher sends only requested battles."""


class FrameChunk(msgspec.Struct, frozen=True):
    """Consecutive states of a streamed battle, starting with the previous chunk's last state."""

    battle: int
    """The battle's sequence number within the viewer's session."""
    legend: bytes
    """The compressed card names and arena. Every chunk repeats them, so each decodes alone."""
    frames: PackedFrames


class Message(msgspec.Struct, frozen=True):
    """A datagram sent to a viewer, with battle states, training metrics or neither."""

    feed: int
    """A random session id, generated each time that a viewer connects."""
    serial: int
    """The datagram's sequence number within the session, starting at 1."""
    run: Annotated[str, msgspec.Meta(max_length=200)]
    chunk: FrameChunk | None = msgspec.field(default=None, name="footage")
    status: dict[str, float] | None = None
    """The learner's latest training metrics, by name."""


def _decode_msgpack[M: (Heartbeat, Message, ReplayMetadata)](
    data: bytes, message_type: type[M]
) -> M:
    try:
        return msgspec.msgpack.decode(data, type=message_type)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def encode_message(message: Heartbeat | Message) -> bytes:
    """Returns the datagram for `message`."""
    return _MAGIC + msgspec.msgpack.encode(message)


def decode_message[M: (Heartbeat, Message, ReplayMetadata)](
    datagram: bytes, message_type: type[M]
) -> M:
    """Parses `datagram` as a `message_type`.

    Raises:
        ValueError: `datagram` is truncated, malformed or of another protocol version.
    """
    if not datagram.startswith(_MAGIC):
        raise ValueError(
            f"The datagram starts with {datagram[: len(_MAGIC)]!r}, but {_MAGIC!r} was expected. "
            "Use the same release for the publisher and the viewer."
        )
    return _decode_msgpack(datagram.removeprefix(_MAGIC), message_type)


@lru_cache(maxsize=4)
def pack_metadata(metadata: ReplayMetadata) -> bytes:
    """Returns `metadata` as zlib-compressed MessagePack."""
    return zlib.compress(msgspec.msgpack.encode(metadata))


@lru_cache(maxsize=4)
def unpack_metadata(data: bytes) -> ReplayMetadata:
    """Reverses `pack_metadata`. Raises `ValueError` if `data` is corrupt or too large."""
    return _decode_msgpack(inflate_bytes(data, MAX_UNPACKED_BYTES), ReplayMetadata)


def parse_address(text: str, parameter_name: str = "The address") -> Address:
    """Parses `text` as `HOST:PORT`, `:PORT` or `PORT`. The default host is loopback.

    Raises:
        ValueError: `text` has no valid port. The message starts with `parameter_name`.

    >>> parse_address(" 9900 ")
    ('127.0.0.1', 9900)
    """
    host, _, port = text.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16):
        raise ValueError(
            f"{parameter_name} is {text!r}, but must be HOST:PORT, such as {HOST}:{PORT}."
        )
    return host or HOST, int(port)
