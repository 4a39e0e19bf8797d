//! Tests the validation of data files, and the resulting error messages.

use engine::Rules;

use crate::scene::*;

#[track_caller]
fn assert_rejected(text: &str, expected_substrings: &[&str]) {
    let message = compile_patched_rules(text)
        .map(drop)
        .expect_err("the patch should be rejected")
        .to_string();
    for substring in expected_substrings.iter().chain(&["extra.toml"]) {
        assert!(message.contains(substring), "{substring:?} is not in: {message}");
    }
}

#[test]
fn misspelled_reference_error_includes_file_key_and_suggestion() {
    let text = r#"unit.Squire = { extends = "Knight", on.attack = [{ launch = "MusketBal" }] }"#;
    assert_rejected(
        text,
        &["unit.Squire.on.attack[0]", "'MusketBal'", "Did you mean 'MusketBall'?"],
    );
}

#[test]
fn misspelled_parent_or_section_error_includes_suggestion() {
    assert_rejected(r#"unit.Squire.extends = "Knigt""#, &["unit.Squire", "Did you mean 'Knight'?"]);
    assert_rejected("[units.Squire]", &["units", "Did you mean 'unit'?"]);
}

#[test]
fn unknown_key_error_lists_valid_keys() {
    let text = r#"unit.Squire = { extends = "Knight", hitpoint = 5 }"#;
    assert_rejected(text, &["unit.Squire", "`hitpoint`", "hitpoints"]);
}

#[test]
fn missing_key_error_names_key() {
    assert_rejected("unit.Squire.hitpoints = 5", &["unit.Squire", "radius_tiles"]);
}

#[test]
fn out_of_range_error_includes_valid_range() {
    let text = r#"unit.Squire = { extends = "Knight", mass = 99 }"#;
    assert_rejected(text, &["unit.Squire", "mass", "99 is not between 1 and 20"]);
}

#[test]
fn step_without_effect_key_error_lists_effect_keys() {
    let text = r#"unit.Squire = { extends = "Knight", on.attack = [{ damge = 5 }] }"#;
    assert_rejected(text, &["unit.Squire", "damge", "damage"]);
}

#[test]
fn patch_merges_by_key_and_applies_to_derived_entries() {
    let rules = compile_patched_rules("unit.Goblin.attack.every_ms = 700").unwrap();
    for name in ["Goblin", "DrillGoblin"] {
        let attack = rules[rules.units.find_id(name).unwrap()].attack.as_ref().unwrap();
        assert_eq!((attack.every_ms, attack.sight), (700, 5500), "{name}");
    }
}

#[test]
fn cyclic_extends_is_rejected() {
    assert_rejected("unit.Hen.extends = 'Egg'\nunit.Egg.extends = 'Hen'", &["circular"]);
}

#[test]
fn standard_id_cannot_change_and_id_must_be_integer() {
    assert_rejected("card.Knight.id = 5", &["card.Knight", "is 0, and cannot change"]);
    let text = r#"card.Squire = { extends = "Knight", id = "next" }"#;
    assert_rejected(text, &["card.Squire", "must be an integer"]);
}

#[test]
fn toml_syntax_error_includes_line_number() {
    assert_rejected("# A squire\n[unit.Squire", &["line 2"]);
}

#[test]
fn digest_depends_on_values_and_not_on_file_formatting() {
    let get_digest = |text| compile_patched_rules(text).unwrap().digest;
    let expected_digest = get_digest("[unit.Squire]\nextends = 'Knight'\nmass = 5\n");

    assert_eq!(
        get_digest("\u{feff}[unit.Squire] # Light\r\nmass=5\r\nextends = \"Knight\"\r\n"),
        expected_digest
    );
    assert_ne!(get_digest("[unit.Squire]\nextends = 'Knight'\nmass = 4\n"), expected_digest);
}

#[test]
fn every_named_deck_has_eight_distinct_cards() {
    for (name, deck) in &RULES.decks {
        let ids: std::collections::BTreeSet<_> =
            deck.iter().map(|name| get_card_id(name).0).collect();
        assert_eq!((deck.len(), ids.len()), (8, 8), "{name}");
    }
}

#[test]
fn misspelled_entry_name_error_suggests_closest_name() {
    assert_rejected("unit.Knigt.hitpoints = 5", &["unit.Knigt", "Did you mean 'Knight'?"]);
    assert_rejected("card.knigt.elixir = 2", &["card.knigt", "Did you mean 'Knight'?"]);
    assert_rejected("buff.Rag.walk_percent = 150", &["buff.Rag", "Did you mean 'Rage'?"]);
}

#[test]
fn error_names_originating_patch_despite_extends_and_later_patches() {
    assert_rejected("unit.Goblin.mass = 99", &["unit.Goblin:", "99 is not between"]);

    let patches =
        [("first.toml", "unit.Knight.mass = 99"), ("last.toml", "unit.Knight.shield = 1")];
    assert!(
        Rules::from_patches(&patches).map(drop).unwrap_err().to_string().contains("first.toml")
    );
}

#[test]
fn patch_with_index_key_changes_one_script_step() {
    let get_touch_script =
        |text| compile_patched_rules(text).unwrap().entries["area.Zap"]["on"]["touch"].clone();
    let (before, after) =
        (get_touch_script(""), get_touch_script("area.Zap.on.touch.1.for_ms = 900"));

    assert_eq!((&after[0], &after[1]["buff"]), (&before[0], &before[1]["buff"]));
    assert_eq!(after[1]["for_ms"].as_integer(), Some(900));
    assert_rejected("area.Zap.on.touch.2.for_ms = 900", &["area.Zap", "on.touch", "indices"]);
}

#[test]
fn out_of_order_tiebreak_ticks_are_rejected() {
    assert_rejected("clock.tiebreak_tick = 9000", &["clock", "tiebreak.clear_tick"]);
    assert_rejected("tiebreak.drain_tick = 10", &["tiebreak", "clear_tick < drain_tick"]);
}

#[test]
fn rules_exceeding_size_limit_after_extends_are_rejected() {
    let script = "{ heal = 1 },".repeat(1000);
    let derived_units: String =
        (0..1000).map(|index| format!("unit.Derived{index}.extends = 'Knight'\n")).collect();
    assert_rejected(
        &format!("unit.Knight.on.attack = [{script}]\n{derived_units}"),
        &["524288 bytes"],
    );
}

#[test]
fn uppercase_data_produces_same_digest() {
    fn convert_to_uppercase(value: &toml::Value, key: &str) -> toml::Value {
        match value {
            toml::Value::Table(table) => toml::Value::Table(
                table
                    .iter()
                    .map(|(key, item)| (key.to_uppercase(), convert_to_uppercase(item, key)))
                    .collect(),
            ),
            toml::Value::Array(items) => {
                items.iter().map(|item| convert_to_uppercase(item, key)).collect::<Vec<_>>().into()
            }
            toml::Value::String(text) if key != "title" => text.to_uppercase().into(),
            other => other.clone(),
        }
    }
    let standard_rules = Rules::from_patches(&[]).unwrap();
    let compute_digest =
        |convert_key: fn(&str) -> String, convert_value: fn(&toml::Value, &str) -> toml::Value| {
            let entries =
                standard_rules.entries.iter().filter(|(key, _)| !key.starts_with("deck."));
            let format_key = |key| format!("'{}'", convert_key(key).replacen('.', "'.'", 1));
            let text: String = entries
                .map(|(key, value)| format!("{} = {}\n", format_key(key), convert_value(value, "")))
                .collect();
            Rules::from_patches(&[("patch.toml", &text)]).unwrap().digest
        };
    assert_eq!(
        compute_digest(str::to_uppercase, convert_to_uppercase),
        compute_digest(str::to_owned, |value, _| value.clone())
    );
}

#[test]
fn references_are_case_insensitive_and_keys_differing_only_in_case_are_rejected() {
    assert!(
        compile_patched_rules(
            "unit.Squire.extends = 'knight'\ncard.ZAP.play = [{ spawn = 'squire' }]"
        )
        .is_ok()
    );
    assert_rejected("unit.Knight = { mass = 3, Mass = 4 }", &["unit.Knight", "twice"]);
    assert_rejected("unit.Knight.mass = 3\nunit.KNIGHT.mass = 4", &["unit.Knight", "twice"]);
}

#[test]
fn route_cost_below_pathfinding_heuristic_is_rejected() {
    assert_rejected("arena.route_cost.road = 4", &["arena", "between 5 and 60"]);
}
