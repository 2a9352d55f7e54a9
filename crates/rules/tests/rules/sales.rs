use crate::scenario::check;

#[test]
fn a_party_is_served_whole_or_not_at_all() {
    check(
        r#"{"kind":"stock","capacity":5,"max_per_user":3,"price":10}"#,
        "claim ann 3  => ann confirmed for 30
         claim bob 3  => sold_out
         claim cy 2   => cy confirmed for 20
         claim ann    => user_limit #2
         claim dee 4  => user_limit
         counts       => 0 free, 0 held, 5 confirmed, 0 waiting",
    );
}

#[test]
fn whatever_makes_room_serves_the_waitlist_first() {
    check(
        r#"{"kind":"stock","capacity":1,"waitlist":{"limit":3}}"#,
        r#"claim ann             => ann confirmed
           claim bob             => bob waits at 1
           claim cy              => cy waits at 2
           claim dee no-wait     => sold_out
           claim dee             => dee waits at 3
           claim eve             => waitlist_full
           claim bob             => user_limit #3
           cancel ann            => ann cancelled, bob confirmed
           cancel ann            => ann unchanged
           cancel cy             => cy cancelled
           claim eve             => eve waits at 2
           waitlist              => 1 dee, 2 eve
           patch {"capacity":2}  => ok, dee confirmed
           patch {"capacity":0}  => ok
           counts                => 0 free, 0 held, 2 confirmed, 1 waiting
           cancel bob            => bob cancelled
           confirm eve           => wrong_state
           confirm bob           => wrong_state"#,
    );
}

const PARTY_AHEAD: &str = "
    claim a  => a confirmed
    claim b 2 => b confirmed
    claim party 3 => party waits at 1
    claim single => single waits at 2";

#[test]
fn strict_order_keeps_units_for_a_party() {
    check(
        r#"{"kind":"stock","capacity":3,"max_per_user":9,"waitlist":{}}"#,
        &format!(
            "{PARTY_AHEAD}
             cancel a     => a cancelled
             claim late   => late waits at 3
             cancel b     => b cancelled, party confirmed
             claim huge 4 => huge waits at 3
             cancel party => party cancelled, single confirmed, late confirmed
             claim last   => last confirmed"
        ),
    );
}

#[test]
fn a_party_that_leaves_lets_those_behind_it_through() {
    check(
        r#"{"kind":"stock","capacity":3,"max_per_user":9,"waitlist":{}}"#,
        &format!(
            "{PARTY_AHEAD}
             cancel a       => a cancelled
             change party 4 => wrong_state
             change party 2 => party waits at 1
             cancel party   => party cancelled, single confirmed"
        ),
    );
}

#[test]
fn fit_order_serves_those_who_fit_and_keeps_the_party_first() {
    check(
        r#"{"kind":"stock","capacity":3,"max_per_user":9,"waitlist":{"order":"fit"}}"#,
        &format!(
            "{PARTY_AHEAD}
             cancel a        => a cancelled, single confirmed
             cancel b        => b cancelled
             waitlist        => 1 party
             change single 2 => sold_out
             cancel single   => single cancelled, party confirmed"
        ),
    );
}

#[test]
fn opening_and_closing_are_exact_to_the_millisecond() {
    check(
        r#"{"kind":"stock","capacity":9,"opens_at":T1000,"closes_at":T2000}"#,
        r#"@999  key 1 claim ann     => not_open
           @999  claim vip override  => vip confirmed
           @1000 key 1 claim ann     => ann confirmed
           @500  claim bob           => bob confirmed
           patch {"paused":true}     => ok
           key 2 claim cy            => paused
           cancel bob                => bob cancelled
           patch {"paused":null}     => ok
           @1999 key 2 claim cy      => cy confirmed
           @2000 claim dee           => closed
           cancel cy                 => cy cancelled"#,
    );
}

#[test]
fn a_hold_lapses_exactly_and_revives_only_onto_free_units() {
    check(
        r#"{"kind":"stock","capacity":2,"hold_seconds":10}"#,
        "claim ann           => ann held until 10000
         @1 claim bob        => bob held until 10001
         deadline            => 10000
         @9999 tick          => nothing
         @10000 confirm ann  => ann expired, hold_expired
         confirm bob         => bob confirmed
         confirm bob         => bob unchanged
         claim cy            => cy held until 20000
         revive ann          => hold_expired
         extend cy 5         => cy unchanged
         extend cy 30        => cy held until 40000
         extend bob 30       => wrong_state
         cancel ann          => wrong_state
         @40000 revive ann   => cy expired, ann confirmed
         deadline            => none",
    );
}

#[test]
fn reviving_passes_nobody_who_waits() {
    check(
        r#"{"kind":"stock","capacity":2,"max_per_user":2,"hold_seconds":10,"waitlist":{"order":"fit"}}"#,
        "claim ann         => ann held until 10000
         claim bob         => bob held until 10000
         confirm bob       => bob confirmed
         claim pair 2      => pair waits at 1
         @11000 revive ann => ann expired, hold_expired
         cancel pair       => pair cancelled
         revive ann        => ann confirmed",
    );
}

