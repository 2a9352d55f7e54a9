//! Copies of resources' states, for reads.
//!
//! A copy is loaded on first use and brought up to date before each read, so a read shows at least what
//! any earlier answer showed. Readers that arrive together share one look at the store.

use std::{sync::Arc, time::Duration};

use axum::response::Response;
use bytes::Bytes;
use firstcome_api::{Role, problem::ProblemDocument};
use firstcome_log::Fresh;
use firstcome_rules::{
    Book, Invalid, Problem, Resource, ResourceId, Seq,
    contest::Contest,
    entry::Missing,
    sale::{Hall, Sale},
    settings::{Common, Settings},
};
use firstcome_store::Store;
use moka::{policy::EvictionPolicy, sync::Cache};
use serde::Serialize;
use tokio::time::{Instant, sleep_until};

use crate::reply::{JSON, to_json, unavailable, with_type};

/// In claims, seats and solves, of some 250 bytes each.
const CAPACITY: u32 = 4_000_000;
const LEAST_WEIGHT: u32 = 64;
const DROP_AFTER_IDLE: Duration = Duration::from_secs(60);
/// After rendering something costly, a changing copy rests this many times as long, which bounds the
/// share of a core that a crowd of pollers can take from deciding.
const REST_FACTOR: u32 = 30;
const LONGEST_REST: Duration = Duration::from_millis(250);

pub(crate) struct Mirrors {
    store: Store,
    cache: Cache<ResourceId, (Arc<Fresh<Mirror>>, u32)>,
}

#[derive(Default)]
struct Mirror {
    state: Resource,
    failure: Option<ProblemDocument>,
    rendered: Rendered,
}

/// Costly replies, kept until the state changes.
#[derive(Default)]
pub(crate) struct Rendered {
    replies: Vec<(RenderKey, Bytes)>,
    rest_until: Option<Instant>,
}

/// What it is, whether it is the admin's, and any limit.
type RenderKey = (&'static str, bool, usize);

impl Rendered {
    pub fn json<T: Serialize>(&mut self, key: RenderKey, view: impl FnOnce() -> T) -> Response {
        if let Some((_, bytes)) = self.replies.iter().find(|(known, _)| *known == key) {
            return with_type(JSON, bytes.clone());
        }
        let began = Instant::now();
        let bytes = Bytes::from(to_json(&view()));
        let rest = LONGEST_REST.min(began.elapsed() * REST_FACTOR);
        self.rest_until = (rest > Duration::from_millis(5)).then(|| began + rest);
        self.replies.truncate(7);
        self.replies.insert(0, (key, bytes.clone()));
        with_type(JSON, bytes)
    }
}

/// A resource as it is committed.
pub(crate) struct View<'a> {
    pub seq: Seq,
    pub settings: &'a Settings,
    pub book: &'a Book,
    pub rendered: &'a mut Rendered,
}

impl<'a> View<'a> {
    pub fn sale(&self) -> Result<&'a Sale, Invalid> {
        if let Book::Sale(sale) = self.book { Ok(sale) } else { Err(self.lacks("claims")) }
    }

    pub fn hall(&self) -> Result<(&'a Sale, &'a Hall), Invalid> {
        self.sale().ok().and_then(|sale| Some((sale, sale.hall()?))).ok_or_else(|| self.lacks("seats"))
    }

    pub fn contest(&self) -> Result<&'a Contest, Invalid> {
        if let Book::Contest(contest) = self.book {
            Ok(contest)
        } else {
            Err(self.lacks("challenges or scores"))
        }
    }

    fn lacks(&self, what: &str) -> Invalid {
        Invalid::new("", format!("a resource of kind `{}` has no {what}", self.settings.kind))
    }
}

impl Mirrors {
    pub fn new(store: Store) -> Self {
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(CAPACITY.into());
        Self { store, cache: cache.weigher(|_, (_, weight)| *weight).time_to_idle(DROP_AFTER_IDLE).build() }
    }

    pub fn tidy(&self) {
        self.cache.run_pending_tasks();
    }

    /// Calls `read` if the resource exists and `may` lets the role read it.
    pub async fn read<T>(
        &self,
        id: &ResourceId,
        role: &Role,
        may: fn(&Role, &Common) -> bool,
        read: impl FnOnce(View) -> Result<T, ProblemDocument>,
    ) -> Result<T, ProblemDocument> {
        let (shared, weight) = self.cache.get_with_by_ref(id, || (Arc::default(), LEAST_WEIGHT));
        let mut mirror = shared.turn().await;
        if mirror.is_stale() {
            Box::pin(self.refresh(id, &mut mirror)).await;
            mirror.refreshed();
            let now =
                u32::try_from(mirror.state.weight()).unwrap_or(u32::MAX).clamp(LEAST_WEIGHT, CAPACITY / 2);
            if now.abs_diff(weight) > weight / 4 {
                self.cache.insert(id.clone(), (shared.clone(), now));
            }
        }
        let Mirror { state, failure, rendered } = &mut *mirror;
        match (failure, state.content()) {
            (Some(failure), _) => Err(failure.clone()),
            (_, Some((settings, book))) if may(role, &settings.common) => {
                read(View { seq: state.head().seq, settings, book, rendered })
            }
            // Without a credential, a missing resource looks like a private one.
            (_, None) if *role != Role::Anonymous => Err(Problem::NotFound(Missing::Resource).into()),
            _ => Err(role.refusal()),
        }
    }

    async fn refresh(&self, id: &ResourceId, mirror: &mut Mirror) {
        if let Some(until) = mirror.rendered.rest_until {
            sleep_until(until).await;
        }
        // Taken out first, so that a refresh dropped midway leaves nothing stale behind.
        let (before, replies) = (mirror.state.head(), std::mem::take(&mut mirror.rendered).replies);
        mirror.failure = self.store.catch_up(id, &mut mirror.state).await.err().map(unavailable);
        if mirror.state.head() == before {
            mirror.rendered.replies = replies;
        }
    }
}
