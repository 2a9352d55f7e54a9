//! The route that turns a list of people into personal links.

use firstcome_api::{Role, UserToken};
use firstcome_rules::{
    Invalid,
    json::{ensure, ensure_within},
    limits,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    call::Call,
    files::{
        self,
        export::{Format, defused},
    },
    reply::{self, Reply},
};

const DEFAULT_LINK_DAYS: u32 = 90;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LinksQuery {
    /// The address at which participants reach this service.
    #[schemars(url)]
    base: String,
    /// How long the links work; 90 by default.
    #[schemars(range(min = 1, max = 3650))]
    days: Option<u32>,
}

pub(super) async fn make_links(mut call: Call) -> Reply {
    let LinksQuery { base, days } = call.query()?;
    ensure_within("days", days, 1..=3650)?;
    let base = reqwest::Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let base = base.ok_or_else(|| Invalid::new("base", "must start with http:// or https://"))?;
    let is_open = call.read(Role::may_read_claims, |view| Ok(view.settings.common.open_to_users)).await?;
    ensure(is_open, "", "links work only where the resource is `open_to_users`")?;
    let bytes = call.bytes(limits::SETTINGS_BYTES).await?;
    let exp = (call.producer.line.env.now().plus_seconds(days.unwrap_or(DEFAULT_LINK_DAYS) * 86_400).0
        / 1000)
        .unsigned_abs();

    crate::off_the_runtime(move || {
        let (list, resource) = (files::people::read(&bytes)?, call.resource());
        let mut out = csv::Writer::from_writer(Vec::new());
        let mut write = |cells: &[String], link: &str| {
            out.write_record(
                cells.iter().map(String::as_str).chain([link]).map(|cell| defused(cell).into_owned()),
            )
            .expect("a vector takes any bytes");
        };
        write(&list.headings, "link");
        for person in list.people {
            let token =
                UserToken { sub: person.user, exp, team: person.team, resource: Some(resource.clone()) };
            // In the fragment, which a browser sends to no server and puts in no log.
            write(
                &person.cells,
                &format!(
                    "{}/r/{resource}#{}",
                    base.as_str().trim_end_matches('/'),
                    call.producer.credentials.sign_token(&token)?
                ),
            );
        }
        Ok(reply::with_type(Format::Csv.media_type(), out.into_inner().expect("a vector takes any bytes")))
    })
    .await
}
