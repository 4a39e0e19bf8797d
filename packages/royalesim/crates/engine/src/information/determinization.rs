//! Determinization: samples the hidden state of an [`InformationSet`] to get a playable battle.

use arrayvec::ArrayVec;

use super::information_set::{
    find_unknown_queue_range, has_hidden_aim, has_hidden_destination,
    permute_simultaneous_projectiles,
};
use crate::InformationCategory::{Abilities, Deck, Elixir, Forms, Hand, Queue, RandomState};
use crate::commands::abilities;
use crate::pathfinding::cost_grid::MovementType;
use crate::rules::{Anchor, CardId, Form, Placement};
use crate::state::battle::Random;
use crate::state::player::{DeckSlot, ResolvedPlay};
use crate::{
    Battle, DECK_SIZE, EffectContext, HAND_SIZE, InformationSet, MAX_ABILITIES, MAX_ELIXIR, Motion,
    ObservedHistory, Point, Projectile, ROWS, Rules, Scratch, TILE, Team, Tower, Unit,
};

/// The weight of a likely position when sampling the hidden destination of an enemy spell or
/// tunnelling unit. Any other position has weight 1.
const LIKELY_TARGET_WEIGHT: usize = 60;
/// When a tunnelling unit's hidden destination is sampled, a tower in the other lane counts as
/// unlikely once the unit is within this distance of that tower.
const LANE_COMMITMENT_DISTANCE: i32 = 22 * TILE;

// `sample_battle` always overwrites the opponent's state listed below, which is correct only while
// that state is hidden. Compilation fails if any of it is declared observable.
const _: () = assert!(
    !(Deck.is_public()
        || Hand.is_public()
        || Queue.is_public()
        || Elixir.is_public()
        || Forms.is_public()
        || Abilities.is_public()
        || RandomState.is_public())
);

impl InformationSet {
    /// Returns a complete battle, chosen by `seed`, that is consistent with this information set.
    pub fn sample_battle(self, rules: &Rules, scratch: &mut Scratch, seed: u64) -> Battle {
        let Self { mut battle, team, histories } = self;
        let (enemy, mut random) = (team.get_enemy(), Random(seed));
        let unknown_range = find_unknown_queue_range(&battle, team, &histories[team]);
        random.shuffle(&mut battle.players[team].queue[unknown_range]);
        sample_enemy_player(&mut battle, rules, enemy, &histories[enemy], &mut random);
        sample_spell_aims(&mut battle, rules, enemy, &mut random);
        sample_tunnel_destinations(&mut battle, rules, scratch, enemy, &mut random);
        battle.random = random;
        debug_assert_eq!(battle.check_invariants(rules), Ok(()));
        battle
    }
}

/// Samples one of the (position, weight) `choices`, with probability proportional to its weight.
fn sample_weighted(choices: &[(Point, usize)], random: &mut Random) -> Option<Point> {
    let total_weight: usize = choices.iter().map(|(_, weight)| weight).sum();
    let (threshold, mut cumulative_weight) = (random.sample_below(total_weight.max(1)), 0);
    let choice = choices.iter().find(|(_, weight)| {
        cumulative_weight += weight;
        cumulative_weight > threshold
    });
    choice.map(|&(position, _)| position)
}

/// Samples an enemy deck that contains every card seen in `history`, ordered as the hand and then
/// the queue. The four most recent plays are at the back of the queue, and the other cards are
/// shuffled.
fn sample_deck(
    rules: &Rules,
    history: &ObservedHistory,
    random: &mut Random,
) -> ArrayVec<CardId, DECK_SIZE> {
    let mut candidates: Vec<CardId> = (0..rules.cards.len()).map(CardId::new).collect();
    random.shuffle(&mut candidates);
    let mut deck: ArrayVec<CardId, DECK_SIZE> = ArrayVec::new();
    let is_champion = |card: &CardId| rules[*card].get_ability(Form::Base).is_some();
    let known = history.recent_cards.iter().chain(&history.seen_cards).map(|&card| (card, true));
    for (card, is_known) in known.chain(candidates.into_iter().map(|card| (card, false))) {
        let is_second_champion = is_champion(&card) && deck.iter().any(is_champion);
        if !deck.is_full() && !deck.contains(&card) && (is_known || !is_second_champion) {
            deck.push(card);
        }
    }
    let queued_count =
        deck.iter().take(HAND_SIZE).filter(|card| history.recent_cards.contains(card)).count();
    random.shuffle(&mut deck[queued_count..]);
    deck.reverse();
    deck
}