#[test]
fn holds_that_lapse_together_all_lapse_before_anyone_is_served() {
    check(
        r#"{"kind":"stock","capacity":2,"max_per_user":2,"hold_seconds":1,"waitlist":{"order":"fit"}}"#,
        "claim a      => a held until 1000
         claim b      => b held until 1000
         claim pair 2 => pair waits at 1
         claim one    => one waits at 2
         @1500 tick   => a expired, b expired, pair held until 2000",
    );
}

#[test]
fn an_offer_lapses_only_after_a_tick_has_seen_it() {
    check(
        r#"{"kind":"stock","capacity":0,"waitlist":{"offer_seconds":5}}"#,
        r#"claim ann             => ann waits at 1
           claim bob             => bob waits at 2
           claim cy              => cy waits at 3
           patch {"capacity":1}  => ok, ann held until 5000
           deadline              => 0
           @100 tick             => ann unchanged
           deadline              => 5000
           @60000 tick           => ann expired, bob held until 10000
           confirm ann           => hold_expired
           @70000 tick 7         => nothing
           tick                  => bob held until 75000
           @75000 tick           => bob expired, cy held until 80000
           @85000 tick           => cy unchanged, cy expired"#,
    );
}

#[test]
fn categories_have_their_own_room_price_and_times() {
    check(
        r#"{"kind":"stock","capacity":4,"price":50,"waitlist":{},"categories":[
            {"name":"early","capacity":1,"price":30,"closes_at":T1000},{"name":"full","capacity":1},{"name":"door","opens_at":T5000}]}"#,
        "claim a               => a confirmed in early for 30
         claim b               => b confirmed in full for 50
         claim c in=door       => not_open
         claim c in=vip        => unknown_category
         claim c               => c waits at 1
         @1000 claim d in=early => closed
         cancel a              => a cancelled
         deadline              => 5000
         @5000 claim d in=door => c confirmed in door for 50, d confirmed in door for 50
         claim e in=early override total=0 => e confirmed in early for 0
         claim f override no-wait => sold_out",
    );
}

#[test]
fn a_strict_party_keeps_only_its_own_category() {
    check(
        r#"{"kind":"stock","capacity":9,"max_per_user":2,"waitlist":{},"categories":[{"name":"a","capacity":2},{"name":"b"}]}"#,
        "claim one in=a    => one confirmed in a
         claim pair 2 in=a => pair waits at 1
         claim two in=a    => two waits at 2
         claim any         => any confirmed in b",
    );
}

#[test]
fn a_change_happens_whole_at_the_price_in_force() {
    check(
        r#"{"kind":"stock","capacity":4,"max_per_user":3,"price":10}"#,
        r#"claim ann 2          => ann confirmed for 20
           claim bob 2          => bob confirmed for 20
           patch {"price":15}   => ok
           change ann 2         => ann unchanged
           change ann 3         => sold_out
           change bob 1         => bob confirmed for 15
           change ann 4         => user_limit #2
           change ann 3         => ann confirmed for 45
           patch {"capacity":1} => ok
           change ann 2         => ann confirmed for 30
           change ann A+B       => invalid seats"#,
    );
}

#[test]
fn a_user_token_cannot_pay_for_itself() {
    check(
        r#"{"kind":"stock","capacity":4,"hold_seconds":9}"#,
        r#"as ann claim ann              => forbidden
           patch {"open_to_users":true}  => ok
           as ann claim ann              => ann held until 9000
           as bob cancel ann             => NotFound(Claim)
           as ann confirm ann            => forbidden
           as ann extend ann 99          => forbidden
           as ann change ann 1           => forbidden
           as ann cancel ann             => ann cancelled
           as ann claim ann              => ann held until 9000
           confirm ann                   => ann confirmed
           as ann cancel ann             => forbidden"#,
    );
}

#[test]
fn a_key_repeats_its_decision_for_a_day() {
    check(
        r#"{"kind":"stock","capacity":1}"#,
        "key 1 claim ann            => ann confirmed
         key 2 claim bob            => sold_out
         cancel ann                 => ann cancelled
         key 2 claim bob            => as entry 3
         key 2 claim bob 2          => KeyReused
         @86399999 key 1 claim ann  => as entry 2
         @86400000 key 2 claim bob  => bob confirmed",
    );
}

#[test]
fn deletion_erases_keys_and_claims() {
    check(
        r#"{"kind":"stock","capacity":1}"#,
        r#"key 1 claim ann                    => ann confirmed
           delete                             => not_empty
           delete force                       => ok
           claim bob                          => NotFound(Resource)
           patch {}                           => NotFound(Resource)
           put {"kind":"stock","capacity":1}  => ok
           key 1 claim ann                    => ann confirmed
           key 1 claim ann                    => as entry 6"#,
    );
}

#[test]
fn the_largest_amounts_do_not_overflow() {
    check(
        r#"{"kind":"stock","capacity":9007199254740991,"max_per_user":"unlimited","price":1000000000000,"hold_seconds":316224000}"#,
        "claim ann 1000000 => ann held for 1000000000000000000 until 316224000000
         claim ann 1000001 => invalid quantity
         claim ann 0       => invalid quantity
         extend ann 4294967295 => invalid seconds
         @9223372036854775000 claim bob => ann expired, bob held for 1000000000000 until 9223372036854775807",
    );
}
