//! Request bodies, and how each becomes a request for the rules.

use firstcome_rules::{
    Action, Caller, Invalid, Name, Request, ResourceId, Seq,
    json::{self, List, ensure, ensure_bytes},
    keys::Key,
    limits,
    request::{ClaimRequest, FlagRequest},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Role,
    problem::{Code, ProblemDocument},
};

type Result<T> = std::result::Result<T, ProblemDocument>;
type SeatIds = List<Name, { limits::SEATS_PER_CLAIM }>;

/// A body that asks something of a resource. `item` is the claim, solve or webhook in the path, if any.
pub trait ActionBody {
    fn into_action(self, role: &Role, item: Seq) -> Result<Action>;
}

/// Adds the caller and the idempotency key, and checks what needs no state.
pub fn request(role: &Role, action: Action, key: Option<&str>) -> Result<Request> {
    action.check()?;
    let caller = role.caller()?;
    let key = key.map(|key| scoped_key(&caller, &action, key)).transpose()?;
    Ok(Request { caller, action, key })
}

/// The hash is cryptographic, so that nobody can make a key that collides with another user's.
fn scoped_key(caller: &Caller, action: &Action, key: &str) -> Result<Key> {
    let most = limits::NAME_BYTES;
    ensure(
        (1..=most).contains(&key.len()),
        "key",
        format_args!("an Idempotency-Key must be 1 to {most} bytes long"),
    )?;
    let (scope, owner): (u8, &str) = match (action.user(), caller) {
        (Some(user), _) | (None, Caller::User(user)) => (0, user),
        (None, Caller::Admin) => (1, ""),
        (None, _) => (2, ""),
    };
    let [high, low] = (owner.len() as u16).to_be_bytes();
    let digest =
        Sha256::new().chain_update([scope, high, low]).chain_update(owner).chain_update(key).finalize();
    let mut encoded = Vec::with_capacity(64);
    minicbor::encode(action, &mut encoded).expect("a vector takes any bytes");
    Ok(Key { hash: digest.as_chunks().0[0], fingerprint: xxh3_64(&encoded) as u32 })
}

fn named_user(role: &Role, user: Option<Name>) -> Result<Name> {
    match (role.token(), user) {
        (Some(token), user) => own("user", user, &token.sub),
        (None, Some(user)) => Ok(user),
        (None, None) => Err(Invalid::new("user", "is needed").into()),
    }
}

fn own(field: &str, named: Option<Name>, from_token: &Name) -> Result<Name> {
    match named {
        Some(named) if named != *from_token => {
            Err(Code::Forbidden.because(format!("`{field}` is not the token's {field}")))
        }
        _ => Ok(from_token.clone()),
    }
}

/// Kept as written, so that large numbers stay exact, but without white space between tokens.
fn metadata(raw: Option<Box<RawValue>>) -> Result<Option<Box<str>>> {
    let Some(raw) = raw else { return Ok(None) };
    ensure(raw.get().starts_with('{'), "metadata", "must be a JSON object")?;
    let (mut in_string, mut escaped) = (false, false);
    let mut text = String::from(Box::<str>::from(raw));
    text.retain(|char| {
        in_string ^= char == '"' && !escaped;
        escaped = char == '\\' && !escaped;
        in_string || !char.is_ascii_whitespace()
    });
    ensure_bytes("metadata", Some(&text), limits::METADATA_BYTES)?;
    // Nesting and escapes that raw text lets through would break whoever reads an answer.
    json::parse::<Value>(&format!("{}{text}{}", "[".repeat(96), "]".repeat(96)))
        .map_err(|_| Invalid::new("metadata", "must be valid JSON, nested at most 31 deep"))?;
    Ok(Some(text.into()))
}

/// The quantity, which named seats imply, and the seats.
fn size(quantity: Option<u32>, seats: Option<SeatIds>) -> Result<(Option<u32>, Vec<Name>)> {
    ensure(seats.as_ref().is_none_or(|seats| !seats.is_empty()), "seats", "cannot be empty")?;
    Ok((quantity.or(seats.as_ref().map(|seats| seats.len() as u32)), seats.unwrap_or_default().0))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"user": "ann", "quantity": 2}))]
pub struct ClaimBody {
    /// Needed, unless a user token says who it is.
    user: Option<Name>,
    /// 1 by default.
    #[schemars(range(min = 1, max = limits::QUANTITY))]
    quantity: Option<u32>,
    /// Named seats, all or none.
    seats: Option<SeatIds>,
    /// By default the first listed that is on sale and has room.
    category: Option<Name>,
    /// Whether to join the waitlist if there is no room; true by default.
    waitlist: Option<bool>,
    /// Whether best-available seats must be neighbours; true by default.
    together: Option<bool>,
    /// Kept with the claim, up to 1 KiB.
    #[schemars(with = "Option<Map<String, Value>>")]
    metadata: Option<Box<RawValue>>,
    /// For the admin: skips opening times, pause, the user's limit and seat blocks, but never capacity.
    #[serde(rename = "override")]
    overrides: Option<bool>,
    /// With `override`: the price of the whole claim.
    total: Option<u64>,
}

