use firstcome_rules::{Entry, ResourceId, Seq};
use foldhash::HashMap;

/// Some entries of some resources, for finding answers in.
#[derive(Default)]
pub struct Entries(HashMap<ResourceId, Vec<Run>>);

/// A first `seq`, and the entries from it on.
type Run = (Seq, Vec<Entry>);

impl Entries {
    /// `run` has no gaps.
    pub fn insert(&mut self, resource: ResourceId, run: Vec<Entry>) {
        if let Some(first) = run.first().map(|entry| entry.seq) {
            let runs = self.0.entry(resource).or_default();
            runs.insert(runs.partition_point(|(other, _)| *other < first), (first, run));
        }
    }

    pub fn get(&self, resource: &ResourceId, seq: Seq) -> Option<&Entry> {
        self.run_holding(resource, seq).map(|(first, run)| &run[(seq - first) as usize])
    }

    /// The first entry from `seq` on that is not in one run with it.
    pub(crate) fn end_of_run(&self, resource: &ResourceId, seq: Seq) -> Seq {
        self.run_holding(resource, seq).map_or(seq, |(first, run)| first + run.len() as u64)
    }

    fn run_holding(&self, resource: &ResourceId, seq: Seq) -> Option<&Run> {
        let runs = self.0.get(resource)?;
        let before = runs[..runs.partition_point(|(first, _)| *first <= seq)].last();
        before.filter(|(first, run)| seq - first < run.len() as u64)
    }

    pub fn count(&self) -> usize {
        self.0.values().flatten().map(|(_, run)| run.len()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.0.values().flatten().flat_map(|(_, run)| run)
    }
}
