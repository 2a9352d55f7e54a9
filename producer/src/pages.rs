//! The console, the participants' page and the API's reference, from inside the binary.

use axum::{Router, http::header, response::IntoResponse, routing::get};

/// Nothing from elsewhere, nothing inline, and no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";

macro_rules! asset {
    ($path:expr, $media_type:expr, $name:expr) => {
        ($path, $media_type, include_str!(concat!("../web/", $name)))
    };
}

macro_rules! scripts {
    ($($name:literal),* $(,)?) => { [$(asset!(concat!("/web/", $name, ".js"), "text/javascript; charset=utf-8", concat!($name, ".js"))),*] };
}

pub(crate) fn router() -> Router {
    let documents = [
        asset!("/", HTML, "console.html"),
        asset!("/r/{id}", HTML, "participant.html"),
        asset!("/docs", HTML, "docs.html"),
        asset!("/web/style.css", "text/css; charset=utf-8", "style.css"),
        asset!("/web/icon.svg", "image/svg+xml", "icon.svg"),
    ];
    let scripts = scripts![
        "api",
        "chart",
        "docs",
        "dom",
        "scoreboard",
        "seats",
        "words",
        "console/contest",
        "console/editor",
        "console/fields",
        "console/files",
        "console/form",
        "console/home",
        "console/ledger",
        "console/main",
        "console/paging",
        "console/resource",
        "console/sale",
        "participant/contest",
        "participant/main",
        "participant/sale",
        "participant/session",
    ];
    documents.into_iter().chain(scripts).fold(Router::new(), |router, (path, media_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, text).into_response()))
    })
}
