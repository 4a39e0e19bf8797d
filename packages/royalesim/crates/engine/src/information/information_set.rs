//! Erases from a battle all information that is hidden from one team.
//!
//! Determinization reads only the resulting [`InformationSet`], so hidden state can leak into a
//! sampled battle only if this module fails to erase it. The code lists every field of [`Battle`]
//! and [`Player`], so a new field is a compile error until it is handled here.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::InformationCategory::{
    Abilities, Board, Commands, Deck, Elixir, Forms, Hand, InvisibleUnits, Queue, RandomState,
    SpellAim, TunnelDestination,
};
use crate::rules::{CardId, Form};
use crate::state::battle::{Random, UnitIndex};
use crate::state::player::DeckSlot;
use crate::{
    Battle, DECK_SIZE, EffectContext, HAND_SIZE, Motion, Player, Point, Projectile, Team, Tower,
    Unit,
};

/// What both players can infer about one team from its executed plays.
#[derive(Clone, Debug, Default)]
pub struct ObservedHistory {
    /// The team's estimated elixir, in the units of [`Player::elixir`].
    pub elixir: i32,
    /// The distinct cards that the team has played.
    pub seen_cards: Vec<CardId>,
    /// The team's most recent plays, newest first.
    pub recent_cards: Vec<CardId>,
    /// Each card that the team was seen to play as an evolution or a hero, with that version and
    /// the card's play count.
    pub seen_forms: Vec<(CardId, Form, i32)>,
}

/// A battle without the information hidden from `team`. [`Self::sample_battle`] makes it playable.
#[derive(Clone)]
pub struct InformationSet {
    pub(crate) battle: Battle,
    pub(crate) team: Team,
    pub(crate) histories: [ObservedHistory; 2],
}

impl Battle {
    /// Returns a copy of this battle without the information hidden from `team`. `histories` holds
    /// the observed plays of both teams.
    pub fn build_information_set(
        &self,
        team: Team,
        histories: [ObservedHistory; 2],
    ) -> InformationSet {
        // The information set is a copy of the battle with the data that `team` cannot observe
        // erased. This code always keeps the board, so compilation fails if `Board` is declared
        // hidden.
        const { assert!(Board.is_public()) };
        let Self {
            tick,
            outcome,
            players,
            units,
            projectiles,
            areas,
            accepted_plays,
            delayed_steps,
            obstacles,
            activations,
            next_uid,
            random,
        } = self.clone();
        let mut battle = Self {
            tick,
            outcome,
            players,
            units,
            projectiles,
            areas,
            accepted_plays,
            delayed_steps,
            obstacles,
            activations,
            next_uid,
            random: RandomState.redact(&random, Random(0)),
        };
        let enemy = team.get_enemy();
        battle.players[enemy] = redact_player(&battle.players[enemy]);
        if !Commands.is_public() {
            erase_unexecuted_commands(&mut battle, enemy);
        }
        if !Queue.is_public() {
            let unknown_range = find_unknown_queue_range(&battle, team, &histories[team]);
            let Player { queue, deck, .. } = &mut battle.players[team];
            queue[unknown_range].sort_unstable_by_key(|&slot| deck[usize::from(slot)].to_index());
        }
        if !InvisibleUnits.is_public() {
            erase_invisible_units(&mut battle, enemy);
            renumber_uids(&mut battle);
        }
        erase_spell_aims(&mut battle, enemy);
        erase_tunnel_destinations(&mut battle, enemy);
        InformationSet { battle, team, histories }
    }
}

/// Returns a copy of `player` with a placeholder in each field that the opponent cannot observe.
fn redact_player(player: &Player) -> Player {
    let &Player { tower_level, towers, king_activation_tick, command_delay, tower_troop, .. } =
        player;
    Player {
        tower_level,
        towers,
        king_activation_tick,
        command_delay,
        tower_troop,
        deck: Deck.redact(&player.deck, Default::default()),
        levels: Deck.redact(&player.levels, [tower_level; DECK_SIZE]),
        // `last_play` is hidden from the opponent like the deck, because it includes the played
        // card's level, which the opponent cannot observe.
        last_play: Deck.redact(&player.last_play, None),
        elixir: Elixir.redact(&player.elixir, 0),
        hand: Hand.redact(&player.hand, [None; HAND_SIZE]),
        refill_ms: Hand.redact(&player.refill_ms, 0),
        queue: Queue.redact(&player.queue, ArrayVec::new()),
        last_command_tick: Commands.redact(&player.last_command_tick, -1),
        pending_commands: Commands.redact(&player.pending_commands, Vec::new()),
        forms: Forms.redact(&player.forms, [Form::Base; DECK_SIZE]),
        evolution_charges: Forms.redact(&player.evolution_charges, [0; DECK_SIZE]),
        ability_slots: Abilities.redact(&player.ability_slots, ArrayVec::new()),
    }
}

/// Returns the indices of the part of `team`'s own queue whose order `team` does not know: after
/// the next card, and before the first card that `team` has already played.
pub fn find_unknown_queue_range(
    battle: &Battle,
    team: Team,
    history: &ObservedHistory,
) -> Range<usize> {
    let player = &battle.players[team];
    let is_unplayed = |&&slot: &&DeckSlot| {
        let card = player.deck[usize::from(slot)];
        !history.seen_cards.contains(&card)
            && battle.accepted_plays.iter().all(|play| play.card != card)
    };
    1..1 + player.queue[1..].iter().take_while(is_unplayed).count()
}

