//! The real binary against real servers. `scripts/test` starts those; see `docs/development.md`.

#[macro_use]
mod support;

mod access;
mod bad_input;
mod contests;
mod faults;
mod holds;
mod lifecycle;
mod overload;
mod partitions;
mod properties;
mod requests;
mod sales;
mod startup_checks;
mod streams;
mod tokens;
mod webhooks;
