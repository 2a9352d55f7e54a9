//! `counter`: cheers, votes and balances.

use foldhash::HashMap;

use crate::{
    Caller, Change, Invalid, Name, Problem, Reason, entry::Verdict, limits, resource::misfit,
    settings::CounterSettings,
};

#[derive(Default)]
pub struct Counter {
    settings: CounterSettings,
    value: i64,
    sums: HashMap<Name, i64>,
}

impl Counter {
    pub fn settings(&self) -> &CounterSettings {
        &self.settings
    }

    pub fn value(&self) -> i64 {
        self.value
    }

    pub(crate) fn users(&self) -> usize {
        self.sums.len()
    }

    pub(crate) fn configure(self, settings: CounterSettings) -> Self {
        Self { settings, ..self }
    }

    pub(crate) fn apply(&mut self, change: &Change) -> Result<(), Invalid> {
        match change {
            Change::Value(value) => self.value = *value,
            Change::Sum { user, sum } => drop(self.sums.insert(user.clone(), *sum)),
            _ => return Err(misfit()),
        }
        Ok(())
    }

    pub(crate) fn judge(
        &self,
        caller: &Caller,
        user: &Name,
        amount: i64,
        shut: Option<Reason>,
    ) -> Result<Verdict, Problem> {
        let CounterSettings { min, max, max_per_user, max_amount, .. } = self.settings;
        if matches!(caller, Caller::User(_)) && (amount < 1 || !max_amount.allows(amount.unsigned_abs())) {
            return Err(Problem::Forbidden("a user token may add only 1 to `max_amount`".into()));
        }
        if let Some(reason) = shut {
            return Ok(Verdict::refuse(reason));
        }
        let value = self.value.saturating_add(amount);
        let sum = self.sums.get(user).unwrap_or(&0).saturating_add(amount);
        // Only the bound ahead is checked, so a value that new settings left outside can come back.
        let in_range = if amount > 0 { max.allows(value) } else { min.0.is_none_or(|min| value >= min) };
        Ok(if amount > 0 && sum > 0 && !max_per_user.allows(sum.unsigned_abs()) {
            Verdict::refuse(Reason::UserLimit)
        } else if !in_range || value.unsigned_abs().max(sum.unsigned_abs()) > limits::COUNT {
            Verdict::refuse(Reason::OutOfRange)
        } else {
            Verdict::accept(vec![Change::Value(value), Change::Sum { user: user.clone(), sum }])
        })
    }
}
