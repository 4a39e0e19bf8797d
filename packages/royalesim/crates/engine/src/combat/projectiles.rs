//! Launches, moves and resolves the projectiles of units and spells.

use crate::rules::{Anchor, Chain, Effect, Id, ProjectileType, UnitKind};
use crate::script::{interpreter, selectors};
use crate::state::effect_context::{EffectContext, EffectSource};
use crate::state::projectile::Projectile;
use crate::{Battle, MAX_OBJECTS, Point, Rules, Scratch, Unit};

/// A projectile without a target unit is reflected if it lands within this distance of an enemy
/// unit that reflects projectiles.
const REFLECTION_RADIUS: i32 = 1500;

impl Projectile {
    /// Returns the total damage that the projectile's `on.land` script deals to a unit of kind
    /// `target_kind`.
    pub(crate) fn compute_damage(&self, rules: &Rules, target_kind: UnitKind) -> i32 {
        let amounts = rules[self.type_id].on.land.iter().map(|step| match &step.effect {
            Effect::Damage(damage) => {
                damage.compute_amount(target_kind, self.context.damage_percent)
            }
            _ => 0,
        });
        amounts.fold(0, i32::saturating_add)
    }
}

/// Creates a projectile, unless the battle has `MAX_OBJECTS` projectiles. A projectile that a unit
/// fires directly starts moving on the next tick; other projectiles start on the current tick.
pub fn launch_projectile(
    battle: &mut Battle,
    rules: &Rules,
    type_id: Id<ProjectileType>,
    mut context: EffectContext,
) {
    if battle.projectiles.len() == MAX_OBJECTS {
        return;
    }
    let stats = &rules[type_id];
    if stats.bounce_distance > 0 {
        let bounce_point =
            context.point + (context.point - context.origin).scale_to_length(stats.bounce_distance);
        context = EffectContext {
            origin: context.point,
            point: bounce_point.clamp_near_arena(),
            target: None,
            ..context
        };
    }
    let start_position = context.get_anchor_point(stats.from);
    let offset = context.point - start_position;
    // Limits a non-homing projectile's start offset to the target distance. Only a homing
    // projectile may start beyond its target and fly backward.
    let start_distance =
        if stats.homing { stats.start_distance } else { stats.start_distance.min(offset.length()) };
    let forward_offset = Point::new(0, stats.start_forward * context.team.get_forward_sign());
    battle.projectiles.push(Projectile {
        type_id,
        position: (start_position + offset.scale_to_length(start_distance) + forward_offset)
            .clamp_near_arena(),
        first_tick: battle.tick + i32::from(context.source == EffectSource::Unit),
        context: EffectContext {
            target: context.target.filter(|_| stats.homing),
            ..context.to_indirect()
        },
        hit_uids: Vec::new(),
    });
}

pub fn update_projectiles(battle: &mut Battle, rules: &Rules, scratch: &mut Scratch) {
    // Projectiles that an impact creates are not updated until the next tick.
    let mut index = 0;
    for _ in 0..battle.projectiles.len() {
        let projectile = &mut battle.projectiles[index];
        if let Some(target) = projectile.context.target {
            projectile.context.point = battle.units[usize::from(target)].position;
        }
        if projectile.first_tick <= battle.tick {
            let speed = rules[projectile.type_id].speed;
            let offset = projectile.context.point - projectile.position;
            let distance = offset.length();
            if distance <= speed {
                let projectile = battle.projectiles.remove(index);
                resolve_impact(battle, rules, scratch, projectile);
                continue;
            }
            projectile.position = projectile.position + offset.scale_by_ratio(speed, distance);
        }
        index += 1;
    }
}

fn resolve_impact(
    battle: &mut Battle,
    rules: &Rules,
    scratch: &mut Scratch,
    projectile: Projectile,
) {
    let stats = &rules[projectile.type_id];
    if let Some(reflected_context) = get_reflection_context(battle, rules, &projectile) {
        launch_projectile(battle, rules, projectile.type_id, reflected_context);
        if projectile.context.is_spell() {
            return;
        }
    }
    scratch.pre_impact_position = Some(projectile.position);
    interpreter::run_script(&stats.on.land, projectile.context, battle, rules, scratch);
    scratch.pre_impact_position = None;
    if let Some(chain) = &stats.chains {
        chain_to_next_target(battle, projectile, chain);
    }
}

/// If `projectile` lands on an enemy that reflects projectiles, returns the reflected projectile's
/// team, origin and target. The target is the shooter or, for a spell, the caster's nearest crown
/// tower.
fn get_reflection_context(
    battle: &Battle,
    rules: &Rules,
    projectile: &Projectile,
) -> Option<EffectContext> {
    // Only a projectile that is launched from the attacker's own position can be reflected.
    if rules[projectile.type_id].from != Anchor::Own {
        return None;
    }
    let EffectContext { team, point, target, actor, .. } = projectile.context;
    let is_reflector = |unit: &&Unit| unit.team != team && rules[unit.type_id].reflects;
    let reflector = match target {
        Some(target) => Some(battle.get_unit(target)).filter(is_reflector),
        None => battle
            .units
            .iter()
            .filter(is_reflector)
            .find(|unit| unit.position.is_within(point, REFLECTION_RADIUS)),
    }?;
    let find_nearest_tower = || {
        selectors::find_nearest_enemy(battle, reflector.team, point, |_, unit| unit.tower.is_some())
    };
    let new_target = if projectile.context.is_spell() { find_nearest_tower() } else { actor }?;
    let reflected_context = EffectContext {
        team: reflector.team,
        origin: reflector.position,
        actor: None,
        ..projectile.context
    };
    Some(reflected_context.with_target(battle, new_target))
}

/// Relaunches a chaining projectile from its impact point toward the next target, if one exists.
fn chain_to_next_target(battle: &mut Battle, mut projectile: Projectile, chain: &Chain) {
    let impact_point = projectile.context.point;
    projectile
        .hit_uids
        .push(projectile.context.target.map_or(-1, |target| battle.get_unit(target).uid));
    let find_nearest_excluding = |excluded_uids: &[i32]| {
        selectors::find_nearest_enemy(battle, projectile.context.team, impact_point, |_, unit| {
            !excluded_uids.contains(&unit.uid)
                && unit.position.is_within(impact_point, chain.max_hop_distance)
                && !(chain.spares_towers && unit.tower.is_some())
        })
    };
    let get_last_hits =
        |count: usize| &projectile.hit_uids[projectile.hit_uids.len().saturating_sub(count)..];
    let next_target = match chain.revisits {
        true => find_nearest_excluding(get_last_hits(2))
            .or_else(|| find_nearest_excluding(get_last_hits(1))),
        false => find_nearest_excluding(&projectile.hit_uids),
    };
    if projectile.hit_uids.len() >= chain.targets as usize {
        let Some(next_type) = &chain.then else { return };
        (projectile.type_id, projectile.hit_uids) = (next_type.id, get_last_hits(2).to_vec());
    }
    if let Some(next_target) = next_target.filter(|_| battle.projectiles.len() < MAX_OBJECTS) {
        let first_tick = battle.tick + 1 + i32::from(chain.pause_ticks);
        let context = EffectContext {
            origin: impact_point,
            ..projectile.context.with_target(battle, next_target)
        };
        battle.projectiles.push(Projectile {
            position: impact_point,
            context,
            first_tick,
            ..projectile
        });
    }
}
