"""An interactive battle between a human player and a bot."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from royalegym import MatchSetup, TileActionParser, fair_view
from royalegym.decks.sampling import resolve_deck
from royalegym.opponents.external_game import ExternalGameAgent, PublicStateTracker
from royalegym.protocol import (
    EMPTY_CARD,
    HAND_SIZE,
    RED,
    TICK_MS,
    BattleState,
    DeployCommand,
    DeployStatus,
    Engine,
    tile,
)
from royalegym.replay import (
    CommandLog,
    Event,
    FrameSequence,
    ReplayMetadata,
    Trace,
    extract_events,
    find_first_difference,
)
from royaleviser.model.timeline import Timeline
from royaleviser.sources.base import Source

_REJECTION_MESSAGES = {
    DeployStatus.NOT_ENOUGH_ELIXIR: "Not enough elixir",
    DeployStatus.TOO_EARLY: "The battle has not started",
    DeployStatus.EMPTY_SLOT: "That hand slot is still empty",
    DeployStatus.OUT_OF_TERRITORY: "That tile is in enemy territory",
    DeployStatus.NO_HERO: "That ability's unit is not in play",
    DeployStatus.ABILITY_NOT_READY: "That ability is not ready yet",
    DeployStatus.ABILITY_SPENT: "That ability is already used",
}


class HumanGame(Source):
    """A battle in which a human plays `team` against a bot.

    `timeline` holds only what `team` can observe. `build_trace` returns the complete battle.
    """

    def __init__(
        self,
        command_log: CommandLog,
        past_frames: FrameSequence | None,
        team: int,
        bot: Any,
        bot_name: str,
        seed: int | None = None,
        decision_ms: int | None = None,
    ) -> None:
        """Continues the battle from the end of `command_log`.

        Args:
            command_log: The commands so far, and the engine that simulates the battle.
            past_frames: The frames up to the end of `command_log`, or `None` for a new battle.
            team: The human player's team.
            bot: The opponent.
            bot_name: The opponent's name, for the title.
            seed: The seed of the opponent's random number generator.
            decision_ms: The decision interval, used if `bot` specifies none.
        """
        engine = self.engine = command_log.engine
        self._command_log, self.team = command_log, team
        self._initial_arguments = (
            copy.deepcopy(command_log),
            past_frames,
            team,
            bot,
            bot_name,
            decision_ms,
        )
        self._timeline = Timeline(ReplayMetadata.from_engine(engine), f"You against {bot_name}")
        self._timeline.engine = engine
        super().__init__(self._timeline)
        self.selected_slot: int | None = None
        """The hand slot that the human player has selected, or `None`."""
        self._pending_command: DeployCommand | None = None
        self._rng = np.random.default_rng(seed)
        self._opponent = ExternalGameAgent(bot, 1 - team, engine, decision_ms)
        self._parser = TileActionParser(ability_buttons=False)
        self._parser.bind(engine)

        states = list(past_frames or ()) or [engine.state()]
        self._human_tracker = PublicStateTracker(engine, states[0])
        self._opponent_tracker = PublicStateTracker(engine, states[0])
        for state in states[1:]:
            self._human_tracker.add_state(state)
            self._opponent_tracker.add_state(state)
            if state.plays:
                self._opponent_tracker.get_frames()
        self._full_state = self._human_tracker.get_frames().state(0)
        self._timeline.add_states([fair_view(self._full_state, self.team)])

    @classmethod
    def start(
        cls,
        engine: Engine,
        team: int,
        bot: Any,
        bot_name: str,
        decks: Any,
        seed: int | None = None,
        tower_troops: Sequence[str | None] = (None, None),
    ) -> Self:
        """Resets `engine` and returns a new battle.

        `decks` and `tower_troops` list the human player's first and the bot's second. A deck may be
        "random". `seed` determines random decks, the shuffle and the bot's random choices.
        """
        rng = np.random.default_rng(seed)
        sampled_decks = [resolve_deck(deck, rng, engine.cards()) for deck in decks]
        team_order = -1 if team == RED else 1
        setup = MatchSetup(sampled_decks[::team_order], tower_troops=tower_troops[::team_order])
        engine.reset(int(rng.integers(2**63)), setup)
        return cls(CommandLog(engine), None, team, bot, bot_name, int(rng.integers(2**63)))

    @classmethod
    def take_over(
        cls, timeline: Timeline, time: float, engine: Engine, team: int, bot: Any, bot_name: str
    ) -> Self:
        """Returns a battle that continues the replay `timeline` from `time`, in ticks.

        Raises:
            ValueError: `timeline` has no trace, the battle is over at `time`, or `engine` does not
                reproduce the recorded state.
        """
        if (trace := timeline.trace) is None:
            raise ValueError(
                "Taking control of a battle requires a saved replay. Open a trace file."
            )
        index = timeline.find_frame_index(time)
        if timeline.states[index].game_over:
            raise ValueError(
                f"The battle is over at tick {timeline.ticks[index]}. "
                "Seek to an earlier tick to take over and play from there."
            )
        command_log = trace.tape_until(timeline.ticks[index], engine)
        recorded_state = timeline.states[index]
        replayed_state = dataclasses.replace(command_log.engine.state(), plays=recorded_state.plays)
        if find_first_difference(
            recorded_state,
            FrameSequence.from_states([replayed_state], engine.cards())[0],
            timeline.metadata,
        ):
            raise ValueError(
                "Cannot take over the replay: the current rules play the battle differently by "
                f"tick {recorded_state.tick}. Pass the rules of the recording with --calibration."
            )
        # The bot's default decision interval is the recording's step length. Ignore one-tick steps,
        # which the viewer uses to record human games.
        step_ticks = trace.steps[0].ticks if trace.steps else 1
        decision_ms = step_ticks * TICK_MS if step_ticks > 1 else None
        return cls(
            command_log,
            trace.frames.get_range(0, index + 1),
            team,
            bot,
            bot_name,
            None,
            decision_ms,
        )

    def create_rematch(self) -> Self:
        """Returns a new battle that starts from the same state as this one did."""
        command_log, past_frames, team, bot, bot_name, decision_ms = self._initial_arguments
        return type(self)(
            copy.deepcopy(command_log), past_frames, team, bot, bot_name, None, decision_ms
        )

    @property
    def is_over(self) -> bool:
        return self._full_state.game_over

    def build_trace(self) -> Trace:
        """Returns a trace of the battle so far, including hidden information."""
        return Trace.of(self._command_log, self._timeline.title)

    def get_status_text(self) -> str:
        return "select a card, then a tile"

    def sync_playback(self, time: float, is_near_end: bool) -> None:
        while self._full_state.tick < math.ceil(time) and not self.is_over:
            self._simulate_tick()

    def get_legal_tiles(self) -> NDArray[np.bool_] | None:
        """Returns a `[y, x]` mask, in engine coordinates, of where the selected card is legal.

        Returns `None` if no card is selected. If the card cannot be played yet, the mask shows
        where its placement rule allows it.
        """
        hand = self._full_state.players[self.team].hand
        if self.selected_slot is None or hand[self.selected_slot] == EMPTY_CARD:
            return None
        mask = self._parser.action_mask(self._full_state, self.team)
        tiles = (
            mask[1:].reshape(HAND_SIZE, self._parser.ny, -1)[self.selected_slot].astype(np.bool_)
        )
        if tiles.any():
            return tiles[::-1, ::-1] if self.team == RED else tiles
        return self._parser.oracle.point_grid(self._full_state, self.team, hand[self.selected_slot])

    def play_card(self, column: int, row: int) -> str | None:
        """Queues the selected card for the next tick. Returns the reason if it is rejected."""
        if self.selected_slot is None:
            return "Select a card first"
        rejection = self._queue_command(
            DeployCommand(self.team, self.selected_slot, *tile(column, row))
        )
        self.selected_slot = self.selected_slot if rejection else None
        return rejection

    def activate_ability(self, ability_index: int) -> str | None:
        """Queues an ability activation for the next tick. Returns the reason if it is rejected."""
        if ability_index >= len(self._full_state.players[self.team].abilities):
            return "Your deck has no ability for that key"
        return self._queue_command(DeployCommand(self.team, HAND_SIZE + ability_index, 0, 0))

    def _queue_command(self, command: DeployCommand) -> str | None:
        if self._pending_command:
            return "The previous command is still pending"
        if (status := self.engine.check_deploy(command)) != DeployStatus.OK:
            return _REJECTION_MESSAGES.get(status, "That card cannot be played on that tile now")
        self._pending_command = command
        return None

    def _simulate_tick(self) -> None:
        previous_state = self._full_state
        commands = [self._pending_command]
        self._pending_command = None
        if previous_state.tick % self._opponent.decision_ticks == 0:
            commands.append(
                self._opponent.choose_command(self._opponent_tracker.get_frames(), self._rng)
            )
        plays = self._command_log.run_step(
            sorted(filter(None, commands), key=lambda command: command.team), 1
        )
        state = dataclasses.replace(self.engine.state(), plays=plays)
        self._human_tracker.add_state(state)
        self._opponent_tracker.add_state(state)
        self._full_state = self._human_tracker.get_frames().state(0)
        observable_state = fair_view(self._full_state, self.team)
        events = extract_events(
            FrameSequence.from_states([previous_state, self._full_state], self.engine.cards()),
            self._timeline.metadata,
        )
        self._timeline.add_states(
            [observable_state], self._filter_observable_events(events, observable_state)
        )

    def _filter_observable_events(
        self, events: list[Event], observable_state: BattleState
    ) -> list[Event]:
        """Removes the events of hidden units, and the positions of enemy plays and abilities."""
        visible_uids = {
            entity.uid
            for state in (self._timeline.states[-1], observable_state)
            for entity in state.entities
        }
        return [
            event._replace(x=-1, y=-1)
            if event.kind in ("play", "press") and event.team != self.team
            else event
            for event in events
            if event.uid < 0 or event.uid in visible_uids
        ]
