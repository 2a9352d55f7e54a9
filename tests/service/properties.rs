//! Seeded random sequences of every request, decided once in memory and once through a real store that
//! is committed to and loaded from at random points.

use firstcome_log::Env;
use firstcome_rules::{
    Action, Book, Caller, Entry, Name, Request, Resource, ResourceId, Time,
    keys::Key,
    request::{ClaimRequest, Edit, FlagRequest, Target},
    sale::{Claim, ClaimState},
    settings::Order,
};
use firstcome_store::{Batch, ResourceRow, Update, Writer, verify::verify};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

in_both_modes!(where_batches_are_cut_and_state_is_reloaded_changes_nothing);

const KINDS: [&str; 4] = ["stock", "seats", "counter", "contest"];

fn name(number: u64) -> Name {
    number.to_string().parse().unwrap()
}

fn settings(kind: &str, random: &mut StdRng, now: Time) -> Value {
    let mut pick = |choices: Value| choices.as_array().unwrap().choose(random).unwrap().clone();
    let soon = Time(now.0 + 3_000);
    let mut settings = match kind {
        "counter" => {
            json!({"max": pick(json!([9, "unlimited"])), "max_per_user": pick(json!([5, "unlimited"]))})
        }
        "contest" => json!({
            "freeze_at": pick(json!([null, soon])), "banned": pick(json!([[], [1]])), "wrong_per_minute": pick(json!([2, "unlimited"])),
            "challenges": (0..3).map(|id| json!({"id": id, "flags": ["0"], "points": 50, "curve": "linear", "decay": 3, "max_attempts": 3})).collect::<Value>(),
        }),
        _ => json!({
            "capacity": pick(json!([0, 3, 6, 10])), "max_per_user": pick(json!([3, "unlimited"])), "hold_seconds": pick(json!([null, 1, 4])),
            "price": pick(json!([null, 7])), "waitlist": {"order": pick(json!(["strict", "fit"])), "offer_seconds": pick(json!([null, 2])), "limit": 6},
            "categories": pick(json!([[], [], [{"name": 0, "capacity": 2}, {"name": 1}], [{"name": 0, "closes_at": soon}, {"name": 1, "opens_at": soon}]])),
        }),
    };
    if kind == "seats" {
        let seat =
            |id| json!({"id": id, "row": id / 5, "category": id / 7, "blocked": random.random_ratio(1, 10)});
        settings["seats"] = (0..12).map(seat).collect();
    }
    (settings["kind"], settings["paused"]) = (kind.into(), random.random_ratio(1, 10).into());
    settings
}

fn request(kind: &str, random: &mut StdRng, state: &Resource, now: Time) -> Request {
    let (user, head, quantity) =
        (name(random.random_range(0..8)), state.head().seq, random.random_range(1..4));
    let claim = match state.content() {
        Some((_, Book::Sale(sale))) => {
            sale.claims_after(head.saturating_sub(40)).choose(random).map_or(0, |claim| claim.id)
        }
        _ => random.random_range(0..=head),
    };
    let seats: Vec<_> = if kind == "seats" && random.random() {
        (0..quantity).map(|seat| name((head + u64::from(seat)) % 12)).collect()
    } else {
        Vec::new()
    };
    let action = match (kind, random.random_range(0..100)) {
        (_, roll) if roll < 6 || state.content().is_none() => Action::Settings(
            Edit {
                target: Target::Replace,
                json: settings(kind, random, now).to_string(),
                force: false,
                precondition: None,
            }
            .into(),
        ),
        (_, 6) => Action::Delete { force: random.random() },
        (_, ..14) => Action::Tick { seen: head },
        ("counter", _) => Action::Addition { user, amount: random.random_range(-3..4) },
        ("contest", ..20) => Action::Revoke { solve: claim },
        ("contest", ..25) => Action::Award { team: user, points: 5, reason: Some("why".into()) },
        ("contest", roll) => Action::Flag(FlagRequest {
            team: user.clone(),
            user,
            challenge: name(roll % 3),
            flag: (roll % 2).to_string().into(),
            metadata: None,
        }),
        (_, ..35) => Action::Cancel { claim },
        (_, ..45) => Action::Confirm { claim, revive: random.random() },
        (_, ..50) => Action::Extend { claim, seconds: 3 },
        (_, ..60) => Action::Change { claim, quantity, seats },
        (_, roll) => {
            let (category, metadata) = (
                (seats.is_empty() && roll % 3 == 0).then(|| name(roll % 2)),
                (roll % 5 == 0).then(|| "{}".into()),
            );
            Action::Claim(ClaimRequest {
                user,
                quantity,
                waitlist: true,
                together: roll % 4 > 0,
                overrides: roll == 99,
                seats,
                category,
                metadata,
                total: None,
            })
        }
    };
    let key = random
        .random_ratio(1, 4)
        .then(|| Key { hash: [random.random_range(0..100); 16], fingerprint: random.random_range(0..2) });
    Request { caller: Caller::Admin, action, key }
}

