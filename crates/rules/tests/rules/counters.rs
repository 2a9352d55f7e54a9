use crate::scenario::check;

#[test]
fn a_counter_stays_in_its_range() {
    check(
        r#"{"kind":"counter","initial":100,"max":150,"max_per_user":40}"#,
        r#"add ann -70            => 30
           add ann -31            => out_of_range
           add bob 41             => user_limit
           add ann 110            => 140
           add bob 11             => out_of_range
           add bob 0              => invalid amount
           patch {"initial":0,"max":10} => ok
           add bob -1             => 139"#,
    );
}

#[test]
fn a_user_token_adds_only_a_little() {
    check(
        r#"{"kind":"counter","open_to_users":true,"max_amount":3,"closes_at":T5}"#,
        "as ann add ann 3    => 3
         as ann add ann 4    => forbidden
         as ann add ann -1   => forbidden
         add ann 4           => 7
         @5 as ann add ann 1 => closed",
    );
}

#[test]
fn an_unlimited_counter_does_not_overflow() {
    check(
        r#"{"kind":"counter","min":"unlimited"}"#,
        "add a 9007199254740991     => 9007199254740991
         add b 1                    => out_of_range
         add b -9007199254740991    => 0
         add b -1                   => out_of_range
         add c -9223372036854775808 => invalid amount",
    );
}
