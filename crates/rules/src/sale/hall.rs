//! Named seats, and the best free run of neighbours.
//!
//! Free seats are kept as runs, filed by length. The best place in a run follows from its ends, so
//! choosing costs a step for each distinct length, however large the hall.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::claim::Want;
use crate::{
    Change, Invalid, Name, Seq, limits,
    settings::{SEATS_PER_BLOCK, Seat},
};

#[derive(Default)]
pub struct Hall {
    seats: Vec<Seat>,
    indexes: HashMap<Name, usize>,
    places: Vec<Place>,
    pools: Vec<FreeSeats>,
}

struct Place {
    /// The seats of its row. Rows rank by where they start.
    row: Range<u32>,
    pool: usize,
    holder: Option<Seq>,
}

/// One category's free, unblocked seats.
#[derive(Default)]
struct FreeSeats {
    /// Start to end.
    runs: BTreeMap<usize, usize>,
    /// For each length: the row, the distance from its middle, and the start.
    by_length: BTreeMap<usize, BTreeSet<(u32, usize, usize)>>,
    count: u64,
    count_when_empty: u64,
    longest_when_empty: usize,
}

/// Seats for a party. Fields are in order of importance, and less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Choice {
    scattered: bool,
    row: u32,
    strands_a_seat: bool,
    off_centre: usize,
    seats: SmallVec<[usize; 4]>,
}

impl Choice {
    pub fn seats(&self) -> &[usize] {
        &self.seats
    }
}

/// In half seats.
fn off_centre(row: &Range<u32>, run: &Range<usize>) -> usize {
    (run.start + run.end).abs_diff((row.start + row.end) as usize)
}

impl FreeSeats {
    fn add(&mut self, row: &Range<u32>, run: Range<usize>) {
        if !run.is_empty() {
            self.count += run.len() as u64;
            self.runs.insert(run.start, run.end);
            self.by_length.entry(run.len()).or_default().insert((
                row.start,
                off_centre(row, &run),
                run.start,
            ));
        }
    }

    /// Removes the run that holds `seat`, if the seat is free and in this row.
    fn remove_around(&mut self, row: &Range<u32>, seat: usize) -> Option<Range<usize>> {
        let run = self.runs.range(..=seat).next_back().map(|(&start, &end)| start..end)?;
        if !run.contains(&seat) || !row.contains(&(seat as u32)) {
            return None;
        }
        self.count -= run.len() as u64;
        self.runs.remove(&run.start);
        let same_length = self.by_length.get_mut(&run.len())?;
        same_length.remove(&(row.start, off_centre(row, &run), run.start));
        if same_length.is_empty() {
            self.by_length.remove(&run.len());
        }
        Some(run)
    }
}

impl Hall {
    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    pub fn index_of(&self, id: &Name) -> Option<usize> {
        self.indexes.get(id).copied()
    }

    /// The claim that has this seat.
    pub fn holder(&self, seat: usize) -> Option<Seq> {
        self.places[seat].holder
    }

    pub(super) fn pool_of(&self, seat: usize) -> usize {
        self.places[seat].pool
    }

    pub(super) fn free_in(&self, pool: usize) -> u64 {
        self.pools.get(pool).map_or(0, |free| free.count)
    }

    pub(crate) fn taken_but_missing_from(&self, seats: &[Seat]) -> Vec<Name> {
        let moved = |index: &usize| seats.get(*index).is_none_or(|seat| seat.id != self.seats[*index].id);
        let mut at_risk =
            (0..self.seats.len()).filter(|&index| self.holder(index).is_some()).filter(moved).peekable();
        if at_risk.peek().is_none() {
            return Vec::new();
        }
        let kept: HashSet<_> = seats.iter().map(|seat| &seat.id).collect();
        let missing = at_risk.map(|index| &self.seats[index].id).filter(|id| !kept.contains(id));
        missing.take(limits::SEATS_PER_CLAIM).cloned().collect()
    }

