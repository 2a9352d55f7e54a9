use std::cmp::Reverse;

use firstcome_rules::{Action, Book, Decision, Time, request::Target, settings::Challenge};
use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use crate::scenario::{Run, check, edit, flag, name};

#[test]
fn values_agree_with_ctfd() {
    let table = [
        ("linear", [100, 1, 5], &[(1, 100), (2, 95), (20, 5), (21, 1)][..]),
        ("parabolic", [300, 1, 5], &[(1, 300), (2, 289), (3, 253), (4, 193), (5, 109), (6, 1), (7, 1)]),
        ("parabolic", [10000, 10, 4], &[(1, 10000), (2, 9376), (3, 7503), (4, 4381), (5, 10)]),
        ("parabolic", [500, 10, 15], &[(16, 11)]),
        ("parabolic", [500, 1, 30], &[(31, 2)]),
        ("parabolic", [500, 50, 37], &[(38, 51)]),
    ];
    for (curve, [points, minimum, decay], values) in table {
        let challenge = json!({"id": "c", "flags": ["x"], "curve": curve, "points": points, "minimum": minimum, "decay": decay});
        let challenge: Challenge = serde_json::from_value(challenge).unwrap();
        for &(solves, value) in values {
            assert_eq!(challenge.value(solves), value, "{curve} {points} after {solves}");
        }
    }
}

#[test]
fn a_flag_is_trimmed_and_matched_whole() {
    check(
        r#"{"kind":"contest","challenges":[{"id":"c","points":1,
            "flags":["CTF{a}",{"text":"Ünï","ignore_case":true},{"regex":"x\\d+|y","ignore_case":true}]}]}"#,
        "flag a c ctf{a}    => wrong_flag
         flag a c CTF{a}x   => wrong_flag
         flag a c x12z      => wrong_flag
         flag a c zy        => wrong_flag
         flag a c    CTF{a} => rank 1 for 1/0
         flag a c CTF{a}    => already_solved
         flag b c üNÏ       => rank 2 for 1/0
         flag c c X12       => rank 3 for 1/0",
    );
}

#[test]
fn limits_prerequisites_and_timed_challenges_bar_a_flag() {
    check(
        r#"{"kind":"contest","wrong_per_minute":3,"challenges":[{"id":"one","flags":["x"],"points":1,"max_attempts":2},
            {"id":"two","flags":["x"],"points":1,"requires":["one"]},{"id":"late","flags":["x"],"points":1,"opens_at":T500}]}"#,
        r#"flag a late x       => unknown_challenge
           flag a none x       => unknown_challenge
           flag a two x        => locked
           flag a one no       => wrong_flag
           @500 flag a one no  => wrong_flag
           flag a one x        => attempts_used
           flag a late no      => wrong_flag
           @59999 flag a late x => too_many_attempts
           flag b one x        => rank 1 for 1/0
           @60000 flag a late x => rank 1 for 1/0
           patch-challenge two {"paused":true} => ok
           flag b two x        => paused"#,
    );
}

#[test]
fn bans_revocations_and_new_settings_recompute_everything() {
    check(
        r#"{"kind":"contest","hidden":["staff"],"blood_bonus":{"points_percent":[10],"mileage_percent":[30]},
            "challenges":[{"id":"c","flags":["x"],"points":100,"curve":"linear","decay":10,"mileage":101}]}"#,
        r#"flag staff c x          => rank none for 100/101 quietly
           flag a c x              => rank 1 for 110/132
           flag b c x              => rank 2 for 90/101
           flag c c x              => rank 3 for 80/101
           board                   => a 88/132, b 80/101, c 80/101
           patch {"banned":["a"]}  => ok
           board                   => b 99/132, c 90/101
           flag a c x              => banned
           patch {"banned":[]}     => ok
           board                   => a 88/132, b 80/101, c 80/101
           revoke 4                => ok
           award a -9              => ok
           board                   => c 90/101, a 90/132
           patch-challenge c {"flags":["y"],"points":200} => ok
           flag b c y              => rank 3 for 180/101
           patch {"challenges":[]} => challenge_solved c
           delete                  => not_empty
           force-patch {"challenges":[]} => ok
           board                   => a -9/0"#,
    );
}

#[test]
fn a_freeze_withholds_solves_until_it_is_lifted() {
    check(
        r#"{"kind":"contest","freeze_at":T100,"challenges":[{"id":"c","flags":["x"],"points":100,"curve":"linear","decay":10},
            {"id":"free","flags":["x"],"points":0,"mileage":50,"announce":false}]}"#,
        r#"@99 flag a c x            => rank 1 for 100/0
           @100 flag b c x           => rank 2 for 90/0 quietly
           flag a free x             => rank 1 for 0/50 quietly
           award b 5                 => ok
           public board              => a 100/0
           board                     => b 95/0, a 90/50
           patch {"freeze_at":null}  => ok, rank 2 for 90/0, rank 1 for 0/50 quietly
           award a 5                 => ok
           flag b free x             => rank 2 for 0/50 quietly
           public board              => b 95/50, a 95/50"#,
    );
}

