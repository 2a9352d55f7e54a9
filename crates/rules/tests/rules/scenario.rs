//! Runs a table of steps against one resource.
//!
//! A line is `[@MILLIS] [as USER] [key K] STEP => ENTRIES`. A claim is named by its user's latest.
//! `ENTRIES` are all that the step adds to the ledger, the rules' own too.

use firstcome_rules::{
    Action, Book, Caller, Change, Decision, Entry, Name, Problem, Request, Resource, Time,
    keys::Key,
    request::{ClaimRequest, Edit, FlagRequest, Target},
};

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn edit(target: Target, json: &str) -> Action {
    Action::Settings(Edit { target, json: json.into(), force: false, precondition: None }.into())
}

pub fn claim(user: &str, quantity: u32) -> ClaimRequest {
    let (seats, category, metadata, total) = (Vec::new(), None, None, None);
    ClaimRequest {
        user: name(user),
        quantity,
        waitlist: true,
        together: true,
        overrides: false,
        seats,
        category,
        metadata,
        total,
    }
}

pub fn flag(team: &str, challenge: &str, flag: &str) -> Action {
    Action::Flag(FlagRequest {
        user: name(team),
        team: name(team),
        challenge: name(challenge),
        flag: flag.into(),
        metadata: None,
    })
}

/// A resource, with a copy that audits and follows its ledger as `verify` does.
#[derive(Default)]
pub struct Run {
    pub resource: Resource,
    auditor: Resource,
    pub now: Time,
}

impl Run {
    pub fn new(settings: &str) -> Self {
        let mut run = Self::default();
        run.send(edit(Target::Replace, settings)).unwrap();
        run
    }

    pub fn send(&mut self, action: Action) -> Result<Vec<Entry>, Problem> {
        self.submit(Request { caller: Caller::Admin, action, key: None }).map(|(_, entries)| entries)
    }

    fn submit(&mut self, request: Request) -> Result<(u64, Vec<Entry>), Problem> {
        let mut entries = Vec::new();
        let answer = self.resource.submit(request, self.now, &mut |entry, _| entries.push(entry));
        for entry in &entries {
            self.auditor.audit(entry).unwrap();
            self.auditor.apply(entry).unwrap();
        }
        assert_eq!(self.auditor.counts(), self.resource.counts());
        answer.map(|seq| (seq, entries))
    }

    pub fn book(&self) -> &Book {
        self.resource.content().unwrap().1
    }

    fn claim_of(&self, user: &str) -> u64 {
        let Book::Sale(sale) = self.book() else { panic!("not a sale") };
        sale.claims_of(&name(user)).next_back().map_or(0, |claim| claim.id)
    }

    fn action(&self, step: &str) -> Action {
        let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
        let words: Vec<_> = rest.split(' ').collect();
        let seats = |list: &str| list.split('+').map(name).collect::<Vec<_>>();
        match (verb, &words[..]) {
            ("put", _) => edit(Target::Replace, rest),
            ("patch", _) => edit(Target::Patch, rest),
            ("patch-seat", [id, json]) => edit(Target::Seat(name(id)), json),
            ("patch-challenge", [id, json]) => edit(Target::Challenge(name(id)), json),
            ("force-patch", _) => Action::Settings(
                Edit { target: Target::Patch, json: rest.into(), force: true, precondition: None }.into(),
            ),
            ("delete", _) => Action::Delete { force: rest == "force" },
            ("tick", _) => Action::Tick { seen: rest.parse().unwrap_or(self.resource.head().seq) },
            ("claim", [user, options @ ..]) => Action::Claim(options.iter().fold(
                claim(user, 1),
                |claim, option| match option.split_once('=') {
                    Some(("in", category)) => ClaimRequest { category: Some(name(category)), ..claim },
                    Some(("seats", list)) => {
                        ClaimRequest { quantity: seats(list).len() as u32, seats: seats(list), ..claim }
                    }
                    Some(("total", total)) => ClaimRequest { total: total.parse().ok(), ..claim },
                    _ if *option == "override" => ClaimRequest { overrides: true, ..claim },
                    _ if *option == "apart" => ClaimRequest { together: false, ..claim },
                    _ if *option == "no-wait" => ClaimRequest { waitlist: false, ..claim },
                    _ => ClaimRequest { quantity: option.parse().unwrap(), ..claim },
                },
            )),
            ("confirm" | "revive", [user]) => {
                Action::Confirm { claim: self.claim_of(user), revive: verb == "revive" }
            }
            ("cancel", [user]) => Action::Cancel { claim: self.claim_of(user) },
            ("extend", [user, seconds]) => {
                Action::Extend { claim: self.claim_of(user), seconds: seconds.parse().unwrap() }
            }
            ("change", [user, to]) => match to.parse() {
                Ok(quantity) => Action::Change { claim: self.claim_of(user), quantity, seats: Vec::new() },
                Err(_) => Action::Change {
                    claim: self.claim_of(user),
                    quantity: seats(to).len() as u32,
                    seats: seats(to),
                },
            },
            ("add", [user, amount]) => Action::Addition { user: name(user), amount: amount.parse().unwrap() },
            ("flag", [team, challenge, text @ ..]) => flag(team, challenge, &text.join(" ")),
            ("revoke", [seq]) => Action::Revoke { solve: seq.parse().unwrap() },
            ("award", [team, points]) => {
                Action::Award { team: name(team), points: points.parse().unwrap(), reason: None }
            }
            _ => panic!("unknown step {step}"),
        }
    }

