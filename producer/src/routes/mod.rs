//! The table of routes. The router and the OpenAPI document are both made from it, so neither can
//! have a route, or a rule of access, that the other lacks.

mod exports;
mod imports;
mod links;
mod operations;
mod reads;
mod requests;
mod route;
mod settings;

use std::sync::Arc;

use axum::{Router, routing::get};
use firstcome_api::{
    answer::{ClaimView, SolveView},
    bodies::{
        AdditionBody, AwardBody, BatchBody, CancelBody, ChangeBody, ClaimBody, ConfirmBody, ExtendBody,
        FlagBody, ResendBody, RevokeBody, TokenBody,
    },
    events::Event,
    problem::Code,
    views::{
        ChallengeView, ImportReport, LedgerItem, Page, PartitionView, ResourceSummary, ResourceView,
        Scoreboard, SeatMap, SeatView, Ticket, Timeline, Token, WebhookView,
    },
};

pub(crate) use route::{Content, Route};

use crate::{
    Producer,
    call::Access::{Admin, Public, Service, User},
    files::export::Format,
    openapi::{self, AnySettings, MergePatch},
    reply,
};
use operations::StreamQuery;
use reads::{ClaimsQuery, LedgerQuery, ListQuery, ScoreboardQuery, SolvesQuery};
use requests::{BatchResults, send};
use settings::ForceQuery;

