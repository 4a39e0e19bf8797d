//! Tests user-defined game data (such as cards) whose id or name collides with built-in data that a
//! later release adds.

use engine::{Battle, Rules, Setup};

use crate::scene::create_setup;

const FUTURE_CARD: &str = r#"
    [card.NAME]
    id = 123
    title = "NAME"
    game_id = 26000999
    kind = "troop"
    rarity = "epic"
    elixir = 7
    play = [{ spawn = "NAME" }]
    evolution = { cycles = 1, play = [{ spawn = "EvolvedNAME" }] }

    [unit]
    NAME = { extends = "Giant", shield = 500 }
    EvolvedNAME = { extends = "NAME", attack.every_ms = 900 }
"#;

fn format_user_card(name: &str, id_line: &str) -> String {
    format!(
        "unit.{name} = {{ hitpoints = 100, radius_tiles = 0.5 }}\n[card.{name}]\n{id_line}\n\
        title = '{name}'\nkind = 'troop'\nrarity = 'rare'\nelixir = 2\n\
        play = [{{ spawn = '{name}' }}]"
    )
}

/// Compiles the built-in game data plus `future_file`, which simulates a later release's data, and
/// applies the user's `patch`.
fn compile_rules(future_file: &str, patch: &str) -> Rules {
    let mut files: Vec<(&str, &str)> = royalesim_data::files().collect();
    files.push(("future.toml", future_file));
    Rules::from_files(files, &[("user.toml", patch)]).unwrap()
}

#[test]
fn user_card_and_its_snapshot_load_after_a_standard_card_takes_its_id() {
    let user_file = format_user_card("Squire", "id = 123");
    let old_rules = compile_rules("", &user_file);
    let new_rules = compile_rules(&FUTURE_CARD.replace("NAME", "Warden"), &user_file);
    assert_eq!(new_rules.cards.get_names()[123..], ["Warden", "Squire"]);

    let deck = vec![123, 1, 2, 3, 4, 5, 6, 7];
    let setup = Setup { decks: [deck.clone(), deck], ..create_setup() };
    let snapshot = Battle::new(&old_rules, &setup, 0).unwrap().save_snapshot(&old_rules);
    let battle = Battle::load_snapshot(&new_rules, &snapshot).unwrap();
    assert_eq!(new_rules.cards.get_name(battle.players[0].deck[0]), "Squire");
}

#[test]
fn user_card_replaces_a_later_standard_card_with_its_name() {
    for id_line in ["id = 123", "id = 124", ""] {
        let user_file = format_user_card("Squire", id_line);
        let old_rules = compile_rules("", &user_file);
        let new_rules = compile_rules(&FUTURE_CARD.replace("NAME", "Squire"), &user_file);

        assert_eq!(new_rules.cards.get_names(), old_rules.cards.get_names());
        for key in ["card.Squire", "unit.Squire"] {
            assert_eq!(new_rules.entries[key], old_rules.entries[key], "{id_line}");
        }
    }
}

#[test]
fn later_standard_unit_is_merged_with_a_change_and_replaced_by_a_definition() {
    let future_file = FUTURE_CARD.replace("NAME", "Warden");
    let has_shield =
        |patch| compile_rules(&future_file, patch).entries["unit.Warden"].get("shield").is_some();

    assert!(has_shield(
        "unit.Warden = { hitpoints = 5, radius_tiles = 1 }\ncard.Warden.elixir = 1"
    ));
    assert!(!has_shield("unit.Warden.extends = 'Knight'"));
}

#[test]
fn user_tower_troop_loads_after_a_standard_one_takes_its_id() {
    let format_troop = |name| format!("tower_troop.{name} = {{ extends = 'Cannoneer', id = 4 }}");
    let rules = compile_rules(&format_troop("Warden"), &format_troop("Squire"));

    assert_eq!(rules.tower_troops.get_names()[4..], ["Warden", "Squire"]);
}
