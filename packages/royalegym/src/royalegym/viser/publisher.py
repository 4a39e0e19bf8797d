"""Streams battles over UDP to the royaleviser instances that are connected.

A viewer connects by sending heartbeats to the publisher's address. With no viewer, an env step
costs one clock read. With a viewer, the publisher logs the env's commands, and converts a battle to
per-tick states only when a viewer requests one, so unwatched battles cost no conversion.
"""

import errno
import os
import secrets
import socket
import sys
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Any, Self

from royalegym.env.listener import Commands
from royalegym.protocol import Arena, BattleState, CardInfo, Engine
from royalegym.replay.command_log import CommandLog, Replayer
from royalegym.replay.frame_sequence import FrameSequence
from royalegym.replay.metadata import ReplayMetadata
from royalegym.viser import messages
from royalegym.viser.messages import ATTACH_TIMEOUT_S, HOST, MAX_DATAGRAM, PORT, Address
from royalesim.validation import validate_integer

MAX_VIEWERS = 4
_IDLE_POLL_S, _ATTACHED_POLL_S = 0.5, 0.1
_TICKS_PER_DATAGRAM = 400
_MAX_HEARTBEATS_PER_POLL = 256
_PORT_SEARCH_COUNT = 16
_busy_addresses_reported: set[Address] = set()


@dataclass
class _Session:
    """The connection state of one viewer, and the battle that is being sent to it."""

    address: Address
    last_heartbeat_time: float = 0.0
    wants_battle: bool = False
    id: int = field(default_factory=lambda: secrets.randbits(62))
    serial: int = 0
    battle: int = 0
    command_log: CommandLog | None = None
    replayer: Replayer | None = None
    packed_metadata: bytes = b""
    last_state: BattleState | None = None


def _bind_socket(host: str, port: int) -> socket.socket:
    """Returns a non-blocking UDP socket bound to `port`, or to the next free port if it is busy."""
    udp_socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for candidate_port in (*range(port, min(port + _PORT_SEARCH_COUNT, 2**16)), 0):
        try:
            udp_socket.bind((host, candidate_port))
            break
        except (OSError, TypeError) as error:
            if candidate_port == 0 or getattr(error, "errno", 0) not in (
                errno.EADDRINUSE,
                errno.EACCES,
            ):
                udp_socket.close()
                raise OSError(
                    f"ViserPublisher cannot bind to {host}:{port}: {error}. "
                    "Pass a local address as `host` and a free `port`."
                ) from None
    bound_address = "{}:{}".format(*udp_socket.getsockname())
    if candidate_port != port and (host, port) not in _busy_addresses_reported:
        _busy_addresses_reported.add((host, port))
        print(
            f"{host}:{port} is busy. Watch with: royaleviser --stream {bound_address}",
            file=sys.stderr,
        )
    udp_socket.setblocking(False)
    with suppress(OSError):
        # Enlarge the send buffer, because macOS otherwise rejects datagrams larger than 9 KB.
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, messages.SOCKET_BUFFER_BYTES)
    return udp_socket