#[rustfmt::skip]
pub(crate) fn table() -> Vec<Route> {
    vec![
        Route::get("/v1/resources", Service, reads::list_resources).named("list_resources", "List resources")
            .query::<ListQuery>().returns::<Page<ResourceSummary>>(),
        Route::put("/v1/resources/{id}", Admin, settings::put_resource).named("put_resource", "Create a resource, or replace its settings")
            .query::<ForceQuery>().takes::<AnySettings>().edits(),
        Route::patch("/v1/resources/{id}", Admin, settings::patch_resource).named("patch_resource", "Change some settings")
            .query::<ForceQuery>().takes::<MergePatch>().edits(),
        Route::get("/v1/resources/{id}", Public, reads::get_resource).named("get_resource", "Read public settings and counts")
            .returns::<ResourceView>(),
        Route::delete("/v1/resources/{id}", Admin, settings::delete_resource).named("delete_resource", "Erase a resource and its ledger")
            .query::<ForceQuery>().answers(),
        Route::get("/v1/resources/{id}/settings", Admin, settings::get_settings).named("get_settings", "Read the settings as they were sent")
            .returns::<AnySettings>(),

        Route::post("/v1/resources/{id}/claims", User, send::<ClaimBody>).named("claim", "Claim units or seats")
            .takes::<ClaimBody>().answers(),
        Route::get("/v1/resources/{id}/claims", User, reads::list_claims).named("list_claims", "List claims")
            .query::<ClaimsQuery>().returns::<Page<ClaimView>>(),
        Route::get("/v1/resources/{id}/claims/{claim}", User, reads::get_claim).named("get_claim", "Read a claim, with its live position")
            .returns::<ClaimView>(),
        Route::post("/v1/resources/{id}/claims/{claim}/confirm", User, send::<ConfirmBody>).named("confirm", "Confirm a hold, or accept an offer")
            .may_take::<ConfirmBody>().answers(),
        Route::post("/v1/resources/{id}/claims/{claim}/cancel", User, send::<CancelBody>).named("cancel", "Cancel a claim")
            .may_take::<CancelBody>().answers(),
        Route::post("/v1/resources/{id}/claims/{claim}/extend", User, send::<ExtendBody>).named("extend", "Extend a hold")
            .takes::<ExtendBody>().answers(),
        Route::post("/v1/resources/{id}/claims/{claim}/change", User, send::<ChangeBody>).named("change", "Change a claim's quantity or seats")
            .takes::<ChangeBody>().answers(),
        Route::get("/v1/resources/{id}/seats", Public, reads::list_seats).named("list_seats", "List seats, each with its state")
            .query::<ListQuery>().returns::<Page<SeatView>>(),
        Route::get("/v1/resources/{id}/seat-map", Public, reads::get_seat_map).named("get_seat_map", "Read every seat's state at once")
            .returns::<SeatMap>(),
        Route::patch("/v1/resources/{id}/seats/{seat}", Admin, settings::patch_seat).named("patch_seat", "Change one seat")
            .takes::<MergePatch>().edits(),

        Route::post("/v1/resources/{id}/additions", User, send::<AdditionBody>).named("add", "Add to a counter")
            .takes::<AdditionBody>().answers(),

        Route::post("/v1/resources/{id}/flags", User, send::<FlagBody>).named("submit_flag", "Submit a flag")
            .takes::<FlagBody>().answers(),
        Route::get("/v1/resources/{id}/challenges", Public, reads::list_challenges).named("list_challenges", "List challenges")
            .query::<ListQuery>().returns::<Page<ChallengeView>>(),
        Route::patch("/v1/resources/{id}/challenges/{challenge}", Admin, settings::patch_challenge).named("patch_challenge", "Change one challenge")
            .takes::<MergePatch>().edits(),
        Route::get("/v1/resources/{id}/solves", Public, reads::list_solves).named("list_solves", "List solves")
            .query::<SolvesQuery>().returns::<Page<SolveView>>(),
        Route::post("/v1/resources/{id}/solves/{solve}/revoke", Admin, send::<RevokeBody>).named("revoke", "Revoke a solve")
            .may_take::<RevokeBody>().answers(),
        Route::post("/v1/resources/{id}/awards", Admin, send::<AwardBody>).named("award", "Give a team points, or take some")
            .takes::<AwardBody>().answers(),
        Route::get("/v1/resources/{id}/scoreboard", Public, reads::get_scoreboard).named("get_scoreboard", "Read the standings")
            .query::<ScoreboardQuery>().returns::<Scoreboard>(),
        Route::get("/v1/resources/{id}/timeline", Public, reads::get_timeline).named("get_timeline", "Read how the best teams' scores grew")
            .returns::<Timeline>(),

        Route::post("/v1/resources/{id}/batch", Service, requests::send_batch).named("batch", "Send many requests at once")
            .takes::<BatchBody>().waits().returns::<BatchResults>(),
        Route::get("/v1/requests/{request_id}", User, requests::get_request).named("get_request", "Read a request's answer")
            .waits().returns::<firstcome_api::answer::Answer<()>>(),
        Route::get("/v1/resources/{id}/ledger", Admin, reads::list_ledger).named("list_ledger", "List every request with its decision")
            .query::<LedgerQuery>().returns::<Page<LedgerItem>>(),

        Route::post("/v1/resources/{id}/import", Admin, imports::import).named("import", "Set seats or challenges from a file")
            .query::<imports::ImportQuery>().takes_file().waits().returns::<ImportReport>(),
        Route::post("/v1/resources/{id}/links", Admin, links::make_links).named("make_links", "Turn a list of people into personal links")
            .query::<links::LinksQuery>().takes_file().returns_file(&Format::MEDIA_TYPES[..1]),
        Route::get("/v1/resources/{id}/export/{what}", Admin, exports::export).named("export", "Download claims, the ledger or the scoreboard")
            .query::<exports::ExportQuery>().returns_file(&Format::MEDIA_TYPES),

        Route::get("/v1/resources/{id}/stream", Public, operations::get_stream).named("get_stream", "Follow events and counts")
            .query::<StreamQuery>().streams::<Event>(),
        Route::post("/v1/resources/{id}/stream/tickets", User, operations::create_ticket).named("create_ticket", "Get a ticket for an EventSource")
            .returns::<Ticket>(),
        Route::get("/v1/resources/{id}/webhooks", Admin, operations::list_webhooks).named("list_webhooks", "List webhooks' progress and failures")
            .returns::<Page<WebhookView>>(),
        Route::post("/v1/resources/{id}/webhooks/{webhook}/resend", Admin, send::<ResendBody>).named("resend", "Send a webhook's events again")
            .takes::<ResendBody>().answers(),
        Route::post("/v1/tokens", Admin, operations::create_token).named("create_token", "Make a user token")
            .takes::<TokenBody>().returns::<Token>(),
        Route::get("/v1/partitions", Admin, operations::list_partitions).named("list_partitions", "List partitions with their owners and lag")
            .returns::<Page<PartitionView>>(),
    ]
}

pub(crate) fn router(producer: &Arc<Producer>) -> Router {
    let routes = table()
        .into_iter()
        .fold(Router::new(), |router, route| router.route(route.path, (route.handler)(producer.clone())));
    routes
        .merge(crate::pages::router())
        .route("/openapi.json", get(async || reply::json(&openapi::document(&table()))))
        .fallback(async || {
            reply::problem(&Code::NotFound.because("there is no such route; /docs lists them"))
        })
        .method_not_allowed_fallback(async || {
            reply::problem(&Code::MethodNotAllowed.because("the Allow header lists this path's methods"))
        })
        .with_state(())
}
