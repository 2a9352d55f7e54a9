use firstcome_rules::{
    Action, Decision,
    request::{ClaimRequest, Target},
};
use proptest::{collection::vec, prelude::*};
use serde_json::json;

use crate::scenario::{Run, check, claim, edit, name};

/// Rows of these lengths, with seats A1, A2 and so on.
fn hall(rows: &[usize], more: &str) -> String {
    let seats = ('A'..).zip(rows).flat_map(|(row, &length)| {
        (1..=length).map(move |seat| json!({"id": format!("{row}{seat}"), "row": row}))
    });
    format!(
        r#"{{"kind":"seats","max_per_user":"unlimited"{more},"seats":{}}}"#,
        json!(seats.collect::<Vec<_>>())
    )
}

#[test]
fn named_seats_are_all_or_none() {
    check(
        &hall(&[3], ""),
        r#"claim ann seats=A1+A2              => ann confirmed A1+A2
           claim bob seats=A3+A2              => seat_taken A2
           claim bob seats=A3+Z9              => unknown_seat Z9
           claim bob seats=A3+A3              => invalid seats
           patch-seat A3 {"blocked":true}     => ok
           claim bob seats=A3                 => seat_taken A3
           claim bob                          => sold_out
           claim vip seats=A3 override        => vip confirmed A3
           cancel vip                         => vip cancelled
           counts                             => 0 free, 0 held, 2 confirmed, 0 waiting
           patch-seat A3 {"blocked":null,"price":7} => ok
           change ann A2+A3                   => ann confirmed A2+A3 for 7
           patch {"seats":[{"id":"A3"}]}      => seat_taken A2
           patch {"seats":[{"id":"A3"},{"id":"A2"}]} => ok
           claim bob seats=A2                 => seat_taken A2
           patch-seat A1 {}                   => NotFound(Seat)
           patch-seat A2 {"id":"B2"}          => invalid id"#,
    );
}

#[test]
fn best_available_is_in_front_central_and_strands_nobody() {
    check(
        &hall(&[6, 5], ""),
        "claim a 2       => a confirmed A3+A4
         claim b 3       => b confirmed B1+B2+B3
         claim c 3       => no_adjacent_seats
         claim c 3 apart => c confirmed A1+A2+A5
         claim d 4       => sold_out
         change b 5      => b confirmed B1+B2+B3+B4+B5
         change b 6      => no_adjacent_seats
         change b 1      => b confirmed B1",
    );
}

#[test]
fn seats_share_holds_and_the_waitlist_with_stock() {
    check(
        &hall(&[3], r#","hold_seconds":1,"waitlist":{}"#),
        "claim a seats=A1     => a held A1 until 1000
         @500 claim b seats=A2 => b held A2 until 1500
         claim pair 2         => pair waits at 1
         claim named seats=A1 => seat_taken A1
         claim named seats=A3 => seat_taken A3
         @1000 revive a       => a expired, hold_expired
         @1500 tick           => b expired, pair held A1+A2 until 2500
         revive a             => hold_expired",
    );
}

#[test]
fn a_seats_price_comes_before_its_categorys() {
    check(
        r#"{"kind":"seats","max_per_user":9,"price":1,"categories":[{"name":"gold","price":100,"capacity":2},{"name":"late","opens_at":T9}],"seats":[
            {"id":"p"},{"id":"g1","category":"gold","price":150},{"id":"g2","category":"gold"},{"id":"g3","category":"gold"},{"id":"l","category":"late"}]}"#,
        "claim a seats=g1+p => a confirmed g1+p for 151
         claim b seats=l    => not_open
         claim b            => b confirmed g2 in gold for 100
         claim c seats=g3   => sold_out",
    );
}

#[test]
fn a_hall_of_many_blocks_grows_and_shrinks() {
    let put = |seats| format!("put {} => ok", hall(&[seats], ""));
    let table = [
        "claim a seats=A256+A257 => a confirmed A256+A257",
        &put(512),
        "claim b seats=A513 => unknown_seat A513",
        &put(900),
        "counts => 898 free, 0 held, 2 confirmed, 0 waiting",
        &put(257),
        "counts => 255 free, 0 held, 2 confirmed, 0 waiting",
    ];
    check(&hall(&[700], ""), &table.join("\n"));
}

/// Tries every start. A seat is its row and whether it is free.
fn naive_best(seats: &[(usize, bool)], party: usize) -> Option<usize> {
    let is_free = |row, seat: Option<usize>| seat.and_then(|seat| seats.get(seat)) == Some(&(row, true));
    let fitting = (0..seats.len())
        .filter(|&start| (start..start + party).all(|seat| is_free(seats[start].0, Some(seat))));
    fitting.min_by_key(|&start| {
        let (row, end) = (seats[start].0, start + party);
        let strands_before = is_free(row, start.checked_sub(1)) && !is_free(row, start.checked_sub(2));
        let strands_after = is_free(row, Some(end)) && !is_free(row, Some(end + 1));
        let (before, after) = (
            seats[..start].iter().filter(|seat| seat.0 == row).count(),
            seats[end..].iter().filter(|seat| seat.0 == row).count(),
        );
        (row, strands_before || strands_after, before.abs_diff(after), start)
    })
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn best_available_agrees_with_a_naive_twin(rows in vec(1_usize..24, 1..4), steps in vec((0..10, any::<usize>()), 1..60)) {
        let mut run = Run::new(&hall(&rows, ""));
        let ids: Vec<_> = ('A'..).zip(&rows).flat_map(|(row, &length)| (1..=length).map(move |seat| name(&format!("{row}{seat}")))).collect();
        let (mut blocked, mut holders) = (vec![false; ids.len()], vec![None; ids.len()]);
        for (kind, number) in steps {
            let (seat, party) = (number % ids.len(), 1 + number % 5);
            let row_of_each = rows.iter().enumerate().flat_map(|(row, &length)| vec![row; length]);
            let seats: Vec<_> = row_of_each.enumerate().map(|(seat, row)| (row, !blocked[seat] && holders[seat].is_none())).collect();
            let (request, expected) = match (kind, holders[seat]) {
                (0, _) => {
                    blocked[seat] ^= true;
                    run.send(edit(Target::Seat(ids[seat].clone()), &json!({"blocked": blocked[seat]}).to_string())).unwrap();
                    continue;
                }
                (1..=3, Some(claim)) => {
                    run.send(Action::Cancel { claim }).unwrap();
                    holders.iter_mut().filter(|holder| **holder == Some(claim)).for_each(|holder| *holder = None);
                    continue;
                }
                (1..=4, _) => (ClaimRequest { seats: vec![ids[seat].clone()], ..claim("u", 1) }, seats[seat].1.then_some(seat..seat + 1)),
                _ => (claim("u", party as u32), naive_best(&seats, party).map(|start| start..start + party)),
            };
            let entry = run.send(Action::Claim(request)).unwrap().remove(0);
            let granted = entry.claim().filter(|_| entry.decision == Decision::Accepted).map(|claim| &claim.seats[..]);
            prop_assert_eq!(granted, expected.clone().map(|seats| &ids[seats]));
            holders[expected.unwrap_or_default()].fill(Some(entry.seq));
        }
    }
}
