//! Server-sent events.
//!
//! Each resource that has listeners has one `hub`, which follows the ledger and words each event once
//! for each kind of listener. A listener that resumes first reads what it missed by itself, up to the
//! entry at which it joined the hub, so there is neither a gap nor a repeat.

mod hub;

use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use firstcome_api::{
    Role,
    events::{EventData, EventId, Place, events_of},
    problem::ProblemDocument,
};
use firstcome_rules::{Book, Entry, ResourceId, Seq, Time};
use firstcome_store::LedgerCursor;
use foldhash::HashMap;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::{Producer, mirror::View};
use hub::{Hub, Listener};

/// Sends that a listener may leave unread. One that falls further behind is dropped, and can resume.
const UNREAD_SENDS: usize = 64;

#[derive(Default)]
pub(crate) struct Streams {
    hubs: Mutex<HashMap<ResourceId, mpsc::UnboundedSender<Listener>>>,
}

/// Appends one message. JSON has no raw line break, so users' text cannot start another.
fn write_message(out: &mut Vec<u8>, id: Option<&dyn std::fmt::Display>, data: &impl Serialize) {
    out.extend(id.map(|id| format!("id: {id}\n")).unwrap_or_default().bytes());
    out.extend(b"data: ");
    serde_json::to_writer(&mut *out, data).expect("an event is plain JSON");
    out.extend(b"\n\n");
}

/// Which events a listener gets.
struct Filter<'a> {
    resource: &'a ResourceId,
    role: &'a Role,
    after: Place,
    /// A freeze that was set after the fact covers events that were once public.
    freeze_at: Option<Time>,
}

impl Filter<'_> {
    fn write(&self, out: &mut Vec<u8>, entry: &Entry) {
        for event in events_of(self.resource, entry, self.role).filter(|event| event.id.place > self.after) {
            let is_frozen = matches!(&event.data, EventData::Solve(solve) if self.freeze_at.is_some_and(|at| solve.at >= at));
            if self.role.is_admin() || !is_frozen {
                write_message(out, Some(&event.id), &event);
            }
        }
    }
}

fn freeze_of(view: &View) -> Option<Time> {
    if let Book::Contest(contest) = view.book { contest.settings().freeze_at } else { None }
}

/// The stream for one listener, from `after` or else from now.
pub(crate) async fn open(
    producer: Arc<Producer>,
    resource: ResourceId,
    role: Role,
    after: Option<Place>,
) -> Result<impl Stream<Item = Result<Bytes, Infallible>>, ProblemDocument> {
    let read = |view: View| Ok((view.seq, freeze_of(&view), role.may_read_claims(&view.settings.common)));
    let (head, freeze_at, is_insider) =
        producer.mirrors.read(&resource, &role, Role::may_read_overview, read).await?;
    let role = if is_insider { role } else { Role::Anonymous };
    let after = after.unwrap_or(Place::end_of(head));
    let (sender, mut live) = mpsc::channel(UNREAD_SENDS);
    let (joined, joined_at) = tokio::sync::oneshot::channel();
    let listener = Listener::new(role.clone(), after, sender, joined);
    let mut hubs = producer.streams.hubs.lock();
    hubs.entry(resource.clone())
        .or_insert_with(|| Hub::start(producer.clone(), resource.clone(), head))
        .send(listener)
        .ok();
    drop(hubs);

    // The id lets a listener that has seen no event yet resume from here.
    let hello =
        Bytes::from(format!("retry: 1000\nid: {}\n\n", EventId { resource: &resource, place: after }));
    let rest = async move {
        let joined_at = joined_at.await.ok()?;
        let missed = missed(producer, resource, role, after, joined_at, freeze_at);
        Some(missed.chain(stream::poll_fn(move |context| live.poll_recv(context).map(|sent| sent.map(Some)))))
    };
    let rest = stream::once(rest).filter_map(std::future::ready).flatten();
    let until_a_gap = rest.scan((), |(), sent: Option<Bytes>| std::future::ready(sent));
    Ok(stream::iter([hello]).chain(until_a_gap).map(Ok))
}

/// The events up to entry `until`. `None` stands for a failed read, at which the stream must end.
fn missed(
    producer: Arc<Producer>,
    resource: ResourceId,
    role: Role,
    after: Place,
    until: Seq,
    freeze_at: Option<Time>,
) -> impl Stream<Item = Option<Bytes>> {
    let first = if after == Place::end_of(after.seq) { after.seq } else { after.seq.saturating_sub(1) };
    let ledger = Box::new((LedgerCursor::new(resource.clone(), first), producer, resource, role));
    stream::unfold(ledger, move |mut state| {
        Box::pin(async move {
            let (ledger, producer, resource, role) = &mut *state;
            let mut out = Vec::new();
            while out.is_empty() && ledger.position() < until {
                let Ok(Some(entries)) = ledger.next(&mut producer.line.store.reader()).await else {
                    return Some((None, state));
                };
                let filter = Filter { resource, role, after, freeze_at };
                entries
                    .iter()
                    .take_while(|entry| entry.seq <= until)
                    .for_each(|entry| filter.write(&mut out, entry));
            }
            (!out.is_empty()).then(|| (Some(out.into()), state))
        })
    })
}
