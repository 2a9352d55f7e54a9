//! One resource's state machine, and what all kinds share: time, keys, settings and deletion.

use crate::{
    Action, Caller, Change, Decision, Entry, Invalid, Problem, Reason, Request, Seq, Time, VERSION,
    contest::Contest,
    counter::Counter,
    entry::{Missing, Verdict},
    keys::{KeyUse, Keys},
    sale::{Hall, Sale},
    settings::{self, KindSettings, Seat, Settings},
};

/// The last entry of a ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Head {
    pub seq: Seq,
    pub at: Time,
}

/// What a kind of resource keeps.
pub enum Book {
    Sale(Box<Sale>),
    Counter(Counter),
    Contest(Box<Contest>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// `None` where there is no bound.
    pub available: Option<u64>,
    pub held: u64,
    pub confirmed: u64,
    pub waiting: u64,
    pub value: i64,
}

/// Outlives deletion, so that `seq` goes on if the resource is made again.
#[derive(Default)]
pub struct Resource {
    head: Head,
    content: Option<(Settings, Book)>,
    keys: Keys,
}

/// Receives what [`Resource::submit`] adds to the ledger.
pub trait Ledger: FnMut(Entry, Option<KeyUse>) {}

impl<F: FnMut(Entry, Option<KeyUse>)> Ledger for F {}

impl Resource {
    /// An empty state, to which stored rows and keys are then applied.
    pub fn at(head: Head) -> Self {
        Self { head, ..Self::default() }
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// `None` before creation and after deletion.
    pub fn content(&self) -> Option<(&Settings, &Book)> {
        self.content.as_ref().map(|(settings, book)| (settings, book))
    }

    pub fn counts(&self) -> Counts {
        match &self.content {
            Some((_, Book::Sale(sale))) => sale.counts(),
            Some((_, Book::Counter(counter))) => Counts { value: counter.value(), ..Counts::default() },
            _ => Counts::default(),
        }
    }

    /// Roughly how many claims, seats and solves it keeps in memory.
    pub fn weight(&self) -> usize {
        match &self.content {
            Some((_, Book::Sale(sale))) => {
                sale.claims_after(0).len() + sale.hall().map_or(0, |hall| hall.seats().len())
            }
            Some((_, Book::Counter(counter))) => counter.users(),
            Some((_, Book::Contest(contest))) => contest.solves().len(),
            None => 0,
        }
    }

    /// When a tick is next needed.
    pub fn deadline(&self) -> Option<Time> {
        let Some((_, Book::Sale(sale))) = &self.content else { return None };
        sale.first_unstarted_offer().map(|(_, offer)| offer.at).or(self.due(Time::MAX).map(|(at, _)| at))
    }

    /// Decides a request that reached the log at `at`. Returns the entry that answers it, which for a
    /// resend is an old one, and for a tick the last one.
    pub fn submit(&mut self, request: Request, at: Time, ledger: &mut impl Ledger) -> Result<Seq, Problem> {
        let Request { caller, action, key } = request;
        let at = at.max(self.head.at);
        self.settle(at, ledger);
        if let Action::Tick { seen } = action {
            self.start_offers(seen, at, ledger);
            return Ok(self.head.seq);
        }
        if let Some((seq, same)) = key.and_then(|key| self.keys.find(&key, Head { at, ..self.head })) {
            return if same { Ok(seq) } else { Err(Problem::KeyReused) };
        }
        if action.is_internal() {
            return Err(Problem::Forbidden("only the rules take this step".into()));
        }
        action.check().map_err(Problem::Invalid)?;
        let entry = self.record(caller, action, at)?;
        let seq = entry.seq;
        let used = key.and_then(|key| match &entry.decision {
            Decision::Refused(refusal) if matches!(refusal.reason, Reason::NotOpen | Reason::Paused) => None,
            _ if entry.erases() => None,
            decision => Some(KeyUse::new(key, self.head, matches!(decision, Decision::Refused(_)))),
        });
        if let Some(used) = used {
            self.remember(used);
        }
        ledger(entry, used);
        self.settle(at, ledger);
        Ok(seq)
    }

    /// Makes room for about this many more claims, if it is a sale.
    pub fn reserve(&mut self, claims: usize) {
        if let Some((_, Book::Sale(sale))) = &mut self.content {
            sale.reserve(claims);
        }
    }

    pub fn remember(&mut self, used: KeyUse) {
        self.keys.insert(used, self.head);
    }

    /// Follows an entry that was decided elsewhere.
    pub fn apply(&mut self, entry: &Entry) -> Result<(), Invalid> {
        self.apply_changes(&entry.changes)?;
        self.head = Head { seq: entry.seq, at: entry.at };
        Ok(())
    }

    /// Seat blocks must come in one call with their settings.
    pub fn apply_changes(&mut self, changes: &[Change]) -> Result<(), Invalid> {
        for change in changes {
            match (change, &mut self.content) {
                (Change::Seats { .. } | Change::WebhookCursor { .. }, _) => {}
                (Change::Erase, _) => *self = Self::at(self.head),
                (Change::Settings { version, json }, _) => self.configure(*version, json, changes)?,
                (Change::Claim(claim), Some((_, Book::Sale(sale)))) => sale.put(claim.clone())?,
                (_, Some((_, Book::Counter(counter)))) => counter.apply(change)?,
                (_, Some((_, Book::Contest(contest)))) => contest.apply(change)?,
                _ => return Err(misfit()),
            }
        }
        Ok(())
    }

    /// Decides a stored entry again, and says how the result differs from it.
    pub fn audit(&mut self, entry: &Entry) -> Result<(), String> {
        if entry.at < self.head.at {
            return Err(format!("its time is earlier than the entry before, {}", self.head.at));
        }
        if entry.rules != VERSION {
            return Ok(());
        }
        match self.due(entry.at) {
            Some((at, action)) if (at, &action) != (entry.at, &entry.action) => {
                return Err(format!("{action:?} was due first, at {at}"));
            }
            None if entry.action.is_internal() && !matches!(entry.action, Action::StartOffer { .. }) => {
                return Err(format!("{:?} was not due", entry.action));
            }
            _ => {}
        }
        match self.judge(&entry.caller, &entry.action, entry.at) {
            Ok(verdict) if verdict.decision != entry.decision => {
                Err(format!("it records {:?}, but the rules decide {:?}", entry.decision, verdict.decision))
            }
            Ok(verdict) if verdict.changes != entry.changes => Err("the rules make other changes".into()),
            Ok(_) => Ok(()),
            Err(problem) => Err(format!("the rules answer {problem:?}")),
        }
    }

    fn configure(&mut self, version: Seq, json: &str, changes: &[Change]) -> Result<(), Invalid> {
        let (settings, kind) = Settings::from_stored(version, json)?;
        let book = match (kind, self.content.take().map(|(_, book)| book)) {
            (KindSettings::Sale(new), Some(Book::Sale(sale))) => Book::Sale(sale.configure(new, changes)?),
            (KindSettings::Sale(new), None) => Book::Sale(Sale::new(settings.kind).configure(new, changes)?),
            (KindSettings::Counter(new), Some(Book::Counter(counter))) => {
                Book::Counter(counter.configure(new))
            }
            (KindSettings::Counter(new), None) => Book::Counter(Counter::default().configure(new)),
            (KindSettings::Contest(new), Some(Book::Contest(contest))) => {
                Book::Contest(contest.configure(new)?)
            }
            (KindSettings::Contest(new), None) => Book::Contest(Box::<Contest>::default().configure(new)?),
            _ => return Err(misfit()),
        };
        self.content = Some((settings, book));
        Ok(())
    }

    /// The next step that the rules take by themselves up to `now`, and its time.
    fn due(&self, now: Time) -> Option<(Time, Action)> {
        match &self.content.as_ref()?.1 {
            Book::Sale(sale) => sale.due(self.head.at, now),
            Book::Contest(contest) => contest.due().map(|action| (self.head.at, action)),
            Book::Counter(_) => None,
        }
    }

    fn settle(&mut self, now: Time, ledger: &mut impl Ledger) {
        while let Some((at, action)) = self.due(now) {
            ledger(self.record(Caller::System, action, at).expect("a due step is possible"), None);
        }
    }

    fn start_offers(&mut self, seen: Seq, at: Time, ledger: &mut impl Ledger) {
        while let Some((_, Book::Sale(sale))) = &self.content
            && let Some((claim, _)) = sale.first_unstarted_offer().filter(|(_, offer)| offer.seq <= seen)
        {
            ledger(
                self.record(Caller::System, Action::StartOffer { claim }, at).expect("the offer exists"),
                None,
            );
            self.settle(at, ledger);
        }
    }

    fn record(&mut self, caller: Caller, action: Action, at: Time) -> Result<Entry, Problem> {
        let Verdict { decision, changes } = self.judge(&caller, &action, at)?;
        let entry = Entry { seq: self.head.seq + 1, at, rules: VERSION, caller, action, decision, changes };
        self.apply(&entry).expect("changes fit the state that they were made from");
        Ok(entry)
    }

    fn judge(&mut self, caller: &Caller, action: &Action, at: Time) -> Result<Verdict, Problem> {
        let next = Head { seq: self.head.seq + 1, at };
        if let Action::Settings(edit) = action {
            return settings::judge_edit(self.content(), edit, next.seq);
        }
        let Some((settings, book)) = &mut self.content else {
            return Err(Problem::NotFound(Missing::Resource));
        };
        if matches!(caller, Caller::User(_)) && !settings.common.open_to_users {
            return Err(Problem::Forbidden("this resource is not `open_to_users`".into()));
        }
        let shut = settings.common.shut_at(at);
        match (action, book) {
            (Action::Delete { force }, book) => Ok(if *force || book.is_empty() {
                Verdict::accept(vec![Change::Erase])
            } else {
                Verdict::refuse(Reason::NotEmpty)
            }),
            (Action::Resend { webhook, after }, _) => {
                let webhook = settings.common.webhooks.get(*webhook as usize);
                let url = webhook.ok_or(Problem::NotFound(Missing::Webhook))?.url.clone();
                Ok(Verdict::accept(vec![Change::WebhookCursor { url, after: Some(next.seq.min(*after)) }]))
            }
            (Action::Claim(request), Book::Sale(sale)) => sale.judge_claim(request, shut, next),
            (_, Book::Sale(sale)) if action.claim().is_some() => sale.judge_step(caller, action, next),
            (Action::Addition { user, amount }, Book::Counter(counter)) => {
                counter.judge(caller, user, *amount, shut)
            }
            (Action::Flag(request), Book::Contest(contest)) => Ok(contest.judge_flag(request, shut, next)),
            (Action::Revoke { solve }, Book::Contest(contest)) => contest.judge_revoke(*solve),
            (Action::Announce { solve }, Book::Contest(contest)) => contest.judge_announcement(*solve),
            (Action::Award { team, points, reason }, Book::Contest(_)) => {
                let (team, reason) = (team.clone(), reason.clone());
                let award = crate::contest::Award { seq: next.seq, at, team, points: *points, reason };
                Ok(Verdict::accept(vec![Change::Award(award)]))
            }
            _ => {
                let (request, kind) = (<&str>::from(action), settings.kind);
                Err(Problem::Invalid(Invalid::new(
                    "",
                    format!("a resource of kind `{kind}` takes no {request}"),
                )))
            }
        }
    }
}

impl Book {
    /// `None` unless its kind is `seats`.
    pub fn seats(&self) -> Option<&[Seat]> {
        if let Self::Sale(sale) = self { sale.hall().map(Hall::seats) } else { None }
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Sale(sale) => matches!(sale.counts(), Counts { held: 0, confirmed: 0, waiting: 0, .. }),
            Self::Counter(_) => true,
            Self::Contest(contest) => !contest.has_solves(),
        }
    }
}

pub(crate) fn misfit() -> Invalid {
    Invalid::new("", "a change does not fit the resource's state")
}