/// Samples `enemy`'s deck, and infers its elixir, last play, evolutions, heroes and abilities from
/// the observed plays in `history`.
fn sample_enemy_player(
    battle: &mut Battle,
    rules: &Rules,
    enemy: Team,
    history: &ObservedHistory,
    random: &mut Random,
) {
    let deck = sample_deck(rules, history, random);
    let player = &mut battle.players[enemy];
    player.deck[..deck.len()].copy_from_slice(&deck);
    player.hand = std::array::from_fn(|slot| Some(slot as DeckSlot));
    player.queue = (HAND_SIZE as DeckSlot..DECK_SIZE as DeckSlot).collect();
    player.elixir = history.elixir.clamp(0, MAX_ELIXIR);
    let mirror_target =
        history.recent_cards.iter().find(|&&card| rules[card].get_placement() != Placement::Mirror);
    player.last_play = mirror_target.map(|&card| ResolvedPlay {
        card,
        level: player.tower_level,
        cost: rules[card].elixir,
        is_lesser: false,
        form: Form::Base,
    });
    let units = battle.units.iter().filter(|unit| unit.team == enemy && unit.form != Form::Base);
    let forms_on_board = units.filter_map(|unit| Some((unit.card?, unit.form, 0)));
    for (card, form, play_count) in forms_on_board.chain(history.seen_forms.iter().copied()) {
        let slot = deck.iter().position(|&deck_card| deck_card == card);
        if let Some(slot) = slot.filter(|_| rules[card].get_script(form).is_some()) {
            let evolution = rules[card].evolution.as_ref().filter(|_| form == Form::Evolution);
            let charge =
                evolution.map_or(0, |evolution| play_count.rem_euclid(evolution.cycles + 1));
            (player.forms[slot], player.evolution_charges[slot]) = (form, charge as u8);
        }
    }
    let slots = abilities::find_ability_slots(rules, &player.deck, &player.forms);
    player.ability_slots = slots.into_iter().take(MAX_ABILITIES).collect();
}

fn is_same_cast(first: &EffectContext, second: &EffectContext) -> bool {
    first.team == second.team && first.start_tick == second.start_tick
}

fn sample_spell_aims(battle: &mut Battle, rules: &Rules, enemy: Team, random: &mut Random) {
    permute_simultaneous_projectiles(battle, enemy, |positions| random.shuffle(positions));
    for index in 0..battle.projectiles.len() {
        let projectile = &battle.projectiles[index];
        if has_hidden_aim(&projectile.context, enemy) {
            let earlier_in_volley = battle.projectiles[..index].iter().find(|other| {
                other.type_id == projectile.type_id
                    && is_same_cast(&other.context, &projectile.context)
            });
            battle.projectiles[index].context.point = match earlier_in_volley {
                Some(earlier) => earlier.context.point,
                None => sample_projectile_aim(battle, rules, projectile, random),
            };
        }
    }
    // The observing team cannot see where an enemy spell's delayed effects will land. Each one gets
    // the target position of the same spell's projectile or the origin of its area effect, or else
    // the position of a random tower of the observing team.
    let fallback = sample_weighted(&get_tower_weights(battle, enemy.get_enemy(), None), random);
    for step in battle.delayed_steps.iter_mut().filter(|step| has_hidden_aim(&step.context, enemy))
    {
        let projectiles = battle.projectiles.iter().map(|projectile| &projectile.context);
        let aims = projectiles.map(|context| (context, context.point));
        let origins = battle.areas.iter().map(|area| (&area.context, area.context.origin));
        let same_cast = aims
            .chain(origins)
            .find(|(context, _)| context.is_spell() && is_same_cast(context, &step.context));
        step.context.point = same_cast.map(|(_, point)| point).or(fallback).unwrap_or_default();
    }
}

