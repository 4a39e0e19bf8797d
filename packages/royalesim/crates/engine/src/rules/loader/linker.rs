//! Resolves every name that the card data refers to into an id, and assigns an id to every step
//! (one effect) of its scripts.

use std::collections::BTreeMap;

use crate::rules::{
    AreaType, Buff, Effect, EntryType, Id, Link, NameError, ProjectileType, Rules, Script,
    Selector, Step, Table, UnitType,
};

/// The result of resolving names to ids. An error holds an unknown name and the data-file key that
/// contains it.
type LinkResult = Result<(), (String, NameError)>;

struct Linker {
    units: Table<UnitType>,
    projectiles: Table<ProjectileType>,
    areas: Table<AreaType>,
    buffs: Table<Buff>,
    steps: Vec<(String, Step)>,
}

fn resolve_link<T: EntryType>(link: &mut Link<T>, table: &Table<T>) -> Result<(), NameError> {
    link.id = table.find_id(&link.name)?;
    Ok(())
}

/// Returns each row of `table` with its key, such as "unit.Name".
fn iter_keyed_rows<T: EntryType>(table: &mut Table<T>) -> impl Iterator<Item = (String, &mut T)> {
    let keys: Vec<_> =
        table.get_names().iter().map(|name| format!("{}.{name}", T::SECTION)).collect();
    keys.into_iter().zip(table.iter_mut())
}

impl Linker {
    fn link_scripts<'a>(
        &mut self,
        key: &str,
        scripts: impl IntoIterator<Item = (&'static str, &'a mut Script)>,
    ) -> LinkResult {
        scripts.into_iter().try_for_each(|(trigger, script)| {
            let key = format!("{key}.{trigger}");
            self.link_script(&key, &key, script)
        })
    }

    /// Resolves the references in each step of `script`, and gives the step the name that snapshots
    /// store. Steps are numbered per `effect_label`, so edits to steps with other labels do not
    /// change a name.
    fn link_script(&mut self, key: &str, name: &str, script: &mut Script) -> LinkResult {
        let mut counts: BTreeMap<Box<str>, usize> = BTreeMap::new();
        for (index, step) in script.iter_mut().enumerate() {
            let count = counts.entry(step.effect_label.clone()).or_default();
            *count += 1;
            let name = format!("{name}: {} #{count}", step.effect_label);
            self.link_step(format!("{key}[{index}]"), name, step)?;
        }
        Ok(())
    }

    fn link_selectors<'a>(
        &self,
        key: &str,
        selectors: impl IntoIterator<Item = &'a mut Selector>,
    ) -> LinkResult {
        let link_selector = |Selector { unit, under, not_under, last_under, .. }: &mut Selector| {
            unit.iter_mut().try_for_each(|unit| resolve_link(unit, &self.units))?;
            let mut buffs = [under, not_under, last_under].into_iter().flatten();
            buffs.try_for_each(|buff| resolve_link(buff, &self.buffs))
        };
        selectors.into_iter().try_for_each(link_selector).map_err(|error| (key.into(), error))
    }

    fn link_step(&mut self, key: String, name: String, step: &mut Step) -> LinkResult {
        let attach_key = |error| (key.clone(), error);
        self.link_selectors(&key, &mut step.to)?;
        for condition in step.when.iter_mut().chain(&mut step.unless) {
            self.link_selectors(&key, &mut condition.finds)?;
            condition
                .under
                .iter_mut()
                .try_for_each(|buff| resolve_link(buff, &self.buffs))
                .map_err(attach_key)?;
        }
        match &mut step.effect {
            Effect::Buff(add_buff) => resolve_link(&mut add_buff.buff, &self.buffs),
            Effect::Dispel(dispel) => resolve_link(&mut dispel.dispel, &self.buffs),
            Effect::Spawn(spawn) => resolve_link(&mut spawn.unit, &self.units),
            Effect::Launch(launch) => resolve_link(&mut launch.projectile, &self.projectiles),
            Effect::Area(create_area) => resolve_link(&mut create_area.area, &self.areas),
            Effect::Become(change) => resolve_link(&mut change.unit, &self.units),
            Effect::Do(nested) => {
                Ok(self.link_script(&format!("{key}.do"), &name, &mut nested.script)?)
            }
            _ => Ok(()),
        }
        .map_err(attach_key)?;
        (step.id, step.key) = (Id::new(self.steps.len()), key.into());
        self.steps.push((name, step.clone()));
        Ok(())
    }
}

impl Rules {
    pub(in crate::rules) fn link_names(&mut self) -> LinkResult {
        let mut linker = Linker {
            units: self.units.clone_names(),
            projectiles: self.projectiles.clone_names(),
            areas: self.areas.clone_names(),
            buffs: self.buffs.clone_names(),
            steps: Vec::new(),
        };
        for (key, card) in iter_keyed_rows(&mut self.cards) {
            linker.link_selectors(&key, card.iter_selectors_mut())?;
            linker.link_scripts(&key, card.get_scripts_mut())?;
        }
        for (key, unit) in iter_keyed_rows(&mut self.units) {
            linker.link_selectors(
                &key,
                unit.timer.iter_mut().flat_map(|timer| &mut timer.waits_for),
            )?;
            linker.link_scripts(&key, unit.on.get_scripts_mut())?;
        }
        for (key, projectile) in iter_keyed_rows(&mut self.projectiles) {
            if let Some(next) = projectile.chains.as_mut().and_then(|chain| chain.then.as_mut()) {
                resolve_link(next, &linker.projectiles).map_err(|error| (key.clone(), error))?;
            }
            linker.link_scripts(&key, [("on.land", &mut projectile.on.land)])?;
        }
        for (key, AreaType { covers, on, .. }) in iter_keyed_rows(&mut self.areas) {
            linker.link_selectors(&key, [covers])?;
            linker
                .link_scripts(&key, [("on.touch", &mut on.touch), ("on.pulse", &mut on.pulse)])?;
            linker.link_scripts(&key, [("on.end", &mut on.end)])?;
        }
        for (key, Buff { on, .. }) in iter_keyed_rows(&mut self.buffs) {
            linker.link_scripts(&key, [("on.pulse", &mut on.pulse), ("on.end", &mut on.end)])?;
            linker.link_scripts(&key, [("on.death", &mut on.death)])?;
        }
        self.steps = linker.steps.into_iter().collect();
        Ok(())
    }
}
