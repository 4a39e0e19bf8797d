//! Converts a battle to rows of the state tables (`Frames`), in the position units and tower order
//! of the Python interface.

use engine::rules::{Anchor, CardId, Effect, Form, Selector, Step, UnitKind, UnitType};
use engine::{
    Area, Battle, Command, EffectContext, Footprint, Outcome, PlayResult, Point, Projectile, Rules,
    Team, Tower, Unit,
};
use features::frames::{self as rows, Frames, NONE, kind, motion, status};

/// The factor that converts an engine coordinate to a coordinate of the Python interface.
pub const SCALE: i32 = rows::TILE / engine::TILE;

pub fn to_engine_position(x: i32, y: i32) -> Point {
    Point::new(x.div_euclid(SCALE), y.div_euclid(SCALE))
}

fn to_frame_position(point: Point) -> [i32; 2] {
    [point.x * SCALE, point.y * SCALE]
}

pub fn encode_footprint(Footprint { min_corner, max_corner }: Footprint) -> [i32; 4] {
    [min_corner.x, min_corner.y, max_corner.x, max_corner.y].map(|length| length * SCALE)
}

/// Returns the king, left and right towers from `team`'s perspective. The permutation is its own
/// inverse, so it converts both to and from the arena order (king, low x, high x).
pub fn get_towers_in_owner_order(team: Team) -> [Tower; 3] {
    match team {
        Team::Blue => Tower::ALL,
        Team::Red => [Tower::King, Tower::HighX, Tower::LowX],
    }
}

fn encode_card_id(card: Option<CardId>) -> i32 {
    card.map_or(NONE, |card| card.0.into())
}

fn encode_entity_kind(unit: &UnitType) -> i32 {
    match unit.kind {
        UnitKind::Troop => kind::TROOP,
        UnitKind::Building => kind::BUILDING,
        UnitKind::KingTower => kind::KING_TOWER,
        UnitKind::PrincessTower => kind::PRINCESS_TOWER,
    }
}

/// Returns the row of the `plays` table for a command and its `result`. `x` and `y` are in the
/// position units of the Python interface.
pub fn encode_play(tick: i32, [team, hand_slot, x, y]: [i32; 4], result: PlayResult) -> rows::Play {
    let [x, y] = if result.status == engine::Status::Ok {
        to_frame_position(result.position)
    } else {
        [x, y]
    };
    let (card_id, status) = (encode_card_id(result.card), result.status as i32);
    rows::Play { game: 0, team, hand_slot, card_id, status, tick, x, y, cost: result.cost }
}

pub fn decode_command([team, hand_slot, x, y]: [i32; 4]) -> Command {
    Command { team, hand_slot, position: to_engine_position(x, y) }
}

pub fn encode_death(rules: &Rules, death: &engine::DeathEvent) -> rows::Death {
    let [x, y] = to_frame_position(death.position);
    rows::Death {
        game: 0,
        uid: death.uid,
        team: death.team as i32,
        kind: encode_entity_kind(&rules[death.type_id]),
        card_id: encode_card_id(death.card),
        tick: death.tick,
        x,
        y,
        elixir_milli: death.elixir_value_milli,
    }
}

pub fn encode_elixir_event(event: &engine::ElixirEvent) -> rows::LedgerEntry {
    let engine::ElixirEvent { tick, team, card, elixir_milli, form } = *event;
    let (team, form) = (team as i32, form as i32);
    rows::LedgerEntry { game: 0, team, card_id: encode_card_id(card), tick, elixir_milli, form }
}

/// Appends `battle` as one game to every table except the event tables (plays, ledger, deaths).
pub fn write_state(frames: &mut Frames, battle: &Battle, rules: &Rules) {
    frames.games.push(encode_game(battle, rules));
    frames.players.push(Team::BOTH.map(|team| encode_player(battle, rules, team)));
    frames.entities.push_game(battle.units.iter().map(|unit| encode_entity(battle, rules, unit)));
    frames.buffs.push_game(battle.units.iter().flat_map(|unit| {
        unit.buffs.iter().map(|active| rows::Buff {
            game: 0,
            uid: unit.uid,
            buff_id: active.buff.0.into(),
            ms_left: i32::from(active.remaining_ticks) * engine::TICK_MS,
        })
    }));
    write_spells(frames, battle, rules);
    write_projectiles(frames, battle, rules);
}

