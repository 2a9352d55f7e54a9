//! Prints results as Markdown, and keeps the targets for a table at the end.

use std::fmt::{Display, Write};

use crate::measure::Figures;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    /// Measured for comparison only.
    None,
}

#[derive(Default)]
pub struct Report {
    targets: Vec<String>,
    pub missed: usize,
}

fn thousands(number: f64) -> String {
    let digits = format!("{number:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// To about three digits.
fn rounded(number: f64) -> String {
    match number.abs() {
        ..10.0 => format!("{number:.2}"),
        ..100.0 => format!("{number:.1}"),
        _ => thousands(number),
    }
}

impl Report {
    pub fn table<'a>(&self, title: &str, rows: impl IntoIterator<Item = (impl Display, &'a Figures)>) {
        println!("\n### {title}\n");
        println!(
            "| | a second | grants | refusals | p50 ms | p99 ms | cores | peak MiB |\n|---|--:|--:|--:|--:|--:|--:|--:|"
        );
        for (name, figures) in rows {
            let gave_up = if figures.failures > 0 {
                format!(", {} gave up", thousands(figures.failures as f64))
            } else {
                String::new()
            };
            let [rate, grants, refusals] =
                [figures.rate, figures.grants as f64, figures.refusals as f64].map(thousands);
            let [p50, p99] = [figures.p50_ms, figures.p99_ms].map(rounded);
            let cost = if figures.peak_mib > 0.0 {
                format!("{:.2} | {:.0}", figures.cores, figures.peak_mib)
            } else {
                "|".into()
            };
            println!("| {name}{gave_up} | {rate} | {grants} | {refusals} | {p50} | {p99} | {cost} |");
        }
    }

    /// `unit` is `x` for a ratio.
    pub fn judge(
        &mut self,
        what: impl Display,
        mode: impl Display,
        measured: f64,
        unit: &str,
        target: Target,
    ) {
        let (wanted, is_met) = match target {
            Target::AtLeast(least) => (format!("≥ {least}{unit}"), measured >= least),
            Target::AtMost(most) => (format!("≤ {most}{unit}"), measured <= most),
            Target::None => (String::new(), true),
        };
        self.missed += usize::from(!is_met);
        let row = format!(
            "| {what} | {mode} | {}{unit} | {wanted}{} |",
            rounded(measured),
            if is_met { "" } else { ", **missed**" }
        );
        eprintln!("{row}");
        self.targets.push(row);
    }

    pub fn print_targets(&self) {
        println!(
            "\n### Targets\n\n| | mode | measured | target |\n|---|---|--:|---|\n{}",
            self.targets.join("\n")
        );
    }
}

/// A bar for each contender's rate.
pub fn chart(title: &str, bars: &[(String, f64)]) -> String {
    let (most, height) = (bars.iter().map(|bar| bar.1).fold(1.0, f64::max), 56 + 26 * bars.len());
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" font-family="sans-serif" font-size="13">"#
    );
    write!(svg, "\n<rect width=\"760\" height=\"{height}\" fill=\"#fff\"/><text x=\"12\" y=\"24\" font-weight=\"bold\">{title}</text>").unwrap();
    for ((name, rate), y) in bars.iter().zip((42..).step_by(26)) {
        let (width, fill, baseline) =
            (440.0 * rate / most, if name.starts_with("firstcome") { "#0b6e4f" } else { "#a3adb8" }, y + 14);
        write!(svg, "\n<text x=\"232\" y=\"{baseline}\" text-anchor=\"end\">{name}</text>").unwrap();
        write!(svg, "<rect x=\"240\" y=\"{y}\" width=\"{width:.0}\" height=\"19\" fill=\"{fill}\"/>")
            .unwrap();
        write!(svg, "<text x=\"{:.0}\" y=\"{baseline}\">{}</text>", 246.0 + width, thousands(*rate)).unwrap();
    }
    svg + "\n</svg>\n"
}
