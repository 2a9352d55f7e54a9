//! The real store without a server around it: the fence, and reading a commit back.

use firstcome_log::{Env, RecordId, Salt};
use firstcome_rules::{
    Action, Caller, Request, Resource, ResourceId, Time,
    request::{Edit, Target},
};
use firstcome_store::{
    Batch, Checkpoint, Error, Outcome, RecordOutcomes, ResourceRow, Span, Store, Update, Writer,
};
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

in_both_modes!(a_replaced_owner_commits_nothing, a_commit_reads_back_whole_however_its_pages_fall);

const RECORD: RecordId = RecordId([7; 12]);

/// One record that makes counters, each with this many additions and bytes of padding in its settings.
fn batch(counters: impl IntoIterator<Item = (usize, usize)>) -> Batch {
    let mut batch =
        Batch { checkpoint: Checkpoint { next_offset: 1, ..Checkpoint::default() }, ..Batch::default() };
    let mut record = RecordOutcomes { salt: Salt([0; 16]), spans: Vec::new(), outcomes: Vec::new() };
    for (span, (additions, padding_bytes)) in (0..).zip(counters) {
        let id: ResourceId = format!("c{span}").parse().unwrap();
        // Random, so that it compresses badly.
        let mut random = StdRng::seed_from_u64(1);
        let padding: String =
            (0..padding_bytes).filter_map(|_| [' ', '\t', '\n', '\r'].choose(&mut random)).collect();
        let json = format!(r#"{{"kind": "counter"}}{padding}"#);
        let create =
            Action::Settings(Edit { target: Target::Replace, json, force: false, precondition: None }.into());
        let add = |user: usize| Action::Addition { user: user.to_string().parse().unwrap(), amount: 1 };
        let (mut state, mut entries) = (Resource::default(), Vec::new());
        for action in [create].into_iter().chain((0..additions).map(add)) {
            let request = Request { caller: Caller::Admin, action, key: None };
            let seq = state.submit(request, Time(1), &mut |entry, _| entries.push(entry)).unwrap();
            record.outcomes.push(Outcome::Entry { span, seq });
        }
        record.spans.push(Span { resource: id.clone(), from: 1 });
        let mut row = ResourceRow::new(id, 0);
        row.describe(&state);
        batch.updates.push(Update { row, entries, keys: Vec::new(), inherited: Vec::new() });
    }
    batch.records.push((RECORD, record));
    batch
}

async fn take(store: &Store) -> Writer {
    Writer::take(store, 0, "test", &Env::system()).await.unwrap().0
}

async fn a_replaced_owner_commits_nothing(mode: Mode) {
    let app = App::new(mode);
    let store = app.bare_store().await;
    let (mut old, mut new) = (take(&store).await, take(&store).await);
    assert!(matches!(old.commit(batch([(1, 0)])).await, Err(Error::Fenced)));
    drop(old);
    let mut reader = store.reader();
    assert!(reader.placements().await.unwrap().is_empty());
    assert!(reader.outcomes(0, &[RECORD]).await.unwrap().records.is_empty());
    assert_eq!(reader.partition(0).await.unwrap().checkpoint.next_offset, 0);
    new.commit(batch([(1, 0)])).await.unwrap();
}

async fn a_commit_reads_back_whole_however_its_pages_fall(mode: Mode) {
    let app = App::new(mode);
    let store = app.bare_store().await;
    // Many pages, a page of many rows, and more resources than one query takes.
    let counters = [(9_000, 0), (2, 3_000_000)].into_iter().chain([(1, 0); 300]);
    let written = take(&store).await.commit(batch(counters)).await.unwrap();
    let read = store.reader().outcomes(0, &[RECORD]).await.unwrap();
    assert_eq!(read.entries.count(), 9_001 + 3 + 600);
    let (_, record) = &read.records[0];
    for outcome in &record.outcomes {
        let Outcome::Entry { span, seq } = *outcome else { panic!("{outcome:?}") };
        let resource = &record.spans[usize::from(span)].resource;
        assert!(read.entries.get(resource, seq) == written.entries.get(resource, seq), "{resource} {seq}");
    }
}

#[tokio::test]
async fn sqlite_is_checkpointed_without_another_commit() {
    let app = App::new(Mode::Embedded);
    let store = app.bare_store().await;
    let mut writer = take(&store).await;
    writer.commit(batch([(1, 3_000_000)])).await.unwrap();
    let bytes = || std::fs::metadata(app.path("bare.db")).unwrap().len();
    until("the database file has the pages", async || bytes() > 1_000_000).await;
}
