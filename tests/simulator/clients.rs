//! Clients that resend with their keys, and write down what they are told.

use std::time::Duration;

use firstcome_api::{
    Role,
    answer::Answer,
    bodies::{self, ActionBody, AdditionBody, ClaimBody, FlagBody},
    problem::Code,
};
use firstcome_client::history::{Observation, Told};
use firstcome_log::RequestId;
use firstcome_producer::line::Fate;
use firstcome_rules::{
    Action, ResourceId,
    request::{Edit, Target},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::world::World;

/// It is deleted and made again, which erases its ledger, so it is not checked against one.
pub const SCRATCH: &str = "scratch";
pub const RESOURCES: [&str; 5] = ["gig", "hall", "purse", "ctf", SCRATCH];

pub struct Sent {
    pub resource: ResourceId,
    pub observation: Observation,
    pub queued_as: Option<RequestId>,
}

pub fn creation(resource: &str, opens_at: firstcome_rules::Time) -> Action {
    put(match resource {
        "gig" => {
            json!({"kind": "stock", "capacity": 6, "max_per_user": 3, "hold_seconds": 1, "waitlist": {"limit": 4}, "opens_at": opens_at})
        }
        "purse" => json!({"kind": "counter", "initial": 5, "max": 12}),
        "ctf" => {
            json!({"kind": "contest", "challenges": (0..3).map(|id| json!({"id": id, "flags": ["0"], "points": 1})).collect::<Value>()})
        }
        _ => {
            json!({"kind": "seats", "max_per_user": 4, "hold_seconds": 2, "seats": (0..24).map(|id| json!({"id": id, "row": id / 6})).collect::<Value>()})
        }
    })
}

pub fn put(settings: Value) -> Action {
    Action::Settings(
        Edit { target: Target::Replace, json: settings.to_string(), force: false, precondition: None }.into(),
    )
}

pub fn action<B: ActionBody + DeserializeOwned>(body: Value) -> Action {
    serde_json::from_str::<B>(&body.to_string()).unwrap().into_action(&Role::Admin, 0).unwrap()
}

impl World {
    pub async fn run_client(&self, client: u64) -> Vec<Sent> {
        let (mut all, mut last_claim) = (Vec::<Sent>::new(), None);
        while !self.chance.is_calm() {
            let (key, pick) = (format!("{client}-{}", all.len()), |end| self.chance.pick(0..end));
            let (user, metadata) = (pick(12), json!({"mark": key}));
            let (resource, action) = match (pick(20), last_claim.take()) {
                (..4, Some((resource, claim))) => (resource, Action::Confirm { claim, revive: true }),
                (..9, Some((resource, claim))) => (resource, Action::Cancel { claim }),
                (..10, _) => (
                    "gig",
                    action::<ClaimBody>(json!({"user": user, "quantity": 1 + pick(2), "metadata": metadata})),
                ),
                (..13, _) => {
                    ("hall", action::<ClaimBody>(json!({"user": user, "quantity": 2, "metadata": metadata})))
                }
                (..15, _) => (
                    "purse",
                    action::<AdditionBody>(json!({"user": key, "amount": if pick(2) == 0 { 4 } else { -4 }})),
                ),
                (..17, _) => (
                    "ctf",
                    action::<FlagBody>(
                        json!({"user": user, "challenge": pick(3), "flag": pick(2).to_string(), "metadata": metadata}),
                    ),
                ),
                (17, _) => (
                    SCRATCH,
                    if pick(2) == 0 {
                        Action::Delete { force: true }
                    } else {
                        creation(SCRATCH, Default::default())
                    },
                ),
                _ => (SCRATCH, action::<ClaimBody>(json!({"user": user, "metadata": metadata}))),
            };
            let sent = self.send(resource, action, key).await;
            if let Told::Decided(line) = &sent.observation.told {
                last_claim = line.claim.as_ref().map(|claim| (resource, claim.id));
            }
            all.push(sent);
            self.chance.pause(1..200).await;
        }
        all
    }

    async fn send(&self, resource: &str, action: Action, key: String) -> Sent {
        let (resource, mark): (ResourceId, _) =
            (resource.parse().unwrap(), action.user().map(|_| key.clone()));
        let requests = [bodies::request(&Role::Admin, action, Some(&key)).unwrap()];
        let (sent, mut told, mut queued_as) = (self.chance.micros(), Told::NotAccepted, None);
        for _ in 0..=self.chance.pick(0..4) {
            let (line, crashed) = self.producer();
            let wait = Duration::from_millis([0, 0, 5, 1000][self.chance.pick(0..4) as usize]);
            let fate = crashed
                .run_until_cancelled(line.submit(&resource, &requests, wait))
                .await
                .and_then(|mut fates| fates.pop());
            match fate {
                Some(Fate::Decided { seq, entries, .. }) => {
                    let answer = Answer::<()>::decided(
                        None,
                        &resource,
                        entries.get(&resource, seq).unwrap(),
                        &Role::Admin,
                    );
                    told = Told::Decided(serde_json::from_value(json!(answer)).unwrap());
                }
                Some(Fate::Queued { id, .. }) => (told, queued_as) = (Told::Queued, Some(id)),
                Some(Fate::Deleted { .. } | Fate::Problem(_)) => assert_eq!(&*resource, SCRATCH),
                Some(Fate::Failed(problem)) if problem.code == Code::NotAccepted => continue,
                Some(Fate::Failed(_)) | None => {
                    told = Told::Unknown;
                    continue;
                }
            }
            break;
        }
        Sent {
            resource,
            observation: Observation { mark, sent, answered: self.chance.micros(), told },
            queued_as,
        }
    }
}