/// Returns whether the area effect `area` moves in an aimed direction. Such an area effect is
/// listed in the `projectiles` table instead of the `spells` table.
fn is_rolling_attack(rules: &Rules, area: &Area) -> bool {
    rules[area.type_id].rolls.is_some_and(|roll| roll.aimed_from.is_some())
}

fn write_spells(frames: &mut Frames, battle: &Battle, rules: &Rules) {
    let in_flight = battle.projectiles.iter().filter(|projectile| projectile.context.is_spell());
    let in_flight = in_flight.map(|projectile| encode_projectile_spell(battle, rules, projectile));
    // A spell that consists of several area effects gets one row in the `spells` table, which
    // describes the first area effect.
    let is_same_spell = |first: &Area, second: &Area| {
        (first.position, first.context.start_tick, first.context.team)
            == (second.position, second.context.start_tick, second.context.team)
    };
    // An area effect of size 0 only serves as a timer, so it is omitted from the `spells` table.
    let has_row = |area: &&Area| {
        !is_rolling_attack(rules, area) && get_extent(&rules[area.type_id].covers) > 0
    };
    let areas = battle.areas.chunk_by(is_same_spell).map(|areas| &areas[0]).filter(has_row);
    frames.spells.push_game(in_flight.chain(areas.map(|area| encode_area_spell(rules, area))));
}

fn write_projectiles(frames: &mut Frames, battle: &Battle, rules: &Rules) {
    let in_flight = battle.projectiles.iter().filter(|projectile| !projectile.context.is_spell());
    let in_flight = in_flight.map(|projectile| {
        encode_projectile(
            battle,
            projectile.position,
            &projectile.context,
            get_splash_radius(rules, projectile),
        )
    });
    let rolling = battle.areas.iter().filter(|area| is_rolling_attack(rules, area)).map(|area| {
        encode_projectile(battle, area.position, &area.context, rules[area.type_id].covers.radius)
    });
    frames.projectiles.push_game(in_flight.chain(rolling));
}

fn encode_game(battle: &Battle, rules: &Rules) -> rows::Game {
    let clock = &rules.clock;
    let ended_in_regulation = battle.tick == clock.overtime_tick && battle.outcome.is_some();
    rows::Game {
        tick: battle.tick,
        regular_ticks: clock.overtime_tick,
        overtime_ticks: clock.tiebreak_tick - clock.overtime_tick,
        elixir_rate: clock.periods.get_period(battle.tick).rate,
        overtime: (battle.tick >= clock.overtime_tick && !ended_in_regulation).into(),
        game_over: battle.outcome.is_some().into(),
        winner: match battle.outcome {
            None => NONE,
            Some(Outcome::Won(team)) => team as i32,
            Some(Outcome::Draw) => 2,
        },
    }
}

