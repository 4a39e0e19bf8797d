//! Tests that extreme card data is either rejected on load or simulated without a panic.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;

use engine::{Battle, Command, MAX_OBJECTS, Rules, Scratch, Setup};
use toml::Value;

use crate::random_battles::{RandomMatch, SeededRng, charge_evolutions, iter_seeds, sample_setup};
use crate::scene::*;

/// Applies `patch`, plays a Knight for each team at the left bridge, and runs 50 ticks.
fn play_knights(patch: &str) -> Battle {
    let rules = compile_patched_rules(patch).unwrap();
    let mut battle = Battle::new(&rules, &Setup { start_tick: 100, ..create_setup() }, 0).unwrap();
    for (team, row) in [(0, 14), (1, 17)] {
        battle.submit_command(&rules, Command { team, hand_slot: 0, position: tile(3, row) });
    }
    battle.run_ticks(&rules, &mut Scratch::default(), 50);
    assert_eq!(battle.check_invariants(&rules), Ok(()), "{patch}");
    battle
}

#[test]
fn recursive_spawn_stops_at_max_objects() {
    let patch = "unit.Knight.on.arrive = [{ spawn = 'Knight', count = 64, wait_ms = 9000 }]";
    assert_eq!(play_knights(patch).units.len(), MAX_OBJECTS);
}

#[test]
fn recursive_scripts_terminate() {
    let area_selector = "to = { radius_tiles = 30 }";
    for patch in [
        "unit.Knight.on.arrive = [{ drain_percent = 100, at = 'self' }]
        unit.Knight.on.death = [{ spawn = 'Knight', count = 2 }]"
            .into(),
        format!("unit.Knight.on.hurt = [{{ damage = 0, {area_selector} }}, {{ damage = 0 }}]"),
        format!(
            "unit.Knight.on.arrive = [{{ launch = 'MusketBall' }}]
            projectile.MusketBall.on.land = [{{ launch = 'MusketBall', {area_selector} }}]"
        ),
        "unit.Knight.on.arrive = [{ area = 'Zap' }]
        area.Zap.on.end = [{ area = 'Zap', count = 64 }, { area = 'Zap', after_ms = 50 }]"
            .into(),
        "unit.Knight.shield = 1
        unit.Knight.on.shield_break = [{ shield = 1, at = 'self' }, { damage = 9 }]"
            .into(),
        "unit.Knight.on.attack = [{ damage = 9999 }]
        unit.Knight.on.kill = [{ spawn = 'Knight' }, { damage = 9999, to = { kin = true } }]"
            .into(),
        "unit.Knight.on.arrive = [{ drain_percent = 100, after_ms = 1000 }, { spawn = 'Bat' }]
        unit.Bat.on.witness = [{ spawn = 'Bat', count = 2 }, { drain_percent = 100, at = 'self' }]"
            .into(),
        "unit.Knight.on.arrive = [{ launch = 'LastBounce' }]
        projectile.LastBounce.on.land = [{ launch = 'LastBounce' }, { launch = 'LastBounce' }]
        projectile.LastBounce.tiles_per_second = 200"
            .into(),
        "unit.Knight.on.arrive = [{ launch = 'WeakBolt', to = { anywhere = true } }]
        projectile.WeakBolt.tiles_per_second = 200
        projectile.WeakBolt.chains = { targets = 1, hop_tiles = 30, spares_towers = false }
        projectile.WeakBolt.on.land = [{ launch = 'WeakBolt' }]"
            .into(),
        format!(
            "unit.Knight.on.arrive = {}[{{ tally = 1 }}]{}",
            "[{ to = { anywhere = true }, do = ".repeat(12),
            " }]".repeat(12)
        ),
    ] {
        assert_eq!(play_knights(&patch).tick, 150, "{patch}");
    }
}

#[test]
fn deeply_nested_steps_and_invalid_tower_troops_are_rejected() {
    let nested =
        format!("unit.Knight.on.hurt = {}[]{}", "[{ do = ".repeat(5000), " }]".repeat(5000));
    for patch in [&nested, "[tower_troop.Empty]", "tower_troop.Princess.king = 'Knight'"] {
        assert!(compile_patched_rules(patch).is_err());
    }
}

