"""Streams battles to royaleviser over UDP."""

from royalegym.viser.messages import ATTACH_TIMEOUT_S, HOST, MAX_DATAGRAM, PORT
from royalegym.viser.publisher import ViserPublisher

__all__ = ["ATTACH_TIMEOUT_S", "HOST", "MAX_DATAGRAM", "PORT", "ViserPublisher"]
