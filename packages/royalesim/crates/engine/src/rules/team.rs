//! Identifiers of the two teams and of their crown towers.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Team {
    Blue,
    Red,
}

impl Team {
    pub const BOTH: [Self; 2] = [Self::Blue, Self::Red];

    pub fn get_enemy(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    /// Returns the sign of the y direction toward the enemy's side: 1 for Blue and -1 for Red.
    pub fn get_forward_sign(self) -> i32 {
        1 - 2 * self as i32
    }
}

impl<T> Index<Team> for [T; 2] {
    type Output = T;
    fn index(&self, team: Team) -> &T {
        &self[team as usize]
    }
}

impl<T> IndexMut<Team> for [T; 2] {
    fn index_mut(&mut self, team: Team) -> &mut T {
        &mut self[team as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tower {
    King,
    LowX,
    HighX,
}

impl Tower {
    pub const ALL: [Self; 3] = [Self::King, Self::LowX, Self::HighX];

    pub fn get_princess(is_low_x: bool) -> Self {
        if is_low_x { Self::LowX } else { Self::HighX }
    }
}
