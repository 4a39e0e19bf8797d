//! Processes a command: validates it, applies the command delay, deducts the cost and starts the
//! card's script.

use crate::rules::CardId;
use crate::script::interpreter;
use crate::state::battle::UnitIndex;
use crate::state::command::{AcceptedPlay, PendingCommand, Status};
use crate::state::effect_context::{EffectContext, EffectSource};
use crate::state::player::ResolvedPlay;
use crate::{
    Battle, ELIXIR, ElixirEvent, HAND_SIZE, MAX_ABILITIES, Point, Rules, Scratch, Team, Tower,
};

/// An unvalidated request to play a card or to activate an ability.
#[derive(Clone, Copy, Debug)]
pub struct Command {
    pub team: i32,
    pub hand_slot: i32,
    pub position: Point,
}

/// The result of validating a [`Command`].
#[derive(Clone, Copy, Debug)]
pub struct PlayResult {
    pub status: Status,
    pub card: Option<CardId>,
    /// The position at which the command takes effect, or the requested position if the command is
    /// rejected.
    pub position: Point,
    pub cost: i32,
}

enum CommandAction {
    PlayCard(ResolvedPlay),
    ActivateAbility(UnitIndex),
}

impl Battle {
    /// Returns whether `team` has already submitted a command on this tick. The limit is one
    /// command per team per tick.
    pub fn has_command_this_tick(&self, team: Team) -> bool {
        self.players[team].last_command_tick == self.tick
    }

    /// Sets each team's command delay: the ticks between accepting and executing a command.
    /// Commands that are already pending keep their `due_tick`.
    pub fn set_command_delays(&mut self, delay_ticks: [u16; 2]) {
        for team in Team::BOTH {
            self.players[team].command_delay = delay_ticks[team];
        }
    }

    /// Returns `GameOver` or `TooEarly` if the battle accepts no command on the current tick.
    fn get_clock_rejection(&self, rules: &Rules) -> Option<Status> {
        if self.outcome.is_some() || self.tick >= rules.clock.tiebreak_tick {
            Some(Status::GameOver)
        } else {
            (self.tick < rules.clock.first_play_tick).then_some(Status::TooEarly)
        }
    }

    /// Returns an error if the battle accepts no command on this tick, or if `slot` has a pending
    /// command.
    fn check_slot(&self, rules: &Rules, team: Team, slot: usize) -> Result<(), Status> {
        self.get_clock_rejection(rules).map_or(Ok(()), Err)?;
        if self.players[team].has_pending_command(slot) { Err(Status::CardPending) } else { Ok(()) }
    }

    /// Returns the action, the resolved position and the elixir cost of a command, or the rejection
    /// status.
    fn validate_command(
        &self,
        rules: &Rules,
        team: Team,
        slot: usize,
        position: Point,
    ) -> Result<(CommandAction, Point, i32), Status> {
        let player = &self.players[team];
        self.check_slot(rules, team, slot)?;
        let check_cost = |cost| {
            let is_too_expensive = player.get_available_elixir() < cost * ELIXIR;
            if is_too_expensive { Err(Status::NotEnoughElixir) } else { Ok(cost) }
        };
        if let Some(ability_index) = slot.checked_sub(HAND_SIZE) {
            let ability =
                self.get_ability_state(rules, team, ability_index).ok_or(Status::NoHero)?;
            let owner = ability.get_ready_owner()?;
            return Ok((
                CommandAction::ActivateAbility(owner),
                self.get_unit(owner).position,
                check_cost(ability.cost)?,
            ));
        }
        let resolved = player.resolve_play(rules, slot)?;
        let cost = check_cost(resolved.cost)?;
        Ok((
            CommandAction::PlayCard(resolved),
            self.resolve_placement(rules, team, resolved.card, position)?,
            cost,
        ))
    }

    /// Returns the result that `submit_command` would return for `command`, without changing the
    /// battle.
    pub fn check_command(&self, rules: &Rules, command: Command) -> PlayResult {
        let team = Team::BOTH.get(command.team as usize).copied();
        let slot =
            Some(command.hand_slot as usize).filter(|&slot| slot < HAND_SIZE + MAX_ABILITIES);
        let card = team.zip(slot).and_then(|(team, slot)| match slot.checked_sub(HAND_SIZE) {
            None => self.players[team].get_hand()[slot],
            Some(index) => self.get_ability_state(rules, team, index).map(|ability| ability.card),
        });
        let validation = match (team, slot) {
            (None, _) => Err(Status::BadTeam),
            (_, None) => Err(Status::BadSlot),
            (_, Some(HAND_SIZE..)) if card.is_none() => Err(Status::NoHero),
            (Some(team), _) if self.has_command_this_tick(team) => Err(Status::DuplicateTeam),
            (Some(team), Some(slot)) => self.validate_command(rules, team, slot, command.position),
        };
        match validation {
            Ok((_, point, cost)) => PlayResult { status: Status::Ok, card, position: point, cost },
            Err(status) => PlayResult { status, card, position: command.position, cost: 0 },
        }
    }

