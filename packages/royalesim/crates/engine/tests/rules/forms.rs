//! Tests when a card is played as its evolution or hero, and how Mirror and Clone copy evolutions
//! and heroes.

use engine::rules::Form;
use engine::{Battle, Setup, Status};

use crate::scene::*;

/// Plays Blue's first card `PLAY_COUNT` times, and returns the form (base, evolution or hero) of
/// each play.
fn collect_played_forms<const PLAY_COUNT: usize>(mut scene: Scene) -> [Form; PLAY_COUNT] {
    [(); PLAY_COUNT].map(|()| {
        let unit = scene.play_first_card(PLAY_POSITION)[0];
        scene[unit].form
    })
}

fn create_scene_with_form(name: &str, form: Form) -> Scene {
    Scene::from_setup(&create_setup_with_cards(&[(name, form)]))
}

#[test]
fn every_form_in_catalogue_has_test() {
    let evolutions = include_str!("evolutions.rs");
    let (heroes, champions) = (include_str!("heroes.rs"), include_str!("champions.rs"));
    for (name, card) in RULES.cards.get_names().iter().zip(RULES.cards.iter()) {
        for (has_form, constructor, test_source) in [
            (card.evolution.is_some(), "with_evolution", evolutions),
            (card.hero.is_some(), "with_hero", heroes),
            (card.get_ability(Form::Base).is_some(), "with_champion", champions),
        ] {
            let call = format!("Scene::{constructor}({name:?})");
            assert_eq!(test_source.contains(&call), has_form, "{call}");
        }
    }
}

#[test]
fn card_evolves_after_cycle_count_of_base_plays_and_counter_resets() {
    use Form::{Base, Evolution};
    let get_forms = |name| collect_played_forms(create_scene_with_form(name, Evolution));

    assert_eq!(get_forms("Knight"), [Base, Base, Evolution, Base, Base, Evolution]);
    assert_eq!(get_forms("Pekka"), [Base, Evolution, Base, Evolution, Base, Evolution]);
}

#[test]
fn hero_and_base_forms_are_same_on_every_play() {
    for form in [Form::Hero, Form::Base] {
        assert_eq!(collect_played_forms(create_scene_with_form("Knight", form)), [form; 4]);
    }
}

#[test]
fn evolution_and_hero_cost_same_as_base_card() {
    for mut scene in [Scene::with_evolution("Knight"), Scene::with_hero("Knight")] {
        assert_eq!(scene.play_slot(Blue, 0, PLAY_POSITION).cost, 3);
    }
}

#[test]
fn mirror_plays_base_form_and_does_not_charge_evolution() {
    for mut scene in [Scene::with_evolution("Knight"), Scene::with_hero("Knight")] {
        scene.play_first_card(PLAY_POSITION);
        let mirrored = scene.deploy_card(Blue, "Mirror", tile(3, 10))[0];

        assert_eq!(scene.get_type_name(mirrored), "Knight");
        assert_eq!(scene.battle.players[Blue].evolution_charges, [0; 8]);
    }
}

#[test]
fn mirrored_champion_becomes_ability_owner() {
    let mut scene = Scene::with_champion("ArcherQueen");
    let first = scene.deploy_first_card(PLAY_POSITION);
    let mirrored = scene.deploy_card(Blue, "Mirror", tile(3, 10))[0];
    scene.activate_ability();
    scene.advance_ticks(30);

    assert_eq!([first, mirrored].map(|queen| scene[queen].is_invisible()), [false, true]);
}

#[test]
fn clone_has_base_form_and_no_ability() {
    for (mut scene, base_name) in [
        (Scene::with_evolution("Knight"), "Knight"),
        (Scene::with_hero("Knight"), "Knight"),
        (Scene::with_champion("Monk"), "Monk"),
    ] {
        let original = scene.deploy_first_card(PLAY_POSITION);
        let clone = scene.deploy_card(Blue, "Clone", PLAY_POSITION)[0];
        scene.kill_unit(original);

        assert_eq!((scene.get_type_name(clone), scene[clone].hp), (base_name, 1));
        assert_eq!(scene.try_activate_ability(0), Status::NoHero);
    }
}

#[test]
fn active_ability_is_not_copied_to_clone() {
    let mut scene = Scene::with_hero("Berserker");
    let original = scene.deploy_first_card(PLAY_POSITION);
    scene.activate_ability();
    scene.advance_ticks(5);
    let clone = scene.deploy_card(Blue, "Clone", PLAY_POSITION)[0];

    assert_eq!([original, clone].map(|unit| scene.get_type_name(unit)), ["Bear", "Berserker"]);
    assert!(scene[clone].buffs.is_empty());
}

#[test]
fn unit_spawned_by_evolution_is_not_cloned_into_stronger_type() {
    for (name, spawned_name, clone_count) in
        [("Wallbreakers", "Runner", 1), ("RageBarbarian", "LumberjackGhost", 0)]
    {
        let mut scene = Scene::with_evolution(name);
        let unit = scene.deploy_single_unit(PLAY_POSITION);
        scene.kill_unit(unit);
        scene.run_until_spawned(spawned_name);
        scene.deploy_card(Blue, "Clone", PLAY_POSITION);

        assert_eq!(scene.get_unit_names(Blue), vec![spawned_name; 1 + clone_count]);
    }
}

#[test]
fn two_plays_of_card_form_separate_unit_groups() {
    let mut scene = Scene::with_hero("Goblins");
    let first_group = scene.play_first_card(PLAY_POSITION);
    scene.play_first_card(PLAY_POSITION);
    first_group.into_iter().for_each(|goblin| scene.kill_unit(goblin));

    assert_eq!((scene.find_units("Banner").len(), scene.find_units("HeroGoblin").len()), (1, 4));
}

#[test]
fn deck_with_unavailable_form_or_too_many_forms_is_rejected() {
    let rules = compile_patched_rules(&format!(
        "{}\n[deck_limits]\nevolutions = 1\nheroes = 2",
        include_str!("dummies.toml")
    ));
    let get_setup_error = |cards: &[_]| {
        let setup: Setup = create_setup_with_cards(cards);
        Battle::new(rules.as_ref().unwrap(), &setup, 0).unwrap_err().to_string()
    };
    let as_evolution = |name| (name, Form::Evolution);
    let [knight, giant, wizard] = ["Knight", "Giant", "Wizard"].map(|name| (name, Form::Hero));
    let [monk, queen] = ["Monk", "ArcherQueen"].map(|name| (name, Form::Base));

    assert!(get_setup_error(&[as_evolution("Giant")]).contains("Giant has no evolved form"));
    assert!(
        get_setup_error(&[as_evolution("Knight"), as_evolution("Zap")])
            .contains("2 evolutions, but the maximum is 1")
    );
    assert!(get_setup_error(&[knight, giant, wizard]).contains("3 heroes, but the maximum is 2"));
    assert!(get_setup_error(&[knight, giant, monk, queen]).contains("4 heroes and champions"));
}
