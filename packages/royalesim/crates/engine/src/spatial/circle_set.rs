//! A set of circles with a proximity query that tests 16 circles at a time with SIMD.

use wide::i16x16;

use crate::Point;

const LANES: usize = 16;

/// Bit flags stored with each unit's circle. A proximity query matches the circle only if the
/// query's mask shares a bit with these flags.
pub type Tags = i16;

/// Selects which radius of each unit a proximity query uses: the collision radius or the radius at
/// which enemies detect the unit.
#[derive(Clone, Copy)]
pub enum RadiusType {
    Collision,
    Detection,
}

/// One unit found by a proximity query: its index in `Battle::units`, its position and its radius.
#[derive(Clone, Copy)]
pub struct Circle {
    pub index: u16,
    pub position: Point,
    pub radius: i32,
}

#[derive(Clone, Copy, Default)]
struct Block {
    x: i16x16,
    y: i16x16,
    radii: [i16x16; 2],
    tags: i16x16,
}

/// One circle per unit, stored by unit index. Every centre must be inside the arena.
#[derive(Default)]
pub struct CircleSet {
    blocks: Vec<Block>,
    len: usize,
}

impl CircleSet {
    #[inline]
    pub fn resize(&mut self, len: usize) {
        if len != self.len {
            (len..self.len).for_each(|index| self.move_circle(index, Point::ZERO, 0));
            self.blocks.resize(len.div_ceil(LANES), Block::default());
            self.len = len;
        }
    }

    #[inline]
    pub fn set_circle(&mut self, index: usize, centre: Point, radii: [i32; 2], tags: Tags) {
        let (block, lane) = (&mut self.blocks[index / LANES], index % LANES);
        block.x.as_mut_array()[lane] = centre.x as i16;
        block.y.as_mut_array()[lane] = centre.y as i16;
        for (lanes, radius) in block.radii.iter_mut().zip(radii) {
            lanes.as_mut_array()[lane] = radius as i16;
        }
        block.tags.as_mut_array()[lane] = tags;
    }

    /// Moves the circle at `index` to `centre`, and clears each of its query flags that is not set
    /// in `kept_tags`.
    #[inline]
    pub fn move_circle(&mut self, index: usize, centre: Point, kept_tags: Tags) {
        let (block, lane) = (&mut self.blocks[index / LANES], index % LANES);
        block.x.as_mut_array()[lane] = centre.x as i16;
        block.y.as_mut_array()[lane] = centre.y as i16;
        if kept_tags != !0 {
            block.tags.as_mut_array()[lane] &= kept_tags;
        }
    }

    /// Calls `visit`, in index order, for each circle whose flags share a bit with `tag_mask` and
    /// whose bounding box is within `max_distance` of `point` on both axes.
    #[inline(always)]
    pub fn for_each_near(
        &self,
        point: Point,
        max_distance: i32,
        (tag_mask, radius_type): (Tags, RadiusType),
        mut visit: impl FnMut(Circle),
    ) {
        let (x, y) = (i16x16::splat(point.x as i16), i16x16::splat(point.y as i16));
        let (max_distance, tag_mask) =
            (i16x16::splat(max_distance.min(i16::MAX.into()) as i16), i16x16::splat(tag_mask));
        for (block_index, block) in self.blocks.iter().enumerate() {
            let radii = &block.radii[radius_type as usize];
            let distance = (block.x - x).abs().max((block.y - y).abs()) - *radii;
            let is_excluded =
                distance.simd_gt(max_distance) | (block.tags & tag_mask).simd_eq(i16x16::ZERO);
            let mut match_bits = !is_excluded.to_bitmask() as u16;
            while match_bits != 0 {
                let lane = match_bits.trailing_zeros() as usize;
                let get_lane = |lanes: &i16x16| i32::from(lanes.as_array()[lane]);
                let position = Point::new(get_lane(&block.x), get_lane(&block.y));
                visit(Circle {
                    index: (block_index * LANES + lane) as u16,
                    position,
                    radius: get_lane(radii),
                });
                match_bits &= match_bits - 1;
            }
        }
    }
}
