//! Delivers committed events: in order, at least once, each webhook from a stored cursor of its own.
//!
//! Deliveries read the ledger and share nothing with deciding, so a dead receiver delays only itself.

mod guard;
mod sender;

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use firstcome_api::{
    Role,
    events::{Event, events_of},
};
use firstcome_rules::settings::{Settings, Webhook};
use firstcome_store::{LedgerCursor, Result, WebhookCursor, webhook_id};
use metrics::counter;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

pub use sender::Sender;

use crate::{Consumer, progress::Progress};

/// Finds cursors that came with a moved resource, or that a failed delivery left behind.
const LOOK_EVERY: Duration = Duration::from_secs(3);
const LOOK_AT_MOST_EVERY: Duration = Duration::from_millis(100);
/// A crash repeats at most this much delivery.
const SAVE_EVERY: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

pub(crate) async fn run(consumer: &Arc<Consumer>, progress: &Arc<Progress>) -> Infallible {
    let Some(sender) = &consumer.webhooks else { return std::future::pending().await };
    let mut running = BTreeMap::<_, AbortOnDropHandle<()>>::new();
    loop {
        // Before the query, so that a cursor is never started from where a delivery that just ended began.
        running.retain(|_, task| !task.is_finished());
        if let Ok(behind) = sender.store.reader().webhooks_behind(progress.partition).await {
            let mut before = std::mem::take(&mut running);
            for cursor in behind {
                let key = (cursor.resource.clone(), cursor.webhook, cursor.set_by_seq);
                let task =
                    before.remove(&key).unwrap_or_else(|| start(sender.clone(), cursor, progress.clone()));
                running.insert(key, task);
            }
        }
        sleep(LOOK_AT_MOST_EVERY).await;
        timeout(LOOK_EVERY, progress.webhooks_due.notified()).await.ok();
    }
}

fn start(sender: Sender, cursor: WebhookCursor, progress: Arc<Progress>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        match (Delivery { sender, cursor, saved_at: Instant::now() }).catch_up().await {
            Ok(()) => progress.webhooks_due.notify_one(),
            Err(error) => tracing::warn!(%error, "a webhook's delivery was interrupted"),
        }
    }))
}

struct Delivery {
    sender: Sender,
    cursor: WebhookCursor,
    saved_at: Instant,
}

impl Delivery {
    async fn catch_up(mut self) -> Result<()> {
        let resource = self.cursor.resource.clone();
        let mut ledger = LedgerCursor::new(resource.clone(), self.cursor.delivered_seq);
        while let Some(entries) = ledger.next(&mut self.sender.store.reader()).await? {
            let mut webhook = None;
            for entry in &entries {
                for event in events_of(&resource, entry, &Role::Service) {
                    self.deliver(&event, &mut webhook).await?;
                }
                self.cursor.delivered_seq = entry.seq;
                if self.saved_at.elapsed() >= SAVE_EVERY {
                    self.save().await?;
                }
            }
        }
        self.save().await
    }

    /// Settings are read again for each page and each retry, so a mended secret or header takes effect.
    async fn deliver(&mut self, event: &Event<'_>, settings: &mut Option<Webhook>) -> Result<()> {
        loop {
            if settings.is_none() {
                *settings = self.settings().await?;
            }
            let Some(webhook) = settings.as_ref().filter(|webhook| webhook.wants(event.kind)) else {
                return Ok(());
            };
            let sent = self.sender.send(webhook, event).await;
            counter!("firstcome_webhook_attempts_total", "result" => if sent.is_ok() { "delivered" } else { "failed" }).increment(1);
            let Err(failure) = sent else {
                (self.cursor.failures, self.cursor.failed_at, self.cursor.failure) = (0, None, None);
                return Ok(());
            };
            let backoff = LONGEST_RETRY.min(FIRST_RETRY * 2_u32.pow(self.cursor.failures.min(16)));
            self.cursor.failures = self.cursor.failures.saturating_add(1);
            (self.cursor.failed_at, self.cursor.failure) =
                (Some(self.sender.env.now()), Some(failure.reason));
            self.save().await?;
            *settings = None;
            sleep(backoff.max(failure.retry_after)).await;
        }
    }

    async fn settings(&self) -> Result<Option<Webhook>> {
        let Some(json) = self.sender.store.reader().settings_json(&self.cursor.resource).await? else {
            return Ok(None);
        };
        let mut webhooks = Settings::common_of(&json)?.webhooks.0.into_iter();
        Ok(webhooks.find(|webhook| webhook_id(&webhook.url) == self.cursor.webhook))
    }

    async fn save(&mut self) -> Result<()> {
        self.saved_at = Instant::now();
        self.sender.store.save_webhook_cursor(&self.cursor).await
    }
}
