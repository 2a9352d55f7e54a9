use firstcome_rules::{Book, Problem, request::Target};
use serde_json::{Value, json};

use crate::scenario::{Run, edit};

#[test]
fn settings_that_contradict_themselves_are_refused_by_field_and_change_nothing() {
    let refusals = r#"
        stock   {"capacity":-1}                                                 capacity
        stock   {"capacity":1.5}                                                capacity
        stock   {"capacity":null}                                               capacity
        stock   {"capacity":99999999999999999}                                  capacity
        stock   {"capasity":1}                                                  capasity
        stock   {"seats":[]}                                                    seats
        stock   {"kind":"counter"}                                              kind
        stock   {"hold_seconds":0}                                              hold_seconds
        stock   {"price":1000000000001}                                         price
        stock   {"price":1,"open_to_users":true}                                hold_seconds
        stock   {"waitlist":{"order":"random"}}                                 waitlist.order
        stock   {"waitlist":{"offer_seconds":0}}                                waitlist.offer_seconds
        stock   {"opens_at":"2027-03-01T10:00:00"}                              opens_at
        stock   {"opens_at":"2027-03-01T10:00:00Z","closes_at":"2027-03-01T18:00:00+09:00"} closes_at
        stock   {"categories":[{"name":"a"},{"name":"a"}]}                      categories[1].name
        stock   {"webhooks":[{"url":"ftp://example.com"}]}                      webhooks[0].url
        stock   {"webhooks":[{"url":"http://example.com","secret":"?"}]}        webhooks[0].secret
        stock   {"webhooks":[{"url":"http://example.com","events":["x"]}]}      webhooks[0].events[0]
        stock   {"webhooks":[{"url":"http://example.com","headers":{"A":"b\r\nc"}}]} webhooks[0].headers.A
        seats   {"seats":[{"id":"a"},{"id":"a"}]}                               seats[1].id
        seats   {"seats":[{"id":"a","rwo":"1"}]}                                seats[0].rwo
        seats   {"seats":null}                                                  seats
        seats   {"categories":[{"name":"silver"}]}                              seats[0].category
        counter {"min":5,"max":4}                                               max
        counter {"min":5}                                                       initial
        contest {"challenges":[{"id":"a","flags":[],"points":1}]}               challenges[0].flags
        contest {"challenges":[{"id":"a","flags":[""],"points":1}]}             challenges[0].flags[0]
        contest {"challenges":[{"id":"a","flags":[{"regex":"a)|(b"}],"points":1}]} challenges[0].flags[0].regex
        contest {"challenges":[{"id":"a","flags":[{"regex":"(a{99}){99}"}],"points":1}]} challenges[0].flags[0].regex
        contest {"challenges":[{"id":"a","flags":["x"],"points":1,"decay":1}]}  challenges[0].decay
        contest {"challenges":[{"id":"a","flags":["x"],"points":1,"curve":"linear"}]} challenges[0].decay
        contest {"challenges":[{"id":"a","flags":["x"],"points":1,"minimum":2}]} challenges[0].minimum
        contest {"challenges":[{"id":"a","flags":["x"],"points":1,"requires":["b"]}]} challenges[0].requires
        contest {"challenges":[{"id":"a","flags":["x"],"points":1,"requires":["a"]}]} challenges[0].requires"#;
    for line in refusals.trim().lines() {
        let [kind, patch, field] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        let mut run = Run::new(match kind {
            "stock" => r#"{"kind":"stock","capacity":1}"#,
            "seats" => r#"{"kind":"seats","seats":[{"id":"a","category":"gold"}]}"#,
            "counter" => r#"{"kind":"counter"}"#,
            _ => r#"{"kind":"contest"}"#,
        });
        let refusal = run.send(edit(Target::Patch, patch));
        assert!(
            matches!(&refusal, Err(Problem::InvalidSettings(invalid)) if invalid.field == field),
            "{line}: {refusal:?}"
        );
        assert_eq!(run.resource.head().seq, 1);
    }
}

#[test]
fn settings_read_back_as_sent_and_patches_merge() {
    let mut expected = json!({
        "kind": "seats", "opens_at": "2027-03-01T10:00:00+09:00", "paused": false, "waitlist": {"limit": 5, "order": "fit"},
        "seats": [{"id": "01", "row": "A", "blocked": false}, {"id": "02", "price": 0}],
    });
    let mut run = Run::new(&expected.to_string());
    let read = |run: &Run| {
        let Some((settings, Book::Sale(sale))) = run.resource.content() else { panic!("not a sale") };
        serde_json::from_str::<Value>(&settings.to_json(sale.hall().map(|hall| hall.seats()))).unwrap()
    };
    assert_eq!(read(&run), expected);
    run.send(edit(Target::Patch, r#"{"waitlist":{"order":null,"offer_seconds":9},"title":"x"}"#)).unwrap();
    (expected["waitlist"], expected["title"]) = (json!({"limit": 5, "offer_seconds": 9}), json!("x"));
    assert_eq!(read(&run), expected);
}