    /// Validates `command`, and accepts it if it is legal. The card's units appear one tick after
    /// the command delay ends.
    pub fn submit_command(&mut self, rules: &Rules, command: Command) -> PlayResult {
        let result = self.check_command(rules, command);
        if result.status == Status::Ok {
            let (team, slot) = (Team::BOTH[command.team as usize], command.hand_slot as usize);
            let player = &mut self.players[team];
            player.last_command_tick = self.tick;
            match player.command_delay {
                0 => self.execute_command(rules, team, slot, command.position),
                delay => player.pending_commands.push(PendingCommand {
                    hand_slot: slot as u8,
                    position: command.position,
                    cost: result.cost,
                    due_tick: self.tick + i32::from(delay),
                }),
            }
        }
        result
    }

    /// Deducts the elixir cost and queues the card play or ability activation. Does nothing if the
    /// command is no longer legal.
    fn execute_command(&mut self, rules: &Rules, team: Team, hand_slot: usize, position: Point) {
        match self.validate_command(rules, team, hand_slot, position) {
            Ok((CommandAction::PlayCard(resolved), point, _)) => {
                let card = self.players[team].commit_play(hand_slot, resolved);
                self.accepted_plays.push(AcceptedPlay { team, card, resolved, position: point });
            }
            Ok((CommandAction::ActivateAbility(owner), _, cost)) => {
                self.queue_activation(owner, cost)
            }
            Err(_) => {}
        }
    }
}

/// Executes each team's oldest pending command if its `due_tick` is reached.
pub fn execute_due_commands(battle: &mut Battle, rules: &Rules) {
    for team in Team::BOTH {
        let pending_commands = &mut battle.players[team].pending_commands;
        if pending_commands.first().is_some_and(|command| command.due_tick <= battle.tick) {
            let PendingCommand { hand_slot, position, .. } = pending_commands.remove(0);
            battle.execute_command(rules, team, hand_slot.into(), position);
        }
    }
}

/// Runs the `play` script of each accepted card play, Blue before Red, and divides the card's
/// elixir cost among the spawned units as their elixir value.
pub fn start_accepted_plays(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    if battle.accepted_plays.is_empty() {
        return;
    }
    let mut plays = std::mem::take(&mut battle.accepted_plays);
    plays.sort_by_key(|play| play.team as u8);
    for AcceptedPlay { team, card, resolved, position: point } in plays.drain(..) {
        scratch.elixir_events.push(ElixirEvent {
            tick: battle.tick,
            team,
            card: Some(card),
            elixir_milli: -1000 * resolved.cost,
            form: resolved.form,
        });
        let king_position = rules.arena.get_tower_centre(team, Tower::King);
        let context = EffectContext {
            card: Some(resolved.card),
            form: resolved.form,
            source: EffectSource::Play,
            point,
            ..EffectContext::new(rules, team, resolved.level, king_position, battle.tick)
        };
        let played_card = &rules[resolved.card];
        let lesser =
            played_card.lesser.as_ref().filter(|_| resolved.is_lesser).map(|lesser| &lesser.play);
        let script = lesser.or(played_card.get_script(resolved.form)).unwrap_or(&played_card.play);
        let first_unit_index = battle.units.len();
        interpreter::run_script(script, context, battle, rules, scratch);
        // Divides the card's elixir cost among the spawned units, as each unit's elixir value.
        // Units spawned by the Mirror card are excluded and keep a value of 0.
        let spawns = played_card.iter_script_spawns(script).filter(|_| card == resolved.card);
        let member_count: i32 = spawns.map(|spawn| spawn.count).sum();
        let spawned_units =
            battle.units[first_unit_index..].iter_mut().filter(|unit| unit.mount.is_none());
        spawned_units.zip(0..member_count).for_each(|(unit, member_index)| {
            unit.elixir_value_milli = (1000 * resolved.cost + member_index) / member_count
        });
    }
    battle.accepted_plays = plays;
}