    fn step(&mut self, mut step: &str) -> String {
        let mut prefix = |word| {
            let (value, rest) = step.strip_prefix(word)?.split_once(' ')?;
            step = rest.trim_start();
            Some(value)
        };
        let (at, user, key) = (prefix("@"), prefix("as "), prefix("key "));
        self.now = at.map_or(self.now, |at| Time(at.parse().unwrap()));
        match (step, self.resource.content().map(|(_, book)| book)) {
            ("counts", _) => {
                let counts = self.resource.counts();
                return format!(
                    "{} free, {} held, {} confirmed, {} waiting",
                    counts.available.unwrap(),
                    counts.held,
                    counts.confirmed,
                    counts.waiting
                );
            }
            ("deadline", _) => return self.resource.deadline().map_or("none".into(), |at| at.0.to_string()),
            ("waitlist", Some(Book::Sale(sale))) => {
                return join(
                    sale.claims_after(0)
                        .iter()
                        .filter_map(|claim| Some(format!("{} {}", sale.position(claim)?, claim.user))),
                );
            }
            ("board" | "public board", Some(Book::Contest(contest))) => {
                let board = if step == "board" { contest.whole_board() } else { contest.public_board() };
                return join(
                    board
                        .standings()
                        .iter()
                        .map(|standing| format!("{} {}/{}", standing.team, standing.score, standing.mileage)),
                );
            }
            _ => {}
        }
        let key = key.map(|key| Key {
            hash: [key.parse().unwrap(); 16],
            fingerprint: step.bytes().map(u32::from).sum(),
        });
        let before = self.resource.head().seq;
        match self.submit(Request {
            caller: user.map_or(Caller::Admin, |user| Caller::User(name(user))),
            action: self.action(step),
            key,
        }) {
            Ok((seq, _)) if key.is_some() && seq <= before => format!("as entry {seq}"),
            Ok((_, entries)) => join(entries.iter().map(describe)),
            Err(Problem::Invalid(invalid) | Problem::InvalidSettings(invalid)) => {
                format!("invalid {}", invalid.field)
            }
            Err(Problem::Forbidden(_)) => "forbidden".into(),
            Err(problem) => format!("{problem:?}"),
        }
    }
}

fn join(parts: impl Iterator<Item = String>) -> String {
    Some(parts.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty()).unwrap_or("nothing".into())
}

fn describe(entry: &Entry) -> String {
    let list =
        |names: Vec<String>| if names.is_empty() { String::new() } else { format!(" {}", names.join("+")) };
    let names = |names: &[Name]| list(names.iter().map(Name::to_string).collect());
    match (&entry.decision, entry.claim(), entry.changes.first()) {
        (Decision::Refused(refusal), ..) => {
            let claims = list(refusal.claims.iter().map(|claim| format!("#{}", claim.id)).collect());
            format!("{}{}{claims}", <&str>::from(refusal.reason), names(&refusal.names))
        }
        (Decision::Unchanged(claim), ..) => format!("{} unchanged", claim.user),
        (Decision::Waitlisted { position }, Some(claim), _) => format!("{} waits at {position}", claim.user),
        (Decision::Solved { score, announce }, ..) => {
            let quiet = if *announce && !entry.solve().unwrap().withheld { "" } else { " quietly" };
            format!(
                "rank {} for {}/{}{quiet}",
                score.rank.map_or("none".into(), |rank| rank.to_string()),
                score.points,
                score.mileage
            )
        }
        (_, Some(claim), _) => {
            let mut text = format!("{} {}", claim.user, <&str>::from(claim.state));
            if claim.state.is_served() {
                text += &names(&claim.seats);
                text.extend(claim.category.iter().map(|category| format!(" in {category}")));
                text.extend(claim.total.map(|total| format!(" for {total}")));
                text.extend(claim.expires_at.map(|at| format!(" until {}", at.0)));
            }
            text
        }
        (.., Some(Change::Value(value))) => value.to_string(),
        _ => "ok".into(),
    }
}

/// In JSON, `T5` stands for the time 5 ms after 1970.
fn with_times(text: &str) -> String {
    let times = regex_lite::Regex::new(r":T(\d+)").unwrap();
    times
        .replace_all(text, |found: &regex_lite::Captures| format!(":\"{}\"", Time(found[1].parse().unwrap())))
        .into()
}

#[track_caller]
pub fn check(settings: &str, table: &str) {
    let mut run = Run::new(&with_times(settings));
    for line in with_times(table).lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (step, expected) = line.rsplit_once("=>").unwrap();
        assert_eq!(run.step(step.trim()), expected.trim(), "at: {line}");
    }
}
