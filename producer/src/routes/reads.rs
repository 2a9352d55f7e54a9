//! Routes that read a resource. What a role sees of it is decided by the views that they call.

use firstcome_api::{
    Role,
    answer::{ClaimView, SolveView},
    problem::{Code, ProblemDocument},
    views::{
        ChallengeView, CountsView, LedgerItem, Page, ResourceSummary, ResourceView, Scoreboard, SeatMap,
        SeatView, Timeline, board_for,
    },
};
use firstcome_rules::{
    Entry, Invalid, Name, Problem, Reason, Seq,
    entry::Missing,
    json::ensure_within,
    sale::{Claim, ClaimState},
};
use firstcome_store::LedgerCursor;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    call::Call,
    reply::{self, Reply, unavailable},
};

const DEFAULT_ITEMS: usize = 100;
const MOST_ITEMS: usize = 1000;

/// Declares a list's query: the paging fields, then its filters.
macro_rules! list_query {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $type:ty),* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            /// The `next` of the page before.
            after: Option<String>,
            /// 100 by default.
            #[schemars(range(min = 1, max = MOST_ITEMS))]
            limit: Option<usize>,
            $($(#[$doc])* $field: Option<$type>,)*
        }
    };
}

list_query!(ListQuery {});
list_query!(ClaimsQuery { user: Name, state: ClaimState });
list_query!(SolvesQuery { team: Name, challenge: Name });
list_query!(LedgerQuery { user: Name, team: Name, challenge: Name, reason: Reason });

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ScoreboardQuery {
    /// Only this many of the best.
    limit: Option<u32>,
}

fn page_size(limit: Option<usize>) -> Result<usize, Invalid> {
    ensure_within("limit", limit, 1..=MOST_ITEMS)?;
    Ok(limit.unwrap_or(DEFAULT_ITEMS))
}

fn cursor(after: &Option<String>) -> Result<u64, Invalid> {
    after
        .as_deref()
        .map_or(Ok(0), str::parse)
        .map_err(|_| Invalid::new("after", "is not a `next` that this list gave"))
}

fn matches<T: PartialEq>(wanted: &Option<T>, found: Option<&T>) -> bool {
    wanted.is_none() || wanted.as_ref() == found
}

pub(super) async fn list_resources(call: Call) -> Reply {
    let query: ListQuery = call.query()?;
    let (limit, mut reader) = (page_size(query.limit)?, call.producer.line.store.reader());
    let rows = reader
        .resources(query.after.as_deref().unwrap_or_default(), limit as u32 + 1, false)
        .await
        .map_err(unavailable)?;
    let summaries = rows.into_iter().filter_map(|row| {
        let (kind, id) = (row.kind?, row.id.clone());
        Some((
            row.id,
            ResourceSummary { id, kind, title: row.title, counts: CountsView::stored(kind, row.counts) },
        ))
    });
    Ok(reply::json(&Page::of(summaries, limit)))
}

pub(super) async fn get_resource(call: Call) -> Reply {
    let (id, role) = (call.resource(), &call.role);
    call.read(Role::may_read_overview, |view| {
        Ok(reply::json(&ResourceView::new(id, view.seq, view.settings, view.book, role)))
    })
    .await
}

pub(super) async fn list_claims(call: Call) -> Reply {
    let query: ClaimsQuery = call.query()?;
    if query.user.as_ref().is_some_and(|user| !call.role.may_know_about(user)) {
        return Err(Code::Forbidden.because("`user` is not the token's user"));
    }
    let user = query.user.or(call.role.token().map(|token| token.sub.clone()));
    let (after, limit) = (cursor(&query.after)?, page_size(query.limit)?);
    call.read(Role::may_read_claims, |view| {
        let sale = view.sale()?;
        let claims: Box<dyn Iterator<Item = &Claim>> = match &user {
            Some(user) => Box::new(sale.claims_of(user).skip_while(|claim| claim.id <= after)),
            None => Box::new(sale.claims_after(after).iter()),
        };
        let claims = claims.filter(|claim| matches(&query.state, Some(&claim.state)));
        Ok(reply::json(&Page::of(
            claims.map(|claim| (claim.id, ClaimView::new(claim, sale.position(claim)))),
            limit,
        )))
    })
    .await
}

pub(super) async fn get_claim(call: Call) -> Reply {
    let id: Seq = call.item_as(Missing::Claim)?;
    call.read(Role::may_read_claims, |view| {
        let sale = view.sale()?;
        let claim = sale.claim(id).filter(|claim| call.role.may_know_about(&claim.user));
        let claim = claim.ok_or(Problem::NotFound(Missing::Claim))?;
        Ok(reply::json(&ClaimView::new(claim, sale.position(claim))))
    })
    .await
}

