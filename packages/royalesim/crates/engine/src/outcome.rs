//! The win condition, and the tiebreak that decides a battle that ends with equal crowns.

use crate::{Battle, Outcome, Rules, Team, Tower};

/// Returns the lowest hitpoints among the remaining crown towers of `team`, or 0 if none remains.
fn get_min_tower_hp(battle: &Battle, team: Team) -> i32 {
    let towers = Tower::ALL.into_iter().filter_map(|tower| battle.get_tower(team, tower));
    towers.map(|tower| tower.hp).min().unwrap_or(0)
}

/// Runs one tick of the tiebreak. Removes everything except crown towers at `clear_tick`, and
/// drains the towers' hitpoints from `drain_tick`.
pub fn update_tiebreak(battle: &mut Battle, rules: &Rules) {
    let tiebreak = &rules.tiebreak;
    if battle.tick == tiebreak.clear_tick {
        let non_towers = (0..).zip(&battle.units).filter(|(_, unit)| unit.tower.is_none());
        battle.remove_units(&non_towers.map(|(index, _)| index).collect::<Vec<_>>());
        battle.projectiles.clear();
        battle.areas.clear();
        battle.delayed_steps.clear();
        battle.activations.clear();
    } else if battle.tick >= tiebreak.drain_tick {
        let [blue_min_hp, red_min_hp] = Team::BOTH.map(|team| get_min_tower_hp(battle, team));
        if blue_min_hp != red_min_hp || battle.tick == tiebreak.drain_tick {
            let drain = tiebreak.get_drain_per_tick(blue_min_hp.min(red_min_hp));
            battle.units.iter_mut().for_each(|tower| tower.hp = (tower.hp - drain).max(0));
        }
    }
}

/// Sets `battle.outcome` if the battle ends on this tick.
pub fn check_win_condition(battle: &mut Battle, rules: &Rules) {
    let is_king_destroyed = battle.players.iter().any(|player| player.towers[0].is_none());
    if !is_king_destroyed && battle.tick + 1 < rules.clock.overtime_tick {
        return;
    }
    let [blue_crowns, red_crowns] = Team::BOTH.map(|team| battle.count_crowns(team));
    let is_exact_tie = || {
        battle.tick >= rules.tiebreak.draw_tick
            && get_min_tower_hp(battle, Team::Blue) == get_min_tower_hp(battle, Team::Red)
    };
    if blue_crowns != red_crowns {
        battle.outcome =
            Some(Outcome::Won(if blue_crowns > red_crowns { Team::Blue } else { Team::Red }));
    } else if is_king_destroyed || is_exact_tie() {
        battle.outcome = Some(Outcome::Draw);
    }
}