impl ActionBody for ClaimBody {
    fn into_action(self, role: &Role, _: Seq) -> Result<Action> {
        let overrides = self.overrides.unwrap_or(false);
        if overrides && !role.is_admin() {
            return Err(Code::Forbidden.because("`override` needs the admin key"));
        }
        let (quantity, seats) = size(self.quantity, self.seats)?;
        Ok(Action::Claim(ClaimRequest {
            user: named_user(role, self.user)?,
            quantity: quantity.unwrap_or(1),
            waitlist: self.waitlist.unwrap_or(true),
            together: self.together.unwrap_or(true),
            overrides,
            seats,
            category: self.category,
            metadata: metadata(self.metadata)?,
            total: self.total,
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"revive": true}))]
pub struct ConfirmBody {
    /// Confirms a lapsed hold if its units are free, nobody waits for them and the user's limit allows.
    #[serde(default)]
    revive: bool,
}

impl ActionBody for ConfirmBody {
    fn into_action(self, _: &Role, claim: Seq) -> Result<Action> {
        Ok(Action::Confirm { claim, revive: self.revive })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelBody {}

impl ActionBody for CancelBody {
    fn into_action(self, _: &Role, claim: Seq) -> Result<Action> {
        Ok(Action::Cancel { claim })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"seconds": 300}))]
pub struct ExtendBody {
    /// The hold lasts at least this long from now.
    #[schemars(range(min = 1, max = limits::SECONDS))]
    seconds: u32,
}

impl ActionBody for ExtendBody {
    fn into_action(self, _: &Role, claim: Seq) -> Result<Action> {
        Ok(Action::Extend { claim, seconds: self.seconds })
    }
}

/// A new `quantity`, or new `seats`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"quantity": 3}))]
pub struct ChangeBody {
    #[schemars(range(min = 1, max = limits::QUANTITY))]
    quantity: Option<u32>,
    seats: Option<SeatIds>,
}

impl ActionBody for ChangeBody {
    fn into_action(self, _: &Role, claim: Seq) -> Result<Action> {
        let (quantity, seats) = size(self.quantity, self.seats)?;
        let quantity = quantity.ok_or_else(|| Invalid::new("quantity", "is needed, or `seats`"))?;
        Ok(Action::Change { claim, quantity, seats })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"user": "ann", "amount": 3}))]
pub struct AdditionBody {
    /// Needed, unless a user token says who it is.
    user: Option<Name>,
    /// 1 by default; negative to take away.
    amount: Option<i64>,
}

impl ActionBody for AdditionBody {
    fn into_action(self, role: &Role, _: Seq) -> Result<Action> {
        Ok(Action::Addition { user: named_user(role, self.user)?, amount: self.amount.unwrap_or(1) })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"user": "ann", "team": "red", "challenge": "web1", "flag": "CTF{x}"}))]
pub struct FlagBody {
    /// Needed, unless a user token says who it is.
    user: Option<Name>,
    /// The user by default.
    team: Option<Name>,
    challenge: Name,
    /// Trimmed, then matched whole. Up to 1 KiB.
    flag: Box<str>,
    /// Kept in the ledger, up to 1 KiB.
    #[schemars(with = "Option<Map<String, Value>>")]
    metadata: Option<Box<RawValue>>,
}

impl ActionBody for FlagBody {
    fn into_action(self, role: &Role, _: Seq) -> Result<Action> {
        let user = named_user(role, self.user)?;
        let team = match role.token() {
            Some(token) => own("team", self.team, token.team())?,
            None => self.team.unwrap_or_else(|| user.clone()),
        };
        Ok(Action::Flag(FlagRequest {
            user,
            team,
            challenge: self.challenge,
            flag: self.flag,
            metadata: metadata(self.metadata)?,
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeBody {}

impl ActionBody for RevokeBody {
    fn into_action(self, _: &Role, solve: Seq) -> Result<Action> {
        Ok(Action::Revoke { solve })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"team": "red", "points": -50, "reason": "hint"}))]
pub struct AwardBody {
    team: Name,
    /// Negative to take points away.
    points: i64,
    reason: Option<String>,
}

impl ActionBody for AwardBody {
    fn into_action(self, _: &Role, _: Seq) -> Result<Action> {
        Ok(Action::Award { team: self.team, points: self.points, reason: self.reason })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"after": 0}))]
pub struct ResendBody {
    /// Delivery goes on from the entry after this `seq`. A later one skips events.
    after: Seq,
}

impl ActionBody for ResendBody {
    fn into_action(self, _: &Role, webhook: Seq) -> Result<Action> {
        Ok(Action::Resend { webhook: webhook.try_into().unwrap_or(u32::MAX), after: self.after })
    }
}

/// Each request is decided by itself, in this order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"requests": [{"claim": {"user": "ann"}, "key": "order-1"}]}))]
pub struct BatchBody {
    requests: List<BatchItem, { limits::BATCH_REQUESTS }>,
}

/// One of `claim`, `addition` and `flag`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BatchItem {
    claim: Option<ClaimBody>,
    addition: Option<AdditionBody>,
    flag: Option<Box<FlagBody>>,
    /// Its idempotency key.
    key: Option<Name>,
}

impl BatchBody {
    pub fn into_requests(self, role: &Role) -> Result<Vec<Request>> {
        let convert = |item: BatchItem| {
            let action = match (item.claim, item.addition, item.flag) {
                (Some(claim), None, None) => claim.into_action(role, 0),
                (None, Some(addition), None) => addition.into_action(role, 0),
                (None, None, Some(flag)) => flag.into_action(role, 0),
                _ => Err(Code::InvalidRequest.because("needs exactly one of `claim`, `addition` and `flag`")),
            };
            request(role, action?, item.key.as_deref())
        };
        let mut requests = Vec::with_capacity(self.requests.len());
        for (index, item) in self.requests.0.into_iter().enumerate() {
            requests.push(convert(item).map_err(|problem| problem.within(format!("requests[{index}]")))?);
        }
        Ok(requests)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"user": "ann", "resource": "gig", "seconds": 3600}))]
pub struct TokenBody {
    pub user: Name,
    pub team: Option<Name>,
    /// Confines the token to this resource.
    pub resource: Option<ResourceId>,
    /// How long it lasts; a day by default.
    #[schemars(range(min = 1, max = limits::SECONDS))]
    pub seconds: Option<u32>,
}
