"""Receives live battles from a `ViserPublisher`."""

import selectors
import socket
import threading
from contextlib import suppress
from time import monotonic

from royalegym.replay import FrameSequence
from royalegym.replay.frame_sequence import MAX_FRAMES
from royalegym.viser import messages
from royalegym.viser.messages import Address
from royaleviser.model.metric_history import MetricHistory
from royaleviser.model.timeline import Timeline
from royaleviser.sources.base import Source

_SELECT_TIMEOUT_S = 0.05


def _connect_socket(address: Address) -> socket.socket:
    """Returns a non-blocking UDP socket that accepts datagrams only from `address`."""
    udp_socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        udp_socket.connect(address)
    except (OSError, TypeError) as error:
        udp_socket.close()
        host, port = address
        raise OSError(
            f"Cannot connect to the stream at {host}:{port}: {error}. Check the address."
        ) from None
    udp_socket.setblocking(False)
    with suppress(OSError):
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, messages.SOCKET_BUFFER_BYTES)
    return udp_socket


class StreamSource(Source):
    """Receives battles from `address`, and training metrics also from `metrics_address`.

    A background thread reads the sockets, so drawing and bursts of datagrams do not delay each
    other.

    Attributes:
        received_count: The number of datagrams accepted.
        invalid_count: The number of datagrams that could not be decoded.
        late_count: The number of duplicate or out-of-order datagrams.
        lost_count: The number of serial numbers that were skipped.
    """

    def __init__(self, address: Address, metrics_address: Address | None = None) -> None:
        super().__init__()
        self.address = address
        self.received_count = self.invalid_count = self.late_count = self.lost_count = 0
        self._sockets = [_connect_socket(target) for target in (address, metrics_address) if target]
        self._last_serials: dict[int, int] = {}
        self._newest_timeline: Timeline | None = None
        self._newest_key = self._run = object()
        self._is_near_end = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run_receive_loop, name="stream", daemon=True)
        self._thread.start()

    def get_status_text(self) -> str:
        error_counts = {
            "invalid": self.invalid_count,
            "late": self.late_count,
            "lost": self.lost_count,
        }
        error_summary = "".join(
            f", {count} {name}" for name, count in error_counts.items() if count
        )
        return "{} {}:{}{}".format(
            "live from" if self.received_count else "waiting for", *self.address, error_summary
        )

    def sync_playback(self, time: float, is_near_end: bool) -> None:
        self._is_near_end = is_near_end

    def load_next_battle(self) -> bool:
        if self._newest_timeline is self.timeline:
            return False
        self.timeline, self._is_near_end = self._newest_timeline, False
        return True

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        for udp_socket in self._sockets:
            udp_socket.close()

    def _run_receive_loop(self) -> None:
        last_request, last_heartbeat_time = None, 0.0
        with selectors.DefaultSelector() as selector:
            for udp_socket in self._sockets:
                selector.register(udp_socket, selectors.EVENT_READ, udp_socket)
            while not self._closing.is_set():
                requests_battle = self._newest_timeline is self.timeline and (
                    self.timeline is None or self._is_near_end
                )
                if (
                    requests_battle != last_request
                    or monotonic() - last_heartbeat_time > messages.HEARTBEAT_INTERVAL_S
                ):
                    last_request, last_heartbeat_time = requests_battle, monotonic()
                    self._send_heartbeats(requests_battle)
                for selector_key, _ in selector.select(_SELECT_TIMEOUT_S):
                    with suppress(OSError):
                        self._handle_datagram(selector_key.data.recv(messages.MAX_DATAGRAM))

    def _send_heartbeats(self, requests_battle: bool) -> None:
        for udp_socket in self._sockets:
            # Request battles only on the first socket. The second, if any, is for training metrics.
            heartbeat = messages.Heartbeat(requests_battle and udp_socket is self._sockets[0])
            # Ignore an OSError, which means that no publisher is listening at the address yet.
            with suppress(OSError):
                udp_socket.send(messages.encode_message(heartbeat))

    def _handle_datagram(self, datagram: bytes) -> None:
        try:
            message = messages.decode_message(datagram, messages.Message)
            if message.serial <= (last_serial := self._last_serials.get(message.feed, 0)):
                self.late_count += 1
                return
            self._apply_message(message)
        except ValueError:
            self.invalid_count += 1
            return
        self.lost_count += message.serial - last_serial - 1
        self._last_serials[message.feed] = message.serial
        self.received_count += 1

    def _apply_message(self, message: messages.Message) -> None:
        if chunk := message.chunk:
            metadata = messages.unpack_metadata(chunk.legend)
            frames = FrameSequence.unpack(chunk.frames, messages.MAX_UNPACKED_BYTES)
            key, timeline = (message.feed, chunk.battle), self._newest_timeline
            if timeline is None or key != self._newest_key or len(timeline.ticks) > MAX_FRAMES:
                timeline = Timeline(metadata, message.run)
            timeline.add_frames(frames)
            self._newest_timeline, self._newest_key = timeline, key
        if message.status:
            if message.run != self._run:
                self._run, self.metrics = message.run, MetricHistory()
            self.metrics.add_metrics(message.status)
