//! One holding of a partition's fence: read what is there, decide it, commit it with the offset.
//!
//! The next batch is decided while the last one commits. Any error ends the tenure and with it all that
//! was in memory, so nothing uncommitted is ever built on.

use std::{sync::Arc, time::Duration};

use firstcome_log::{
    Channel, Message,
    record::{Chunk, DecodeError, Record},
};
use firstcome_store::{Error, Writer};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::{
    task::yield_now,
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Consumer, Halt,
    decider::{Decider, Slot},
    is_log_damage, meter,
    progress::Progress,
    source::{self, Source},
    ticker,
};

/// Also keeps the writer's connection from timing out.
const REPORT_EVERY: Duration = Duration::from_secs(2);
const LOOK_FOR_SEAL_EVERY: Duration = Duration::from_millis(25);
const PRUNE_EVERY: Duration = Duration::from_secs(60);
const LOADS_AT_ONCE: usize = 4;

pub(crate) async fn run(
    consumer: &Arc<Consumer>,
    progress: &Arc<Progress>,
    stop: &CancellationToken,
) -> Result<(), Halt> {
    let partition = progress.partition;
    let (mut writer, row) = Writer::take(&consumer.store, partition, &consumer.name, &consumer.env).await?;
    progress.committed(row.checkpoint);
    consumer.log.applied(Channel::Requests(partition), row.checkpoint.next_offset);
    match row.stopped {
        Some(reason) if !is_log_damage(&reason) => writer.set_stopped(None, &consumer.env).await?,
        Some(reason) => return stay_stopped(consumer, progress, writer, &reason, stop).await,
        None => {}
    }
    tracing::info!(partition, offset = row.checkpoint.next_offset, "deciding");
    progress.set_stopped(false);

    let mut tenure = Tenure {
        consumer: consumer.clone(),
        progress: progress.clone(),
        source: source::open(consumer.log.clone(), partition, row.checkpoint),
        decider: Decider::new(partition, row.checkpoint),
        held: None,
        writer: Some(writer),
        commit: None,
    };
    let ended = tokio::select! { biased;
        ended = tenure.work(stop) => ended,
        never = ticker::run(consumer, progress) => match never {},
        never = crate::webhooks::run(consumer, progress) => match never {},
        never = prune(consumer, progress) => match never {},
    };
    if let Err(Halt::Store(_)) = ended {
        return ended;
    }
    tenure.flush().await?;
    let writer = tenure.writer.take().expect("no commit is under way after a flush");
    drop(tenure);
    match ended {
        Ok(()) => Ok(writer.release().await?),
        Err(halt) => stay_stopped(consumer, progress, writer, &halt.to_string(), stop).await,
    }
}

/// Says so until the partition is resumed, which takes the fence away.
async fn stay_stopped(
    consumer: &Consumer,
    progress: &Progress,
    mut writer: Writer,
    reason: &str,
    stop: &CancellationToken,
) -> Result<(), Halt> {
    consumer.troubles.report(Some(progress.partition), &format_args!("stopped: {reason}"));
    progress.set_stopped(true);
    loop {
        writer.set_stopped(Some(reason), &consumer.env).await?;
        if stop.run_until_cancelled(sleep(REPORT_EVERY / 2)).await.is_none() {
            return Ok(writer.release().await?);
        }
    }
}

async fn prune(consumer: &Consumer, progress: &Progress) -> std::convert::Infallible {
    loop {
        sleep(PRUNE_EVERY).await;
        if let Err(error) = consumer.store.prune(progress.partition, progress.checkpoint().last_at).await {
            tracing::warn!(%error, "old outcomes were not pruned");
        }
    }
}

struct Tenure {
    consumer: Arc<Consumer>,
    progress: Arc<Progress>,
    source: Source,
    decider: Decider,
    /// A message that waits for another partition's seal, and when to look again.
    held: Option<(Message, Instant)>,
    /// The writer is here or in the commit.
    writer: Option<Writer>,
    commit: Option<AbortOnDropHandle<Result<Writer, Error>>>,
}

