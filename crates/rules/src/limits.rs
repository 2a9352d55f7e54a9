//! Every limit on what a request or settings may hold. `docs/api.md` lists them for users.

pub const RESOURCE_ID_CHARS: usize = 128;
/// A user, team, seat, category, challenge or idempotency key.
pub const NAME_BYTES: usize = 256;
pub const FLAG_BYTES: usize = 1024;
pub const METADATA_BYTES: usize = 1024;
pub const TITLE_BYTES: usize = 1024;
pub const DESCRIPTION_BYTES: usize = 16 * 1024;
pub const REQUEST_BYTES: usize = 64 * 1024;
pub const SETTINGS_BYTES: usize = 32 * 1024 * 1024;
pub const BATCH_REQUESTS: usize = 10_000;

/// With [`PRICE`], keeps every total inside an `i64`.
pub const QUANTITY: u32 = 1_000_000;
pub const PRICE: u64 = 1_000_000_000_000;
/// The largest integer that JavaScript reads exactly.
pub const COUNT: u64 = (1 << 53) - 1;
pub const SECONDS: u32 = 10 * 366 * 24 * 3600;
pub const CATEGORIES: usize = 100;
pub const SEATS: usize = 200_000;
pub const SEATS_PER_CLAIM: usize = 1_000;
/// How many of a user's claims a `user_limit` refusal lists.
pub const LISTED_CLAIMS: usize = 20;

pub const CHALLENGES: usize = 2_000;
pub const FLAGS_PER_CHALLENGE: usize = 100;
/// Shared by a challenge's patterns. Matching costs at most their size times the flag's length.
pub const COMPILED_PATTERN_BYTES: usize = 16 * 1024;
pub const POINTS: u64 = 1_000_000_000;
pub const BONUS_PLACES: usize = 100;
pub const BONUS_PERCENT: u64 = 1_000;
pub const WRONG_PER_MINUTE: u64 = 1_000;
pub const LISTED_TEAMS: usize = 100_000;

pub const WEBHOOKS: usize = 10;
pub const WEBHOOK_HEADERS: usize = 20;
pub const URL_BYTES: usize = 2048;