fn encode_player(battle: &Battle, rules: &Rules, team: Team) -> rows::Player {
    let player = &battle.players[team];
    // Checking whether a card can be placed anywhere is slow, so it is skipped once the battle is
    // over. A batch may encode the same finished battle on every step.
    let has_no_free_position =
        |card| battle.outcome.is_none() && !battle.has_free_position(rules, team, card);
    let mut row = rows::Player {
        elixir_milli: player.elixir / (engine::ELIXIR / 1000),
        next_card: player.get_next_card().0.into(),
        crowns: battle.count_crowns(team),
        king_active: player.is_king_active(battle.tick).into(),
        mirror_target: encode_card_id(player.last_play.map(|play| play.card)),
        pending_cost: (player.elixir - player.get_available_elixir()) / engine::ELIXIR,
        deck: player.deck.map(|card| card.0.into()),
        tower_troop: player.tower_troop.0.into(),
        ..Default::default()
    };
    for (slot, tower) in get_towers_in_owner_order(team).into_iter().enumerate() {
        row.tower_hp[slot] = battle.get_tower(team, tower).map_or(0, |unit| unit.hp);
        row.tower_max_hp[slot] = player.get_tower_max_hp(rules, tower);
    }
    for (slot, card) in player.get_hand().into_iter().enumerate() {
        let play = player.resolve_play(rules, slot).ok();
        row.hand[slot] = encode_card_id(card);
        row.hand_costs[slot] = play.map_or(NONE, |play| play.cost);
        row.hand_blocked[slot] = play
            .is_some_and(|play| {
                battle.has_command_this_tick(team) || has_no_free_position(play.card)
            })
            .into();
        row.hand_pending[slot] = player.has_pending_command(slot).into();
    }
    for (slot, &form) in player.forms.iter().enumerate().filter(|(_, form)| **form != Form::Base) {
        row.forms[slot] = form as i32;
        row.next_forms[slot] = player.get_next_form(rules, slot) as i32;
        row.evo_plays[slot] = player.evolution_charges[slot].into();
        let evolution = rules[player.deck[slot]].evolution.as_ref();
        row.evo_cycle[slot] =
            evolution.filter(|_| form == Form::Evolution).map_or(0, |evolution| evolution.cycles);
    }
    for (index, button) in
        (0..).map_while(|index| Some((index, battle.get_ability_state(rules, team, index)?)))
    {
        let is_blocked = battle.has_command_this_tick(team)
            || player.has_pending_command(engine::HAND_SIZE + index);
        row.buttons += 1;
        row.ability_available[index] = (button.get_ready_owner().is_ok() && !is_blocked).into();
        row.ability_spent[index] = button.is_spent.into();
        row.ability_cost[index] = button.cost;
        row.ability_card[index] = button.card.0.into();
        row.ability_cooldown[index] = button.cooldown_ticks;
    }
    row
}

#[inline(always)]
fn encode_entity(battle: &Battle, rules: &Rules, unit: &Unit) -> rows::Entity {
    let stats = &rules[unit.type_id];
    let [x, y] = to_frame_position(unit.position);
    let iter_speed_percents = || unit.buffs.iter().map(|active| rules[active.buff].walk_percent);
    let ability_ticks = unit.get_active_ability_ticks(rules, battle.tick);
    let is_flying = stats.is_flying() && unit.is_airborne(rules);
    let flags = [
        (unit.form == Form::Evolution, status::EVOLVED),
        (unit.form == Form::Hero, status::HERO),
        (ability_ticks > 0, status::ABILITY_ACTIVE),
        (unit.has_ability_charge(rules), status::UNSPENT),
        (stats.is_flying() && !is_flying, status::GROUNDED),
        (unit.hidden_ticks.is_some(), status::HIDDEN),
        (unit.is_underground(), status::UNDERGROUND),
        (unit.is_invisible(), status::INVISIBLE),
        (stats.intangible, status::INTANGIBLE),
        (unit.is_copy, status::CLONE),
        (unit.wind_up_ticks > 0, status::WINDUP),
        (unit.is_charged(), status::CHARGED),
        (iter_speed_percents().any(|rate| rate > 100), status::RAGED),
        (iter_speed_percents().any(|rate| (1..100).contains(&rate)), status::SLOWED),
    ];
    rows::Entity {
        game: 0,
        uid: unit.uid,
        team: unit.team as i32,
        kind: encode_entity_kind(stats),
        card_id: encode_card_id(unit.card),
        tower_slot: unit
            .tower
            .map_or(NONE, |tower| get_towers_in_owner_order(unit.team)[tower as usize] as i32),
        x,
        y,
        hp: unit.hp,
        max_hp: unit.max_hp,
        radius: stats.radius * SCALE,
        flying: is_flying.into(),
        deploy_ticks: i32::from(unit.wait_ticks) + i32::from(unit.deploy_ticks),
        stun_ticks: unit.get_stun_ticks(rules).into(),
        knockback_ticks: unit.get_knockback_ticks(),
        footprint: Footprint::from_unit(unit, rules).map_or([0; 4], encode_footprint),
        target_uid: unit.target.map_or(NONE, |index| battle.get_unit(index).uid),
        attack_phase: if unit.attack_progress_ms == 0 {
            0
        } else {
            1 + i32::from(unit.reload_ms > 0 && unit.has_shot_at_target)
        },
        facing: [unit.facing.x, unit.facing.y],
        shield: unit.shield,
        status_flags: flags.iter().map(|&(is_set, bit)| i32::from(is_set) * bit).sum(),
        level: unit.level.into(),
        unit_type: unit.type_id.0.into(),
        last_stunned_tick: unit.last_stunned_tick,
        elixir_milli: unit.elixir_value_milli,
        mount_uid: unit.mount.map_or(NONE, |index| battle.get_unit(index).uid),
        ability_ticks,
    }
}