class ViserPublisher:
    """Streams battles to royaleviser. Pass an instance to one env as `viser=`.

    Args:
        host: The local address to bind. The default is loopback.
        port: The UDP port. 0 selects any free port. If `port` is busy, the next free one is used.
        run: A label that the viewer shows as the title of each battle.

    Attributes:
        address: The bound `(host, port)`.
        sent: The number of datagrams sent.
        dropped: The number of datagrams that were too large or could not be sent.
        junk: The number of received datagrams that were not valid heartbeats.

    Raises:
        ValueError: `port` is outside 0 to 65535.
        OSError: The socket cannot be bound to `host`.
    """

    def __init__(self, host: str = HOST, port: int = PORT, run: str = "") -> None:
        self._socket = _bind_socket(host, validate_integer(port, "port", 0, 2**16 - 1))
        self._finalizer = weakref.finalize(self, self._socket.close)
        self.address: Address = self._socket.getsockname()
        self.run = run
        self.sent = self.dropped = self.junk = 0
        self._sessions: dict[Address, _Session] = {}
        self._next_poll_time = 0.0
        self._current_log: CommandLog | None = None
        self._finished_log: CommandLog | None = None
        self._status: dict[str, float] = {}

    @classmethod
    def from_env(cls) -> Self | None:
        """Returns a publisher configured by environment variables, or `None` if disabled.

        `ROYALEVISER` is `HOST:PORT`, or `1` for the default address. If it is unset or `0`,
        streaming is disabled. `ROYALEVISER_RUN` sets `run`.

        Raises:
            ValueError: `ROYALEVISER` is neither a boolean value nor an address.
        """
        value = os.environ.get("ROYALEVISER", "").strip()
        if value.lower() in ("", "0", "false", "off", "no"):
            return None
        is_default = value.lower() in ("1", "true", "on", "yes")
        address = (HOST, PORT) if is_default else messages.parse_address(value, "ROYALEVISER")
        return cls(*address, run=os.environ.get("ROYALEVISER_RUN", ""))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self.address, self.run)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def attached(self) -> bool:
        """Whether a viewer is connected. Reading this property polls the socket for heartbeats."""
        self._poll_heartbeats(monotonic())
        return bool(self._sessions)

    def wait_for_viewer(self, seconds: float = 60) -> bool:
        """Blocks until a viewer connects or `seconds` pass, and returns whether one is connected.

        Call this in a short script, which could otherwise exit before a viewer's next heartbeat.
        """
        deadline = monotonic() + seconds
        while not self.attached and monotonic() < deadline:
            sleep(_ATTACHED_POLL_S)
        return bool(self._sessions)

    def close(self) -> None:
        """Sends the unsent battle states and closes the socket. The env remains usable."""
        self._serve_viewers()
        self._sessions.clear()
        self._finalizer()

    def on_reset(self, engine: Engine) -> None:
        """Starts a command log for the new episode in `engine`, if a viewer is connected."""
        if (previous_log := self._current_log) is not None:
            previous_log.has_ended = True
            if previous_log.steps:
                self._finished_log = previous_log
        self._current_log = CommandLog(engine) if self._sessions else None

    def on_step(self, engine: Engine, commands: Commands, ticks: int, ended: bool) -> None:
        """Logs one env step. Sends new states to viewers periodically and when an episode ends."""
        current_time = monotonic()
        if current_time < self._next_poll_time and not self._sessions:
            return
        if is_poll_due := current_time >= self._next_poll_time or ended:
            self._poll_and_reschedule(current_time)
        command_log = self._current_log
        if command_log is None or command_log.engine is not engine:
            if not ended:
                self.on_reset(engine)
        elif not command_log.has_ended:
            command_log.record_step(commands, ticks, ended)
            self._finished_log = command_log if ended else self._finished_log
        if is_poll_due:
            self._serve_viewers()

    def publish(self, state: BattleState, cards: Sequence[CardInfo], arena: Arena) -> bool:
        """Streams one `state` of a battle run outside an env, and returns whether it was sent.

        `cards` and `arena` are those of the engine that produced `state`. A `state.tick` lower than
        that of the previous call starts a new battle.
        """
        if (current_time := monotonic()) >= self._next_poll_time:
            self._poll_and_reschedule(current_time)
        previous_sent = self.sent
        for session in self._sessions.values():
            previous_state, session.last_state = session.last_state, state
            if previous_state is None or state.tick < previous_state.tick:
                session.battle += 1
                session.packed_metadata = messages.pack_metadata(
                    ReplayMetadata.from_cards(cards, arena)
                )
                self._send_frames(session, FrameSequence.from_states([state], cards))
            elif state.tick > previous_state.tick:
                self._send_frames(
                    session, FrameSequence.from_states([previous_state, state], cards)
                )
        return self.sent > previous_sent

    def publish_status(self, figures: Mapping[str, float]) -> None:
        """Sends the training metrics in `figures` to every viewer.

        A metric that is missing from `figures` keeps its previous value.
        """
        self._poll_heartbeats(monotonic())
        self._status |= {str(name): float(value) for name, value in figures.items()}
        for session in self._sessions.values():
            self._send_message(session, status=self._status)

    def _poll_and_reschedule(self, current_time: float) -> None:
        self._poll_heartbeats(current_time)
        self._next_poll_time = current_time + (_ATTACHED_POLL_S if self._sessions else _IDLE_POLL_S)

    def _poll_heartbeats(self, current_time: float) -> None:
        if not self._finalizer.alive:
            return
        for _ in range(_MAX_HEARTBEATS_PER_POLL):
            try:
                datagram, address = self._socket.recvfrom(MAX_DATAGRAM)
                self._handle_heartbeat(
                    address, messages.decode_message(datagram, messages.Heartbeat), current_time
                )
            except BlockingIOError:
                break
            except ValueError:
                self.junk += 1
            except OSError:
                # Ignore the error: Windows raises it from `recvfrom` if an earlier datagram was
                # sent to a viewer that has closed.
                continue
        self._sessions = {
            address: session
            for address, session in self._sessions.items()
            if current_time - session.last_heartbeat_time < ATTACH_TIMEOUT_S
        }
        if not self._sessions:
            self._current_log = self._finished_log = None

    def _handle_heartbeat(
        self, address: Address, heartbeat: messages.Heartbeat, current_time: float
    ) -> None:
        if (session := self._sessions.get(address)) is None:
            if len(self._sessions) == MAX_VIEWERS:
                return
            session = self._sessions[address] = _Session(address)
            self._send_message(session, status=self._status or None)
        session.last_heartbeat_time, session.wants_battle = current_time, heartbeat.wants_battle

    def _serve_viewers(self) -> None:
        for session in self._sessions.values():
            self._send_pending_frames(session)
            if session.wants_battle and (
                session.command_log is None or session.command_log.has_ended
            ):
                self._start_newest_battle(session)
                self._send_pending_frames(session)

    def _start_newest_battle(self, session: _Session) -> None:
        """Selects the next battle to stream to the viewer of `session`.

        A finished battle is preferred, because the viewer can play it to the end while training
        pauses.
        """
        for command_log in (self._finished_log, self._current_log):
            if command_log is not None and command_log is not session.command_log:
                session.command_log = command_log
                session.replayer = Replayer(command_log.engine, command_log.initial_state)
                session.packed_metadata = messages.pack_metadata(
                    ReplayMetadata.from_engine(command_log.engine)
                )
                session.battle, session.wants_battle = session.battle + 1, False
                return

    def _send_pending_frames(self, session: _Session) -> None:
        if session.command_log is None or session.replayer is None:
            return
        steps = session.command_log.steps
        while (replayed_count := len(session.replayer.hashes)) < len(steps):
            step_count = max(_TICKS_PER_DATAGRAM // steps[replayed_count].ticks, 1)
            self._send_frames(
                session,
                session.replayer.replay_steps(steps[replayed_count : replayed_count + step_count]),
            )

    def _send_frames(self, session: _Session, frames: FrameSequence) -> None:
        """Sends the battle states `frames`, halving them until each part fits a datagram."""
        chunk = messages.FrameChunk(session.battle, session.packed_metadata, frames.pack(level=1))
        if len(self._encode_message(session, chunk=chunk)) <= MAX_DATAGRAM:
            self._send_message(session, chunk=chunk)
        elif len(frames) > 2:
            middle = len(frames) // 2
            self._send_frames(session, frames.get_range(0, middle + 1))
            self._send_frames(session, frames.get_range(middle, len(frames)))
        else:
            self.dropped += 1

    def _encode_message(self, session: _Session, **fields: Any) -> bytes:
        return messages.encode_message(
            messages.Message(session.id, session.serial + 1, self.run[:200], **fields)
        )

    def _send_message(self, session: _Session, **fields: Any) -> None:
        try:
            self._socket.sendto(self._encode_message(session, **fields), session.address)
            self.sent += 1
        except OSError:
            self.dropped += 1
        session.serial += 1