#[test]
fn effects_can_target_all_units_including_towers() {
    for effect in [
        "capture = true",
        "taunt_ms = 600000",
        "levels = 15",
        "levels = -15",
        "become = 'Cannon', renewed = true",
        "move = { to = 'across', offset_tiles = [9, 9] }",
        "move = { to = 'source', tiles_per_second = 200, through = 'underground' }",
        "move = { to = 'home', tiles_per_second = 0.02, through = 'air' }",
        "area = 'Tether'",
        "area = 'Headwind', offset_tiles = [-9, -9], ahead_tiles = 9",
    ] {
        let format_step =
            |side| format!("{{ {effect}, to = {{ anywhere = true, side = '{side}' }} }}");
        let patch = format!(
            "unit.Knight = {{ timer.pause_ms = 100, on.timer = [{}, {}] }}
            area.Headwind = {{ follows = 'target', ahead_tiles = -9, grows = true, spans = true }}",
            format_step("enemies"),
            format_step("friends")
        );
        assert_eq!(play_knights(&patch).tick, 150, "{effect}");
    }
}

#[test]
fn out_of_bounds_spawn_is_clamped_to_arena_for_every_placement() {
    for placement in ["formation", "ring", "burst", "front", "beside", "scattered", "riding"] {
        let patch = format!(
            "card.Knight.play = [{{ launch = 'LastBounce' }}]
            [projectile.LastBounce]
            bounces_tiles = 4
            tiles_per_second = 200
            on.land = [{{ spawn = 'Bat', place = '{placement}' }}, {{ launch = 'LastBounce' }}]"
        );
        assert!(play_knights(&patch).units.len() > 20, "{placement}");
    }
}

#[test]
fn scripts_cannot_make_crown_tower_invisible_or_immune() {
    let patch = "unit.Knight.on.arrive = [
        { to = { anywhere = true }, do = [{ invisible_ms = 50 }, { immune_ms = 50 }] },
        { to = { anywhere = true }, damage = 10, after_ms = 500 },
    ]";
    for tower in &play_knights(patch).units[..6] {
        assert!(!tower.is_invisible() && tower.hp < tower.max_hp);
    }
}

/// Calls `visit` with each number in `value` and the key that contains the number.
fn visit_numbers(value: &mut Value, key: &str, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Table(table) => {
            table.iter_mut().for_each(|(key, item)| visit_numbers(item, key, visit))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit_numbers(item, key, visit)),
        Value::Integer(_) | Value::Float(_) => visit(key, value),
        _ => {}
    }
}

fn try_compile_entries(entries: &Value) -> Option<Rules> {
    let format_line = |(key, value): (&String, &Value)| match key.split_once('.') {
        Some((section, name)) => format!("{section}.{name:?} = {value}\n"),
        None => format!("{key} = {value}\n"),
    };
    compile_patched_rules(&entries.as_table()?.iter().map(format_line).collect::<String>()).ok()
}

/// Returns rules in which 4 random numeric keys of the card data are set, in about half of their
/// occurrences, to the largest or smallest candidate value that passes validation.
fn sample_extreme_rules(rng: &mut SeededRng) -> Rules {
    const HIGH_VALUES: [f64; 13] =
        [2e9, 6e5, 1e5, 65_535., 1e4, 1e3, 255., 200., 64., 30., 15., 9., 4.];
    const LOW_VALUES: [f64; 10] = [-2e9, -1e4, -360., -15., -9., 0., 0.01, 0.02, 1., 50.];
    let (mut entries, mut keys) = (Value::Table(RULES.entries.clone()), BTreeSet::new());
    visit_numbers(&mut entries, "", &mut |key, _| keys.extend([key.to_owned()]));
    let keys = Vec::from_iter(keys);
    for _ in 0..4 {
        let selected_key = &keys[rng.sample_index(keys.len())];
        let candidates: &[f64] = if rng.sample_index(2) == 0 { &HIGH_VALUES } else { &LOW_VALUES };
        let try_candidate = |&candidate: &f64| {
            let mut changed = entries.clone();
            visit_numbers(&mut changed, "", &mut |key, number| {
                if key == selected_key && rng.sample_index(2) == 0 {
                    let is_integer = candidate.fract() == 0.;
                    *number = if is_integer { (candidate as i64).into() } else { candidate.into() };
                }
            });
            try_compile_entries(&changed).map(|_| (changed, candidate))
        };
        if let Some((changed, candidate)) = candidates.iter().find_map(try_candidate) {
            println!("{selected_key} = {candidate}");
            entries = changed;
        }
    }
    try_compile_entries(&entries).unwrap()
}