/// Reverts `enemy`'s plays and ability activations that are accepted but not yet observable.
fn erase_unexecuted_commands(battle: &mut Battle, enemy: Team) {
    battle.accepted_plays.retain(|play| play.team != enemy);
    let unobserved = battle
        .activations
        .extract_if(.., |activation| activation.team == enemy && !activation.is_event_emitted);
    for owner in unobserved.filter_map(|activation| activation.owner) {
        let unit = &mut battle.units[usize::from(owner)];
        unit.activation_count = unit.activation_count.saturating_sub(1);
        unit.activation_tick = unit.played_tick;
    }
}

/// Removes `enemy`'s invisible units, the units that they carry, and every reference to those
/// units.
fn erase_invisible_units(battle: &mut Battle, enemy: Team) {
    let is_invisible = |unit: &Unit| unit.team == enemy && unit.is_invisible();
    let is_hidden = |unit: &Unit| {
        is_invisible(unit) || unit.mount.is_some_and(|mount| is_invisible(battle.get_unit(mount)))
    };
    let hidden_units = (0..).zip(&battle.units).filter(|(_, unit)| is_hidden(unit));
    let erased_indices: Vec<UnitIndex> = hidden_units.map(|(index, _)| index).collect();
    let is_erased =
        |unit: Option<UnitIndex>| unit.is_some_and(|index| erased_indices.contains(&index));
    let references_erased_unit =
        |context: &EffectContext| is_erased(context.actor) || is_erased(context.target);

    battle.activations.retain(|activation| !is_erased(activation.owner));
    battle.delayed_steps.retain(|step| !references_erased_unit(&step.context));
    battle.areas.retain(|area| !references_erased_unit(&area.context));
    battle.projectiles.retain(|projectile| !is_erased(projectile.context.target));
    for projectile in &mut battle.projectiles {
        if is_erased(projectile.context.actor) {
            projectile.context.origin = projectile.position;
        }
    }
    for unit in &mut battle.units {
        if is_erased(unit.target) && unit.motion == Motion::Free {
            unit.path.clear();
        }
    }
    battle.remove_units(&erased_indices);
}

/// Renumbers the units' unique ids consecutively, because a gap would reveal that an invisible unit
/// existed.
fn renumber_uids(battle: &mut Battle) {
    let old_uids: Vec<i32> = battle.units.iter().map(|unit| unit.uid).collect();
    let find_new_uid =
        |uid: i32| old_uids.iter().position(|&old_uid| old_uid == uid).map(|index| index as i32);
    for area in &mut battle.areas {
        area.touched_uids = area.touched_uids.iter().filter_map(|&uid| find_new_uid(uid)).collect();
    }
    // In each projectile's list of hit units, the id of a unit that no longer exists becomes -1.
    // The list must keep its length, which counts the hits of a projectile that chains between
    // targets.
    for uid in battle.projectiles.iter_mut().flat_map(|projectile| &mut projectile.hit_uids) {
        *uid = find_new_uid(*uid).unwrap_or(-1);
    }
    (0..).zip(&mut battle.units).for_each(|(uid, unit)| unit.uid = uid);
    battle.next_uid = old_uids.len() as i32;
}

/// Returns whether `context` belongs to a spell of `enemy` whose landing position the other team
/// cannot observe.
pub fn has_hidden_aim(context: &EffectContext, enemy: Team) -> bool {
    !SpellAim.is_public() && context.team == enemy && context.is_spell() && context.target.is_none()
}

/// Returns whether `unit` is a unit of `enemy` that is tunnelling to its hidden deploy position.
pub fn has_hidden_destination(unit: &Unit, enemy: Team) -> bool {
    !TunnelDestination.is_public()
        && unit.team == enemy
        && matches!(unit.motion, Motion::Tunnel { .. })
        && !unit.is_deployed()
}

/// Applies `permute` to the positions of each group of spell projectiles that `enemy` launched
/// together. One projectile of a group can be a decoy, and the opponent cannot tell which.
pub fn permute_simultaneous_projectiles(
    battle: &mut Battle,
    enemy: Team,
    mut permute: impl FnMut(&mut [Point]),
) {
    let are_simultaneous = |first: &Projectile, second: &Projectile| {
        [first, second].iter().all(|projectile| has_hidden_aim(&projectile.context, enemy))
            && (first.first_tick, first.context.start_tick, first.context.origin)
                == (second.first_tick, second.context.start_tick, second.context.origin)
    };
    for group in battle.projectiles.chunk_by_mut(are_simultaneous).filter(|group| group.len() > 1) {
        let mut positions: Vec<_> = group.iter().map(|projectile| projectile.position).collect();
        permute(&mut positions);
        for (projectile, position) in group.iter_mut().zip(positions) {
            projectile.position = position;
        }
    }
}

fn erase_spell_aims(battle: &mut Battle, enemy: Team) {
    permute_simultaneous_projectiles(battle, enemy, |positions| {
        positions.sort_unstable_by_key(|position| (position.x, position.y));
    });
    let projectiles = battle.projectiles.iter_mut().map(|projectile| &mut projectile.context);
    let contexts = projectiles.chain(battle.delayed_steps.iter_mut().map(|step| &mut step.context));
    for context in contexts.filter(|context| has_hidden_aim(context, enemy)) {
        context.point = Point::ZERO;
    }
}

fn erase_tunnel_destinations(battle: &mut Battle, enemy: Team) {
    for unit in battle.units.iter_mut().filter(|unit| has_hidden_destination(unit, enemy)) {
        unit.motion = Motion::Tunnel { to: unit.position };
        (unit.last_position, unit.lane_tower) = (unit.position, Tower::LowX);
        unit.path.clear();
    }
}
