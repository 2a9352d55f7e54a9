use std::{
    ops::{Deref, DerefMut},
    sync::atomic::{AtomicU64, Ordering::SeqCst},
};

use tokio::sync::{Mutex, MutexGuard};

/// A value that callers refresh together, yet each sees as it was after they arrived.
///
/// A refresh that was already running when a caller came does not count for that caller; the next one
/// counts for everyone who came meanwhile.
#[derive(Default)]
pub struct Fresh<T> {
    started: AtomicU64,
    latest: Mutex<(u64, T)>,
}

/// One caller's access to the value.
pub struct Turn<'a, T> {
    guard: MutexGuard<'a, (u64, T)>,
    refresh: Option<u64>,
}

impl<T> Fresh<T> {
    pub fn new(value: T) -> Self {
        Self { started: AtomicU64::new(0), latest: Mutex::new((0, value)) }
    }

    pub async fn turn(&self) -> Turn<'_, T> {
        let arrived_after = self.started.load(SeqCst);
        let guard = self.latest.lock().await;
        let refresh = (guard.0 <= arrived_after).then(|| self.started.fetch_add(1, SeqCst) + 1);
        Turn { guard, refresh }
    }
}

impl<T> Turn<'_, T> {
    /// Whether this caller must refresh the value, and then call [`Self::refreshed`].
    pub fn is_stale(&self) -> bool {
        self.refresh.is_some()
    }

    pub fn refreshed(&mut self) {
        if let Some(refresh) = self.refresh.take() {
            self.guard.0 = refresh;
        }
    }
}

impl<T: Clone> Fresh<Option<T>> {
    /// The result of `fetch`, or of another caller's that began after this call did.
    pub async fn share(&self, fetch: impl Future<Output = T>) -> T {
        let mut turn = self.turn().await;
        if let Some(value) = turn.as_ref().filter(|_| !turn.is_stale()) {
            return value.clone();
        }
        let value = turn.insert(fetch.await).clone();
        turn.refreshed();
        value
    }
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard.1
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn callers_share_a_fetch_but_never_one_that_began_before_them() {
        let (fresh, fetches) = (Fresh::default(), AtomicU64::new(0));
        let call = || {
            fresh.share(async {
                let number = fetches.fetch_add(1, SeqCst) + 1;
                tokio::task::yield_now().await;
                number
            })
        };
        assert_eq!(tokio::join!(call(), call(), call()), (1, 2, 2));
    }
}