    /// Takes in changed blocks of seats, and leaves every seat free.
    pub(super) fn configure(&mut self, changes: &[Change], mut pool_of: impl FnMut(&Option<Name>) -> usize) {
        let mut renamed = false;
        for change in changes {
            if let Change::Seats { block, seats } = change {
                let start = (*block as usize * SEATS_PER_BLOCK).min(self.seats.len());
                let old = start..(start + SEATS_PER_BLOCK).min(self.seats.len());
                renamed |=
                    self.seats[old.clone()].iter().map(|seat| &seat.id).ne(seats.iter().map(|seat| &seat.id));
                if seats.len() < SEATS_PER_BLOCK {
                    self.seats.truncate(old.end);
                }
                self.seats.splice(old, seats.iter().cloned());
            }
        }
        if renamed {
            self.indexes =
                self.seats.iter().enumerate().map(|(index, seat)| (seat.id.clone(), index)).collect();
        }

        self.places.clear();
        self.pools.clear();
        for seats in self.seats.chunk_by(Seat::shares_row) {
            let row = self.places.len() as u32..(self.places.len() + seats.len()) as u32;
            for alike in seats
                .chunk_by(|one, next| one.category == next.category && one.is_blocked() == next.is_blocked())
            {
                let (pool, start) = (pool_of(&alike[0].category), self.places.len());
                self.places.extend(alike.iter().map(|_| Place { row: row.clone(), pool, holder: None }));
                self.pools.resize_with(self.pools.len().max(pool + 1), FreeSeats::default);
                if !alike[0].is_blocked() {
                    let free = &mut self.pools[pool];
                    free.add(&row, start..self.places.len());
                    free.count_when_empty = free.count;
                    free.longest_when_empty = free.longest_when_empty.max(alike.len());
                }
            }
        }
    }

    /// Returns the seat's pool.
    pub(super) fn take(&mut self, id: &Name, claim: Seq) -> Result<usize, Invalid> {
        let free_seat = self.index_of(id).filter(|&seat| self.holder(seat).is_none());
        let seat = free_seat
            .ok_or_else(|| Invalid::new(format!("claim {claim}"), format!("seat {id:?} is not free")))?;
        let place = &mut self.places[seat];
        place.holder = Some(claim);
        let free = &mut self.pools[place.pool];
        if let Some(run) = free.remove_around(&place.row, seat) {
            free.add(&place.row, run.start..seat);
            free.add(&place.row, seat + 1..run.end);
        }
        Ok(place.pool)
    }

    /// Returns the seat's pool.
    pub(super) fn release(&mut self, id: &Name) -> usize {
        let seat = self.indexes[id];
        let place = &mut self.places[seat];
        place.holder = None;
        if !self.seats[seat].is_blocked() {
            let free = &mut self.pools[place.pool];
            let before = seat.checked_sub(1).and_then(|before| free.remove_around(&place.row, before));
            let after = free.remove_around(&place.row, seat + 1);
            free.add(&place.row, before.map_or(seat, |run| run.start)..after.map_or(seat + 1, |run| run.end));
        }
        place.pool
    }

    pub(super) fn could_ever_seat(&self, pool: usize, want: &Want) -> bool {
        self.pools.get(pool).is_some_and(|free| {
            let most = if want.together { free.longest_when_empty as u64 } else { free.count_when_empty };
            u64::from(want.quantity) <= most
        })
    }

    /// The pool must have enough free seats.
    pub(super) fn choose(&self, pool: usize, want: &Want) -> Option<Choice> {
        let (free, party) = (self.pools.get(pool)?, want.quantity as usize);
        // The two most central runs of a length may lie on either side of the middle.
        let runs = (free.by_length.range(party..))
            .flat_map(|(length, runs)| runs.iter().take(2).map(move |&(_, _, start)| start..start + length));
        if let Some((row, strands_a_seat, off_centre, start)) =
            runs.filter_map(|run| self.best_in(run, party)).min()
        {
            return Some(Choice {
                scattered: false,
                row,
                strands_a_seat,
                off_centre,
                seats: (start..start + party).collect(),
            });
        }
        if want.together {
            return None;
        }
        let seats: SmallVec<[usize; 4]> =
            free.runs.iter().flat_map(|(&start, &end)| start..end).take(party).collect();
        Some(Choice {
            scattered: true,
            row: self.places[*seats.first()?].row.start,
            strands_a_seat: false,
            off_centre: 0,
            seats,
        })
    }

    /// The row, whether a single seat is stranded, the distance from the middle, and the first seat.
    fn best_in(&self, run: Range<usize>, party: usize) -> Option<(u32, bool, usize, usize)> {
        let row = &self.places[run.start].row;
        let last = run.end - party;
        let central = ((row.start + row.end) as usize - party) / 2;
        let central = central.clamp(run.start, last);
        // At most two starts strand a seat, so the best is within two of the most central.
        (central.saturating_sub(2).max(run.start)..=(central + 2).min(last))
            .map(|start| {
                (
                    row.start,
                    start == run.start + 1 || start + 1 == last,
                    off_centre(row, &(start..start + party)),
                    start,
                )
            })
            .min()
    }
}
