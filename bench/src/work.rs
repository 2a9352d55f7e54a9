//! What the load driver sends. Every request has a credential and an idempotency key.

use std::sync::{Arc, LazyLock};

use firstcome_client::load::{Call, Script};
use firstcome_testbed::SERVICE_KEY;
use memchr::memmem::Finder;

pub const FLAG: &str = "CTF{first}";
pub const BATCH_REQUESTS: u64 = 1_000;
pub const TEAMS: u64 = 2_000;

/// The one resource, or the first of many.
pub const RESOURCE: &str = "r0";

#[derive(Clone)]
pub enum Work {
    /// Spread over this many resources.
    Claims {
        resources: u64,
    },
    /// Each with its user's token.
    ClaimsAs(Arc<Vec<String>>),
    Batches,
    /// Best-available seats for parties of 1 to 4.
    Parties,
    Additions,
    /// All right: every team on one challenge, then on the next.
    Flags,
    /// A step of each of these claims.
    Step(&'static str, Arc<Vec<u64>>),
    /// These paths in a scattered order, over and over.
    Reads(Arc<Vec<String>>),
}

/// Work whose users and keys start at a number, so that it can follow other work on one resource.
pub struct Numbered(pub Work, pub u64);

#[derive(Default)]
pub struct Reading {
    pub grants: u64,
    pub refusals: u64,
    /// Neither: `queued` counts here, since it is not a decision.
    pub failures: u64,
    pub http_status: u16,
    pub seq: Option<u64>,
}

/// Scatters users over the key space, as real ids are.
pub fn user(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15) & 0xffff_ffff_ffff
}

impl Script for Numbered {
    type Reading = Reading;

    fn write(&self, index: u64, call: &mut Call) {
        let (Self(work, first), mut credential) = (self, SERVICE_KEY);
        let number = first + index;
        let user = user(number);
        let mut post = |resource: u64, route: &dyn std::fmt::Display, body: std::fmt::Arguments| {
            call.start("POST", format_args!("/v1/resources/r{resource}/{route}"));
            call.json(body);
        };
        match work {
            Work::Claims { resources } => {
                post(number % resources, &"claims", format_args!(r#"{{"user":"u{user}"}}"#))
            }
            Work::ClaimsAs(tokens) => {
                post(0, &"claims", format_args!("{{}}"));
                credential = &tokens[index as usize];
            }
            Work::Parties => post(
                0,
                &"claims",
                format_args!(r#"{{"user":"u{user}","quantity":{}}}"#, 1 + (user >> 20) % 4),
            ),
            Work::Additions => post(0, &"additions", format_args!(r#"{{"user":"u{user}"}}"#)),
            Work::Flags => {
                let (team, challenge) = (number % TEAMS, number / TEAMS);
                post(
                    0,
                    &"flags",
                    format_args!(
                        r#"{{"user":"u{user}","team":"t{team}","challenge":"c{challenge}","flag":"{FLAG}"}}"#
                    ),
                );
            }
            Work::Step(step, claims) => {
                post(0, &format_args!("claims/{}/{step}", claims[index as usize]), format_args!(""))
            }
            Work::Batches => {
                post(0, &"batch", format_args!(r#"{{"requests":["#));
                let mut digits = itoa::Buffer::new();
                for number in number * BATCH_REQUESTS..(number + 1) * BATCH_REQUESTS {
                    let user = digits.format(self::user(number));
                    [r#"{"claim":{"user":"u"#, user, r#""},"key":"k"#, user, r#""},"#]
                        .iter()
                        .for_each(|text| call.body.extend(text.bytes()));
                }
                call.body.pop();
                call.body.extend(b"]}");
            }
            Work::Reads(paths) => call.start("GET", &paths[(user >> 8) as usize % paths.len()]),
        }
        call.header("authorization", format_args!("Bearer {credential}"));
        call.header("idempotency-key", format_args!("k{user}"));
        // A request counts only with its decision, however long the line.
        call.header("prefer", "wait=30");
    }

    fn read(&self, http_status: u16, body: &[u8]) -> Reading {
        static FINDERS: LazyLock<[Finder; 3]> =
            LazyLock::new(|| [r#""seq":"#, r#""accepted""#, r#""rejected""#].map(Finder::new));
        let [seq, accepted, rejected] = &*FINDERS;
        if matches!(self.0, Work::Batches) {
            let decided = seq.find_iter(body).count() as u64;
            let grants = accepted.find_iter(body).count() as u64;
            let refusals = if grants == 0 { decided } else { rejected.find_iter(body).count() as u64 };
            return Reading {
                grants: decided - refusals,
                refusals,
                failures: BATCH_REQUESTS - decided,
                http_status,
                seq: None,
            };
        }
        let digits = |at: usize| body[at + 6..].iter().take_while(|byte| byte.is_ascii_digit());
        let seq =
            seq.find(body).map(|at| digits(at).fold(0, |seq, digit| seq * 10 + u64::from(digit - b'0')));
        let (is_grant, is_refusal) =
            (http_status == 200 || http_status == 202 && seq.is_some(), http_status == 409);
        Reading {
            grants: is_grant.into(),
            refusals: is_refusal.into(),
            failures: (!is_grant && !is_refusal).into(),
            http_status,
            seq,
        }
    }
}
