//! Prices as people write them. What could be read in two ways is refused.

use super::sheet::Cell;

/// In minor units, of which one written unit has `10^decimals`.
pub(super) fn parse(cell: &Cell, decimals: u8) -> Result<u64, String> {
    let written = cell.text();
    let refuse = |why: &str| format!("{written:?} {why}");
    let is_currency = |word: &str| word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let bare = written
        .split_whitespace()
        .filter(|word| !is_currency(word))
        .collect::<String>()
        .replace(['\'', '’'], "");
    let bare = bare.trim_matches(['$', '€', '£', '¥', '₩', '₹', '원', '円']);
    if !bare.starts_with(|char: char| char.is_ascii_digit())
        || !bare.chars().all(|char| char.is_ascii_digit() || matches!(char, '.' | ','))
    {
        return Err(refuse("is not a price"));
    }

    let groups: Vec<_> = bare.split(['.', ',']).collect();
    let marks: Vec<_> = bare.matches(['.', ',']).collect();
    let could_group = |groups: &[&str]| {
        groups[0].len() <= 3
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3)
    };
    let has_fraction = match marks[..] {
        [] => false,
        [_] if matches!(cell, Cell::Number(_)) || !could_group(&groups) => true,
        [_] if decimals == 0 => false,
        [_] => {
            return Err(refuse(
                "may mean thousands or a fraction; write it without a thousands separator, and with at most two decimals",
            ));
        }
        [first, .., last] => first != last,
    };
    let (whole, fraction) = groups.split_at(groups.len() - usize::from(has_fraction));
    if whole.len() > 1
        && !(could_group(whole) && marks[..whole.len() - 1].iter().all(|mark| *mark == marks[0]))
    {
        return Err(refuse("is not a price"));
    }
    let (fraction, width) =
        (fraction.first().map_or("", |digits| digits.trim_end_matches('0')), usize::from(decimals));
    if fraction.len() > width {
        return Err(refuse(&format!("has more than {decimals} decimals")));
    }
    format!("{}{fraction:0<width$}", whole.concat()).parse().map_err(|_| refuse("is too large"))
}

#[test]
fn a_price_is_read_one_way_or_refused() {
    let read = |text: &str, decimals| parse(&text.into(), decimals).ok();
    for text in ["1234.5", "1234,50", "1,234.50", "1.234,50 €", "$1 234.5", "CHF 1'234.50", "1234.500"] {
        assert_eq!(read(text, 2), Some(123_450), "{text}");
    }
    assert_eq!(
        [read("45,000원", 0), read("1.234.567", 0), read("45.00", 0), read("0.500", 2)],
        [Some(45_000), Some(1_234_567), Some(45), Some(50)]
    );
    for (text, decimals) in [
        ("1.234", 2),
        ("45.5", 0),
        ("-5", 2),
        ("free", 2),
        ("1,23,4", 2),
        ("1.234,567.8", 2),
        ("4e3", 0),
        ("99999999999999999999", 0),
    ] {
        assert_eq!(read(text, decimals), None, "{text}");
    }
    assert_eq!(parse(&Cell::Number("4.125".into()), 0).ok(), None);
}