/// Returns every effect script (a list of effects) in the game data `entries`.
fn collect_scripts(entries: &mut Value) -> Vec<&mut Vec<Value>> {
    let tables =
        entries.as_table_mut().unwrap().iter_mut().filter_map(|(_, item)| item.as_table_mut());
    let lists = tables.flatten().flat_map(|(key, field)| match (key.as_str(), field) {
        ("on", Value::Table(triggers)) => triggers.iter_mut().map(|(_, item)| item).collect(),
        ("play", script) => vec![script],
        ("evolution" | "hero", form) => Vec::from_iter(form.get_mut("play")),
        _ => Vec::new(),
    });
    lists.filter_map(Value::as_array_mut).collect()
}

/// Returns rules in which about a third of the card scripts have an extra effect copied from
/// another script. Each distinct combination of effect keys is equally probable.
fn sample_rules_with_extra_steps(rng: &mut SeededRng) -> Rules {
    let mut entries = Value::Table(RULES.entries.clone());
    let mut scripts = collect_scripts(&mut entries);
    let get_keys = |step: &Value| Vec::from_iter(step.as_table().unwrap().keys().cloned());
    let mut steps = Vec::from_iter(scripts.iter().flat_map(|script| script.iter()));
    let nested_steps = steps.iter().filter_map(|step| step.get("do")?.as_array()).flatten();
    steps.extend(Vec::from_iter(nested_steps));
    // Of the card script effects that have the same set of TOML keys, only one is kept below.
    // Shuffling first makes that choice random.
    steps.sort_by_cached_key(|_| rng.sample_index(1000));
    let steps = steps.into_iter().map(|step| (get_keys(step), step.clone()));
    let steps = Vec::from_iter(BTreeMap::from_iter(steps).into_values());
    for script in &mut scripts {
        if rng.sample_index(3) == 0 {
            script.push(steps[rng.sample_index(steps.len())].clone());
        }
    }
    try_compile_entries(&entries).unwrap()
}

/// Returns rules in which each unit, area effect, projectile and buff has up to 3 extra keys copied
/// from other definitions of the same type.
fn sample_rules_with_extra_keys(rng: &mut SeededRng) -> Rules {
    let mut entries = RULES.entries.clone();
    for section in ["unit.", "area.", "projectile.", "buff."] {
        let section_entries = entries.iter_mut().filter(|(key, _)| key.starts_with(section));
        let mut section_entries =
            Vec::from_iter(section_entries.filter_map(|(_, entry)| entry.as_table_mut()));
        let mut values_by_key: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for (key, value) in section_entries.iter().flat_map(|entry| entry.iter()) {
            values_by_key.entry(key.clone()).or_default().push(value.clone());
        }
        // The TOML key `kind` is never copied between unit definitions, because it could turn a
        // troop into a crown tower, which cards may not spawn.
        values_by_key.remove("kind");
        let values_by_key = Vec::from_iter(values_by_key);
        for entry in &mut section_entries {
            for _ in 0..rng.sample_index(4) {
                let (key, values) = &values_by_key[rng.sample_index(values_by_key.len())];
                entry.entry(key).or_insert(values[rng.sample_index(values.len())].clone());
            }
        }
    }
    try_compile_entries(&Value::Table(entries)).unwrap()
}

fn assert_playable(make_rules: fn(&mut SeededRng) -> Rules) {
    let run_battles = |seed| {
        let mut rng = SeededRng(seed);
        let rules = make_rules(&mut rng);
        for _ in 0..8 {
            let start_tick = (rules.clock.tiebreak_tick - 600).max(0).into();
            let setup = Setup { start_tick, ..sample_setup(&rules, &mut rng) };
            let mut game = RandomMatch::new(&rules, &setup, seed);
            game.battle = charge_evolutions(game.battle);
            let mut scratch = Scratch::default();
            // Ends the battle at 300 units, because unbounded spawning is slow and has separate
            // tests.
            while game.battle.tick < start_tick as i32 + 700
                && game.battle.outcome.is_none()
                && game.battle.units.len() < 300
            {
                game.run_tick(&rules, &mut scratch);
                assert_eq!(game.battle.check_invariants(&rules), Ok(()));
            }
        }
    };
    let failed_seeds: Vec<_> =
        iter_seeds(2).filter(|&seed| catch_unwind(|| run_battles(seed)).is_err()).collect();
    assert!(failed_seeds.is_empty(), "the rules with these seeds failed: {failed_seeds:?}");
}

#[test]
fn extreme_values_do_not_panic() {
    assert_playable(sample_extreme_rules);
}

#[test]
fn random_extra_script_steps_do_not_panic() {
    assert_playable(sample_rules_with_extra_steps);
}

#[test]
fn random_extra_entry_keys_do_not_panic() {
    assert_playable(sample_rules_with_extra_keys);
}
