//! Who waits, with joining, leaving and positions in logarithmic time.

use std::collections::{BTreeMap, BTreeSet};

use super::{Index, claim::Want};

#[derive(Default)]
pub(super) struct Waitlist {
    /// Only the first of each group can be next, so finding them does not walk the whole list.
    groups: BTreeMap<Want, BTreeSet<Index>>,
    /// A Fenwick tree over claim indexes: node `n` counts the waiting among the `n & -n` claims up to it.
    tree: Vec<u32>,
    len: u64,
}

fn span(node: usize) -> usize {
    node & node.wrapping_neg()
}

impl Waitlist {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn insert(&mut self, want: Want, index: Index) {
        while self.tree.len() <= index as usize {
            let node = self.tree.len() + 1;
            self.tree.push(self.waiting_among(node - 1) - self.waiting_among(node - span(node)));
        }
        self.groups.entry(want).or_default().insert(index);
        self.count(index, 1);
    }

    pub fn remove(&mut self, want: &Want, index: Index) {
        let group = self.groups.get_mut(want).expect("a waiting claim is listed");
        group.remove(&index);
        if group.is_empty() {
            self.groups.remove(want);
        }
        self.count(index, -1);
    }

    pub fn position(&self, index: Index) -> u64 {
        self.waiting_among(index as usize + 1).into()
    }

    pub fn wants(&self) -> impl Iterator<Item = &Want> {
        self.groups.keys()
    }

    /// The first claim of each group, in order of arrival.
    pub fn firsts(&self) -> Vec<(Index, &Want)> {
        let mut firsts: Vec<_> =
            self.groups.iter().filter_map(|(want, group)| Some((*group.first()?, want))).collect();
        firsts.sort_unstable();
        firsts
    }

    fn count(&mut self, index: Index, step: i32) {
        self.len = self.len.wrapping_add_signed(step.into());
        let mut node = index as usize + 1;
        while let Some(count) = self.tree.get_mut(node - 1) {
            *count = count.wrapping_add_signed(step);
            node += span(node);
        }
    }

    fn waiting_among(&self, first_claims: usize) -> u32 {
        let (mut node, mut sum) = (first_claims, 0);
        while node > 0 {
            sum += self.tree[node - 1];
            node -= span(node);
        }
        sum
    }
}