fn encode_spell(
    context: &EffectContext,
    motion: i32,
    position: Point,
    aim: Point,
    radius: i32,
) -> rows::Spell {
    let ([x, y], [aim_x, aim_y]) = (to_frame_position(position), to_frame_position(aim));
    let (team, card_id, radius) =
        (context.team as i32, encode_card_id(context.card), radius * SCALE);
    let form = context.form as i32;
    rows::Spell { team, card_id, motion, x, y, aim_x, aim_y, radius, form, ..Default::default() }
}

fn get_extent(shape: &Selector) -> i32 {
    shape.radius + shape.half_width
}

fn get_splash_radius(rules: &Rules, projectile: &Projectile) -> i32 {
    get_effect_radius(rules, &rules[projectile.type_id].on.land)
}

/// Returns the largest effect radius among the effects in the card script `script`.
pub fn get_effect_radius(rules: &Rules, script: &[Step]) -> i32 {
    let radii = script.iter().map(|step| match &step.effect {
        Effect::Area(area_effect) => get_extent(&rules[area_effect.area.id].covers),
        _ => step.to.as_ref().map_or(0, get_extent),
    });
    radii.max().unwrap_or(0)
}

fn encode_projectile_spell(battle: &Battle, rules: &Rules, projectile: &Projectile) -> rows::Spell {
    let is_from_king_tower = rules[projectile.type_id].from == Anchor::Own;
    let motion = if is_from_king_tower { motion::FLIGHT } else { motion::AIRBORNE };
    let ticks_flown = battle.tick.saturating_sub(projectile.first_tick);
    let radius = get_splash_radius(rules, projectile);
    rows::Spell {
        ticks_flown,
        ..encode_spell(
            &projectile.context,
            motion,
            projectile.position,
            projectile.context.point,
            radius,
        )
    }
}

fn encode_area_spell(rules: &Rules, area: &Area) -> rows::Spell {
    let kind = &rules[area.type_id];
    let motion = match kind.lingers {
        _ if kind.rolls.is_some() => motion::ROLLING,
        _ if kind.picks_healthiest => motion::STRIKES,
        Some(lingers) if lingers.first_tick == lingers.last_tick => motion::FUSE,
        _ if kind.on.pulse.is_empty() && kind.on.touch.is_empty() => motion::SCHEDULED,
        Some(_) => motion::PULSING,
        None => motion::AREA,
    };
    let EffectContext { origin, point, .. } = area.context;
    let radius = if kind.grows { area.get_radius(kind) } else { get_extent(&kind.covers) };
    rows::Spell {
        delay_ticks: kind.lingers.map_or(0, |_| area.get_remaining_ticks(rules)),
        travelled: (area.position.y - origin.y).abs() * SCALE,
        length: (point.y - origin.y).abs() * SCALE,
        hits: area.touched_uids.len() as i32,
        ticks_flown: area.age_ticks,
        ..encode_spell(&area.context, motion, area.position, point, radius)
    }
}

fn encode_projectile(
    battle: &Battle,
    position: Point,
    context: &EffectContext,
    splash: i32,
) -> rows::Projectile {
    let ([x, y], [aim_x, aim_y]) = (to_frame_position(position), to_frame_position(context.point));
    rows::Projectile {
        game: 0,
        team: context.team as i32,
        x,
        y,
        aim_x,
        aim_y,
        target_uid: context.target.map_or(NONE, |index| battle.get_unit(index).uid),
        splash: splash * SCALE,
        firer_card_id: encode_card_id(context.card),
    }
}