pub(super) async fn list_seats(call: Call) -> Reply {
    let query: ListQuery = call.query()?;
    let (after, limit) = (cursor(&query.after)? as usize, page_size(query.limit)?);
    call.read(Role::may_read_overview, |view| {
        let (sale, hall) = view.hall()?;
        let role =
            if call.role.may_read_claims(&view.settings.common) { &call.role } else { &Role::Anonymous };
        let seats =
            (after..hall.seats().len()).map(|index| (index + 1, SeatView::new(sale, hall, index, role)));
        Ok(reply::json(&Page::of(seats, limit)))
    })
    .await
}

pub(super) async fn get_seat_map(call: Call) -> Reply {
    call.read(Role::may_read_overview, |view| {
        let (sale, hall) = view.hall()?;
        Ok(view.rendered.json(("seat map", false, 0), || SeatMap::new(sale, hall)))
    })
    .await
}

pub(super) async fn list_challenges(call: Call) -> Reply {
    let query: ListQuery = call.query()?;
    let (after, limit, now) =
        (cursor(&query.after)? as usize, page_size(query.limit)?, call.producer.line.env.now());
    call.read(Role::may_read_overview, |view| {
        let contest = view.contest()?;
        // Counted after filtering, so that a cursor does not tell how many are unopened.
        let visible = contest
            .settings()
            .challenges
            .iter()
            .filter(|challenge| call.role.is_admin() || challenge.is_open(now));
        let views = (1..)
            .zip(visible)
            .skip(after)
            .map(|(next, challenge)| (next, ChallengeView::new(contest, challenge, &call.role)));
        Ok(reply::json(&Page::of::<usize>(views, limit)))
    })
    .await
}

pub(super) async fn list_solves(call: Call) -> Reply {
    let query: SolvesQuery = call.query()?;
    let (after, limit, now) = (cursor(&query.after)?, page_size(query.limit)?, call.producer.line.env.now());
    call.read(Role::may_read_overview, |view| {
        let (contest, role) = (view.contest()?, &call.role);
        let board = board_for(contest, role);
        let solves = (board.solves_after(after))
            .filter(|solve| {
                matches(&query.team, Some(&solve.team)) && matches(&query.challenge, Some(&solve.challenge))
            })
            .map(|solve| (solve, board.score_of(solve)))
            .filter(|(solve, score)| {
                role.is_admin() || score.is_some() && contest.is_open(&solve.challenge, now)
            });
        Ok(reply::json(&Page::of(
            solves.map(|(solve, score)| (solve.seq, SolveView::new(solve, score, role))),
            limit,
        )))
    })
    .await
}

pub(super) async fn get_scoreboard(call: Call) -> Reply {
    let limit = call.query::<ScoreboardQuery>()?.limit.map_or(usize::MAX, |limit| limit as usize);
    call.read(Role::may_read_overview, |view| {
        let board = board_for(view.contest()?, &call.role);
        Ok(view.rendered.json(("scoreboard", call.role.is_admin(), limit), || Scoreboard::new(board, limit)))
    })
    .await
}

pub(super) async fn get_timeline(call: Call) -> Reply {
    call.read(Role::may_read_overview, |view| {
        let board = board_for(view.contest()?, &call.role);
        Ok(view.rendered.json(("timeline", call.role.is_admin(), 0), || Timeline::new(board)))
    })
    .await
}

pub(super) async fn list_ledger(call: Call) -> Reply {
    let query: LedgerQuery = call.query()?;
    let (id, limit) = (call.resource(), page_size(query.limit)?);
    let is_wanted = |entry: &Entry| {
        matches(&query.user, entry.user())
            && matches(&query.team, entry.team())
            && matches(&query.challenge, entry.challenge())
            && matches(&query.reason, firstcome_api::answer::Status::of(&entry.decision).1.as_ref())
    };
    let (mut ledger, last) = open_ledger(&call, cursor(&query.after)?).await?;
    let (mut reader, mut found) = (call.producer.line.store.reader(), Vec::new());
    while found.len() <= limit
        && let Some(entries) = ledger.next_up_to(&mut reader, last).await.map_err(unavailable)?
    {
        found.extend(entries.into_iter().filter(is_wanted).map(Entry::without_bulk));
        // A search through millions of entries must not hold a thread that others need.
        tokio::task::yield_now().await;
    }
    Ok(reply::json(&Page::of(found.iter().map(|entry| (entry.seq, LedgerItem::new(id, entry))), limit)))
}

/// A cursor on the call's resource, and its last entry now.
pub(super) async fn open_ledger(call: &Call, after: Seq) -> Result<(LedgerCursor, Seq), ProblemDocument> {
    let row = call.producer.line.store.reader().resource(call.resource()).await.map_err(unavailable)?;
    let row = row.filter(|row| row.kind.is_some()).ok_or(Problem::NotFound(Missing::Resource))?;
    Ok((LedgerCursor::new(row.id, after), row.head.seq))
}
