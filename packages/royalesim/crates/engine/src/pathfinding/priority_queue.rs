//! The open set of the A* search. The heap is implemented here because the order in which equal
//! costs are popped determines the path.

use std::hint::select_unpredictable;

pub const NODE_CAPACITY: usize = 8192;

/// A heap entry, with the node index in the low bits and the node's total cost in the high bits.
type Entry = u32;
const NODE_MASK: Entry = NODE_CAPACITY as Entry - 1;

/// An array with one element per node. Indices are reduced modulo `NODE_CAPACITY`, which avoids
/// bounds checks.
pub struct NodeArray<T>(pub Box<[T; NODE_CAPACITY]>);

impl<T: Copy + Default> Default for NodeArray<T> {
    fn default() -> Self {
        Self(Box::new([T::default(); NODE_CAPACITY]))
    }
}

impl<T> NodeArray<T> {
    pub fn get_mut(&mut self, node: usize) -> &mut T {
        &mut self.0[node % NODE_CAPACITY]
    }
}

/// A binary min-heap with its root at index 1. Sentinels end the sift loops: index 0 holds 0, and
/// every index after the last entry holds `Entry::MAX`.
pub struct PriorityQueue {
    entries: NodeArray<Entry>,
    heap_indices: NodeArray<u16>,
    len: usize,
}

impl Default for PriorityQueue {
    fn default() -> Self {
        let mut entries = NodeArray::default();
        entries.0[1..].fill(Entry::MAX);
        Self { entries, heap_indices: NodeArray::default(), len: 0 }
    }
}

fn has_lower_cost(entry: Entry, other: Entry) -> bool {
    entry | NODE_MASK < other
}

impl PriorityQueue {
    pub fn clear(&mut self) {
        self.entries.0[1..=self.len].fill(Entry::MAX);
        self.len = 0;
    }

    fn set_entry(&mut self, index: usize, entry: Entry) {
        *self.entries.get_mut(index) = entry;
        *self.heap_indices.get_mut(entry as usize) = index as u16;
    }

    /// Inserts `node` with `total_cost` if `is_new` is true. Otherwise lowers the cost of the
    /// existing entry of `node`.
    pub fn push_or_decrease(&mut self, node: usize, total_cost: u16, is_new: bool) {
        self.len += usize::from(is_new);
        let mut index =
            select_unpredictable(is_new, self.len, usize::from(*self.heap_indices.get_mut(node)));
        let entry = Entry::from(total_cost) * NODE_CAPACITY as Entry + node as Entry;
        while let parent = *self.entries.get_mut(index / 2)
            && has_lower_cost(entry, parent)
        {
            self.set_entry(index, parent);
            index /= 2;
        }
        self.set_entry(index, entry);
    }

    pub fn peek_min_cost(&self) -> u16 {
        (self.entries.0[1] / NODE_CAPACITY as Entry) as u16
    }

    pub fn pop_min(&mut self) -> usize {
        let min_node = *self.entries.get_mut(1) & NODE_MASK;
        let entry = std::mem::replace(self.entries.get_mut(self.len), Entry::MAX);
        self.len -= 1;
        // Branchless sift-down: `child_index` always descends to a leaf, and `index` stops
        // advancing once `entry` is in heap order. This avoids branch mispredictions.
        let (mut index, mut child_index) = (1, 1);
        for _ in 0..(self.len | 1).ilog2() {
            let [left, right] =
                [0, 1].map(|side| *self.entries.get_mut(2 * child_index % NODE_CAPACITY + side));
            let is_left_smaller = has_lower_cost(left, right);
            let smaller = select_unpredictable(is_left_smaller, left, right);
            child_index = 2 * child_index + usize::from(!is_left_smaller);
            let should_descend = has_lower_cost(smaller, entry);
            self.set_entry(index, select_unpredictable(should_descend, smaller, entry));
            index = select_unpredictable(should_descend, child_index, index);
        }
        self.set_entry(index, entry);
        min_node as usize
    }
}
