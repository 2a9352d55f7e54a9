//! The real binary against real servers. `scripts/test` starts those; see `docs/development.md`.

#[macro_use]
mod support;

mod access;
mod bad_input;
mod browser;
mod clients;
mod contests;
mod faults;
mod guides;
mod holds;
mod lifecycle;
mod organizers;
mod overload;
mod partitions;
mod properties;
mod requests;
mod sales;
mod startup_checks;
mod store;
mod stored_data;
mod streams;
mod tokens;
mod webhooks;