impl Tenure {
    async fn work(&mut self, stop: &CancellationToken) -> Result<(), Halt> {
        let mut reports = interval(REPORT_EVERY);
        reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! { biased;
                () = stop.cancelled() => return Ok(()),
                writer = finished(&mut self.commit) => self.writer = Some(writer?),
                _ = reports.tick() => self.report(),
                message = next(&mut self.source, &mut self.held), if !self.decider.is_full() => {
                    self.apply(message?).await?;
                    while self.held.is_none()
                        && !self.decider.is_full()
                        && let Some(Some(message)) = self.source.next().now_or_never()
                    {
                        self.apply(message?).await?;
                    }
                }
            }
            if self.start_commit() {
                // tokio runs a new task on this thread only, and so not before this one yields.
                yield_now().await;
            }
        }
    }

    fn report(&mut self) {
        let now = self.consumer.env.now();
        // Alone in its process, an idle owner has nobody to tell that it lives, and spares the disk.
        self.decider.report(now, self.progress.lag(now), self.consumer.log.is_durable());
    }

    async fn apply(&mut self, message: Message) -> Result<(), Halt> {
        self.progress.read(message.at, self.consumer.env.now());
        let (mut record, mut assembled) = (Record::decode(message.bytes.clone()), None);
        if let Ok(Record::Chunk(last)) = &record
            && last.index + 1 == last.count
        {
            assembled = Some(last.record);
            record = self.assemble(last).await?;
        }
        match record {
            Err(newer @ DecodeError::Newer(_)) => return Err(Halt::NewerFormat(newer)),
            Err(DecodeError::Foreign) => self.decider.set_aside(&message),
            Ok(record) if self.load_for(&record).await? => self.decider.apply(record, message.at),
            Ok(_) => {
                self.held = Some((message, Instant::now() + LOOK_FOR_SEAL_EVERY));
                return Ok(());
            }
        }
        self.decider.advance(&message, assembled);
        Ok(())
    }

    async fn assemble(&mut self, last: &Chunk) -> Result<Result<Record, DecodeError>, Error> {
        self.flush().await?;
        let mut bytes = self.consumer.store.reader().chunks(self.progress.partition, last.record).await?;
        bytes.extend(&last.bytes);
        Ok(Record::decode(bytes.into()))
    }

    /// Loads the record's resources. False if one is still on its way from another partition.
    async fn load_for(&mut self, record: &Record) -> Result<bool, Error> {
        if self.decider.is_ahead(record) {
            self.flush().await?;
            self.decider.forget_behind(record);
        }
        let (store, partition) = (&self.consumer.store, self.progress.partition);
        let loads = stream::iter(self.decider.missing(record)).map(|id| Slot::load(store, partition, id));
        let slots: Vec<_> = loads.buffered(LOADS_AT_ONCE).try_collect().await?;
        self.decider.insert(slots);
        Ok(!self.decider.is_ahead(record))
    }

    /// False if one is under way, or there is nothing to commit.
    fn start_commit(&mut self) -> bool {
        let Some(mut writer) = self.writer.take_if(|writer| self.decider.has_work() || writer.has_backlog())
        else {
            return false;
        };
        let (consumer, progress) = (self.consumer.clone(), self.progress.clone());
        let (batch, has_webhooks) = self.decider.take_batch();
        progress.batch_taken();
        self.commit = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let (checkpoint, set_aside, began) = (batch.checkpoint, batch.set_aside.len(), Instant::now());
            let committed = writer.commit(batch).await?;
            meter::count_commit(&committed, set_aside, began.elapsed(), consumer.env.now());
            progress.committed(checkpoint);
            consumer.log.applied(Channel::Requests(committed.partition), checkpoint.next_offset);
            consumer.troubles.clear(Some(committed.partition));
            if has_webhooks {
                progress.webhooks_due.notify_one();
            }
            (consumer.on_commit)(committed);
            Ok(writer)
        })));
        true
    }

    /// Commits all that has been decided.
    async fn flush(&mut self) -> Result<(), Error> {
        while self.commit.is_some() || self.decider.has_work() {
            self.start_commit();
            self.writer = Some(finished(&mut self.commit).await?);
        }
        Ok(())
    }
}

/// Never ends if no commit is under way.
async fn finished(commit: &mut Option<AbortOnDropHandle<Result<Writer, Error>>>) -> Result<Writer, Error> {
    let Some(task) = commit else { return std::future::pending().await };
    let result = task.await;
    *commit = None;
    result.map_err(|error| Error::Unavailable(error.to_string()))?
}

async fn next(source: &mut Source, held: &mut Option<(Message, Instant)>) -> Result<Message, Halt> {
    if let Some((_, again_at)) = held {
        sleep_until(*again_at).await;
    }
    match held.take() {
        Some((message, _)) => Ok(message),
        None => source.next().await.expect("the source has no end"),
    }
}