/// `state` is from just before the entry.
fn assert_fair(state: &Resource, entry: &Entry) {
    let (Some((_, Book::Sale(sale))), Some(new)) = (state.content(), entry.claim()) else { return };
    let units = |claim: &Claim| if claim.state.is_served() { u64::from(claim.quantity) } else { 0 };
    let (others, settings) =
        (|| sale.claims_after(0).iter().filter(|claim| claim.id != new.id), sale.settings());
    assert!(
        units(new) == 0
            || others()
                .all(|other| units(other) == 0 || other.seats.iter().all(|seat| !new.seats.contains(seat))),
        "{entry:?}"
    );
    if units(new) <= sale.claim(new.id).map_or(0, units) {
        return;
    }
    let (capacity, taken) = (settings.capacity.unwrap().0.unwrap(), others().map(units).sum::<u64>());
    assert!(taken + units(new) <= capacity, "oversold: {entry:?}");
    if sale.hall().is_some() {
        return;
    }
    let pool = sale.pools().find(|(pool, _)| pool.name == new.category).unwrap();
    assert!(pool.0.capacity.allows(
        others().filter(|other| other.category == new.category).map(units).sum::<u64>() + units(new)
    ));
    let is_served_in_turn = matches!(entry.action, Action::Claim(_) | Action::Promote { .. });
    let may_pass = is_served_in_turn && settings.waitlist.as_ref().unwrap().order == Order::Fit;
    for waiting in others()
        .filter(|other| other.state == ClaimState::Waiting && (other.id < new.id || !is_served_in_turn))
    {
        let wanted = u64::from(waiting.quantity);
        let could_use =
            waiting.category == new.category && wanted <= capacity && pool.0.capacity.allows(wanted);
        assert!(!could_use || may_pass && Some(wanted) > pool.1, "{entry:?} passes {waiting:?}");
    }
}

async fn where_batches_are_cut_and_state_is_reloaded_changes_nothing(mode: Mode) {
    let app = App::new(mode);
    let store = app.bare_store().await;
    let (mut writer, _) = Writer::take(&store, 0, "test", &Env::system()).await.unwrap();
    for (seed, kind) in
        (0..48).zip([KINDS[0], KINDS[1], KINDS[0], KINDS[1], KINDS[2], KINDS[3]].into_iter().cycle())
    {
        let (mut random, mut now, id) = (
            StdRng::seed_from_u64(seed),
            Time(1_800_000_000_000),
            format!("seed-{seed}").parse::<ResourceId>().unwrap(),
        );
        let [mut in_memory, mut reloaded, mut follower] = [(); 3].map(|()| Resource::default());
        let mut row = ResourceRow::new(id.clone(), 0);
        for _ in 0..25 {
            let (mut expected, mut entries, mut keys) = (Vec::new(), Vec::new(), Vec::new());
            for _ in 0..random.random_range(1..24) {
                now.0 += *[0, 0, 1, 300, 900, -50, 12_000, 30_000_000]
                    .choose_weighted(&mut random, |&step| if step > 900 { 1 } else { 20 })
                    .unwrap();
                let request = request(kind, &mut random, &in_memory, now);
                let answer = in_memory.submit(request.clone(), now, &mut |entry, _| expected.push(entry));
                let again = reloaded.submit(request, now, &mut |entry, key| {
                    entries.push(entry);
                    keys.extend(key);
                });
                assert_eq!((again, &entries), (answer, &expected), "seed {seed}");
            }
            for entry in &entries {
                assert_fair(&follower, entry);
                follower.apply(entry).unwrap();
                row.erased_seq = if entry.erases() { entry.seq } else { row.erased_seq };
            }
            row.describe(&reloaded);
            let update = Update { row: row.clone(), entries, keys, inherited: Vec::new() };
            writer.commit(Batch { updates: vec![update], ..Batch::default() }).await.unwrap();
            let stored = store.reader().resource(&id).await.unwrap().unwrap();
            reloaded = store.load_for_deciding(stored.id, stored.partition).await.unwrap().state;
            assert_eq!(
                (reloaded.head(), reloaded.counts(), reloaded.deadline()),
                (in_memory.head(), in_memory.counts(), in_memory.deadline())
            );
        }
        verify(&store, &id, |_| {}).await.unwrap();
    }
}
