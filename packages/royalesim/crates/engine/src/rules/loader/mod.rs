//! Loads the data files: merges the user's overrides, compiles the entries into [`Rules`], and
//! validates constraints between entries.

pub mod aliases;
pub mod case_folding;
pub mod deserializers;
pub mod entries;
pub mod linker;
pub mod patches;

use self::entries::Entries;
use crate::rules::{
    Become, Card, CopyMode, Effect, Link, Placement, Rules, RulesError, Spawn, Table, TowerTroop,
    UnitKind, UnitType,
};

fn load_tower_troops(
    entries: &Entries,
    units: &Table<UnitType>,
) -> Result<Table<TowerTroop>, RulesError> {
    let mut troops = entries.parse_numbered_section(|troop: &TowerTroop| troop.id)?;
    for (name, troop) in troops.get_names().to_vec().iter().zip(troops.iter_mut()) {
        for (unit, kind, kind_name) in [
            (&mut troop.king, UnitKind::KingTower, "king_tower"),
            (&mut troop.princess, UnitKind::PrincessTower, "princess_tower"),
        ] {
            let key = format!("tower_troop.{name}");
            unit.id =
                units.find_id(&unit.name).map_err(|error| entries.create_error(&key, error))?;
            if units[unit.id.to_index()].kind != kind {
                let problem = format!("`kind` must be '{kind_name}', because {key} uses this unit");
                return Err(entries.create_error(&format!("unit.{}", unit.name), problem));
            }
        }
    }
    Ok(troops)
}

impl Rules {
    /// Compiles rules from `files`, with `patches` applied in order. Both contain (path, text)
    /// pairs. Returns an error that names the file and key of an invalid entry.
    pub fn from_files<'a>(
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
        patches: &[(&'a str, &'a str)],
    ) -> Result<Self, RulesError> {
        let mut entries = Entries::from_files(files)?;
        entries.apply_patches(patches)?;
        let resolved_entries = entries.resolve_all_extends()?;
        let mut units: Table<UnitType> = entries.parse_section("unit")?;
        units.iter_mut().for_each(UnitType::compute_derived_stats);
        for id in units.iter_ids() {
            let root = entries
                .find_root_name("unit", units.get_name(id))
                .and_then(|name| units.find_id(&name).ok());
            let unit = &mut units[id.to_index()];
            unit.copy_type = root.filter(|_| unit.copies == CopyMode::Plain).unwrap_or(id);
        }
        let mut rules = Self {
            arena: entries.parse_entry("arena")?,
            clock: entries.parse_entry("clock")?,
            tiebreak: entries.parse_entry("tiebreak")?,
            levels: entries.parse_entry("levels")?,
            deck_limits: entries.parse_entry("deck_limits")?,
            cards: entries.parse_numbered_section(|card: &Card| card.id)?,
            tower_troops: load_tower_troops(&entries, &units)?,
            units,
            projectiles: entries.parse_section("projectile")?,
            areas: entries.parse_section("area")?,
            buffs: entries.parse_section("buff")?,
            steps: Table::from_iter([]),
            decks: entries.parse_section("deck")?,
            digest: entries.compute_digest(),
            entries: resolved_entries,
        };
        rules.link_names().map_err(|(key, error)| entries.create_error(&key, error))?;
        entries.check_new_buffs_are_used(&rules.steps)?;
        match rules.find_contradiction() {
            Some((key, problem)) => Err(entries.create_error(&key, problem)),
            None => Ok(rules),
        }
    }

    /// Returns the key and a description of the first card-data entry whose values are
    /// inconsistent, such as clock ticks that are out of order.
    fn find_contradiction(&self) -> Option<(String, &'static str)> {
        let (clock, tiebreak) = (&self.clock, &self.tiebreak);
        if ![clock.first_play_tick, clock.overtime_tick, clock.tiebreak_tick].is_sorted()
            || !(1..=tiebreak.clear_tick).contains(&clock.tiebreak_tick)
        {
            let problem = "the ticks must satisfy first_play_tick <= overtime_tick <= \
                tiebreak_tick, and tiebreak_tick must be from 1 to tiebreak.clear_tick";
            return Some(("clock".into(), problem));
        }
        if ![tiebreak.clear_tick + 1, tiebreak.drain_tick, tiebreak.draw_tick].is_sorted() {
            return Some((
                "tiebreak".into(),
                "the ticks must satisfy clear_tick < drain_tick <= draw_tick",
            ));
        }
        for (name, card) in self.cards.get_names().iter().zip(self.cards.iter()) {
            if card.play.is_empty() != (card.get_placement() == Placement::Mirror) {
                return Some((
                    format!("card.{name}"),
                    "`play` is required, unless `placement` is 'mirror', which must have no `play`",
                ));
            }
        }
        let is_tower = |unit: &Link<UnitType>| self[unit.id].kind.is_tower();
        self.steps.iter().find_map(|step| {
            let problem = match &step.effect {
                Effect::Spawn(Spawn { unit, .. }) | Effect::Become(Become { unit, .. })
                    if is_tower(unit) =>
                {
                    "`spawn` and `become` cannot create a crown tower. Use a troop or building unit"
                }
                Effect::Spawn(spawn) if !spawn.has_offset_per_member() => {
                    "the length of `offsets_tiles` must equal `count`"
                }
                _ => return None,
            };
            Some((step.key.to_string(), problem))
        })
    }
}