/// Keeps only the solves and awards, and works all else out from them each time.
#[derive(Default)]
struct Twin {
    /// Seq, time, team and challenge.
    solves: Vec<(u64, i64, usize, usize)>,
    /// Seq, time, team and points.
    awards: Vec<(u64, i64, usize, i64)>,
    banned: Vec<usize>,
    hidden: Vec<usize>,
    points: [i64; 3],
    freeze_at: Option<i64>,
}

impl Twin {
    fn settings(&self) -> Value {
        let challenge = |(id, points)| json!({"id": id, "flags": ["x"], "points": points, "curve": "linear", "decay": 7, "mileage": 11});
        json!({
            "kind": "contest", "wrong_per_minute": "unlimited", "banned": self.banned, "hidden": self.hidden, "freeze_at": self.freeze_at.map(Time),
            "blood_bonus": {"points_percent": [50, 5], "mileage_percent": [30]}, "challenges": (0..).zip(self.points).map(challenge).collect::<Vec<_>>(),
        })
    }

    /// Team, score, mileage and solves.
    fn standings(&self, before: i64) -> Vec<(String, i64, u64, u64)> {
        let counts =
            |team: &usize, at: i64| at < before && !self.banned.contains(team) && !self.hidden.contains(team);
        let mut rows = Vec::new();
        for team in 0..6 {
            let mut gains: Vec<_> = self
                .awards
                .iter()
                .filter(|award| award.2 == team && counts(&team, award.1))
                .map(|award| (award.0, award.3))
                .collect();
            let (mut mileage, mut solves) = (0, 0);
            for (challenge, points) in self.points.into_iter().enumerate() {
                let solvers: Vec<_> = self
                    .solves
                    .iter()
                    .filter(|solve| solve.3 == challenge && counts(&solve.2, solve.1))
                    .collect();
                let Some(place) = solvers.iter().position(|solve| solve.2 == team) else { continue };
                let value = (points - 7 * (solvers.len() as i64 - 1)).max(0);
                gains.push((solvers[place].0, value + (value * [50, 5].get(place).unwrap_or(&0) + 99) / 100));
                (mileage, solves) = (mileage + if place == 0 { 15 } else { 11 }, solves + 1);
            }
            let last_scored = gains.iter().filter(|gain| gain.1 != 0).map(|gain| gain.0).max();
            if solves > 0 || last_scored.is_some() {
                rows.push((
                    Reverse(gains.iter().map(|gain| gain.1).sum::<i64>()),
                    last_scored.unwrap_or(u64::MAX),
                    team.to_string(),
                    mileage,
                    solves,
                ));
            }
        }
        rows.sort();
        rows.into_iter()
            .map(|(Reverse(score), _, team, mileage, solves)| (team, score, mileage, solves))
            .collect()
    }
}

fn toggle(list: &mut Vec<usize>, team: usize) {
    if list.extract_if(.., |listed| *listed == team).count() == 0 {
        list.push(team);
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn standings_agree_with_a_naive_twin(steps in vec((0..14, 0_usize..6, 0_usize..3, 0_i64..40), 1..70)) {
        let mut twin = Twin { points: [30, 14, 0], ..Twin::default() };
        let mut run = Run::new(&twin.settings().to_string());
        for (now, (kind, team, challenge, number)) in (1..).zip(steps) {
            run.now = Time(now);
            match kind {
                0 => toggle(&mut twin.banned, team),
                1 => toggle(&mut twin.hidden, team),
                2 => twin.points[challenge] = number,
                3 => twin.freeze_at = (number % 2 == 0).then_some(number),
                4 => {
                    let entries = run.send(Action::Award { team: name(&team.to_string()), points: number - 20, reason: None }).unwrap();
                    twin.awards.push((entries[0].seq, now, team, number - 20));
                }
                5 if !twin.solves.is_empty() => {
                    run.send(Action::Revoke { solve: twin.solves.remove(number as usize % twin.solves.len()).0 }).unwrap();
                }
                _ => {
                    let is_right = number % 4 > 0;
                    let entry = run.send(flag(&team.to_string(), &challenge.to_string(), if is_right { "x" } else { "y" })).unwrap().remove(0);
                    let solves = is_right && !twin.banned.contains(&team) && !twin.solves.iter().any(|solve| (solve.2, solve.3) == (team, challenge));
                    prop_assert_eq!(matches!(entry.decision, Decision::Solved { .. }), solves);
                    twin.solves.extend(solves.then_some((entry.seq, now, team, challenge)));
                }
            }
            if kind < 4 {
                run.send(edit(Target::Replace, &twin.settings().to_string())).unwrap();
            }
            let Book::Contest(contest) = run.book() else { panic!("not a contest") };
            for (board, before) in [(contest.whole_board(), None), (contest.public_board(), twin.freeze_at)] {
                let standings: Vec<_> = board.standings().iter().map(|row| (row.team.to_string(), row.score, row.mileage, row.solves)).collect();
                prop_assert_eq!(standings, twin.standings(before.unwrap_or(i64::MAX)));
            }
        }
    }
}