/// Samples the hidden landing tile of an enemy spell `projectile` along its line of flight,
/// favouring tiles near units that it could hit. A projectile that is not launched from the king
/// tower has a fixed path, so its landing position is computed instead.
fn sample_projectile_aim(
    battle: &Battle,
    rules: &Rules,
    projectile: &Projectile,
    random: &mut Random,
) -> Point {
    let (stats, caster) = (&rules[projectile.type_id], projectile.context.team);
    let position = projectile.position;
    if stats.from != Anchor::Own {
        let flown = stats.speed.saturating_mul((battle.tick - projectile.first_tick).max(0));
        let remaining = (stats.start_forward.abs() - flown).max(0) * -stats.start_forward.signum();
        return (position + Point::new(0, remaining * caster.get_forward_sign())).clamp_to_arena(0);
    }
    let direction = position - projectile.context.origin;
    let ray = (1..4 * ROWS).map(|step| position + direction.scale_to_length(step * TILE / 2));
    let get_weight = |tile: Point| {
        let is_target = |unit: &Unit| unit.team != caster && unit.position.is_within(tile, TILE);
        if battle.units.iter().any(is_target) { LIKELY_TARGET_WEIGHT } else { 1 }
    };
    let tiles = ray.take_while(|point| point.is_in_arena()).map(Point::snap_to_tile);
    let choices: Vec<_> = tiles.map(|tile| (tile, get_weight(tile))).collect();
    sample_weighted(&choices, random).unwrap_or(position.clamp_to_arena(0))
}

/// Returns the position and sampling weight of each standing tower of `team`. A princess tower has
/// `LIKELY_TARGET_WEIGHT`, unless the position `attacker` is in the other lane and within
/// `LANE_COMMITMENT_DISTANCE` of the tower. Every other tower has weight 1.
fn get_tower_weights(battle: &Battle, team: Team, attacker: Option<Point>) -> Vec<(Point, usize)> {
    let towers = Tower::ALL.into_iter().filter_map(|tower| battle.get_tower(team, tower));
    let get_weight = |unit: &Unit| {
        let is_other_lane = attacker.is_some_and(|attacker| {
            attacker.is_in_left_half() != unit.position.is_in_left_half()
                && attacker.is_within(unit.position, LANE_COMMITMENT_DISTANCE)
        });
        if unit.tower == Some(Tower::King) || is_other_lane { 1 } else { LIKELY_TARGET_WEIGHT }
    };
    towers.map(|unit| (unit.position, get_weight(unit))).collect()
}

/// Gives each of `enemy`'s tunnelling units a random destination beside an opposing tower.
fn sample_tunnel_destinations(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    enemy: Team,
    random: &mut Random,
) {
    for index in 0..battle.units.len() {
        let unit = &battle.units[index];
        if !has_hidden_destination(unit, enemy) {
            continue;
        }
        let start = unit.position;
        let towers = get_tower_weights(battle, enemy.get_enemy(), Some(start));
        let tower = sample_weighted(&towers, random).unwrap_or(start);
        let offset = Point::from_polar(random.sample_below(360) as i32, 2 * TILE);
        let requested = (tower + offset).clamp_to_arena(TILE / 2);
        let destination = unit
            .card
            .and_then(|card| battle.resolve_placement(rules, enemy, card, requested).ok())
            .unwrap_or(requested);
        let unit = &mut battle.units[index];
        unit.motion = Motion::Tunnel { to: destination };
        unit.lane_tower = Tower::get_princess(destination.is_in_left_half());
        let no_obstacles = Default::default();
        unit.path = scratch.path_cache.find_path(
            rules,
            &no_obstacles,
            start.to_cell(),
            destination.to_cell(),
            MovementType::Tunneller,
        );
    }
}
