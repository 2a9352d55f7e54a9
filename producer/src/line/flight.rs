use std::sync::Arc;

use firstcome_log::{AppendError, Offset, Partition, RecordId, RequestId, Salt};
use firstcome_store::{Entries, RecordOutcomes};
use tokio::{sync::SetOnce, time::Instant};

/// A record on its way to a decision, shared by all who wait for a request in it.
pub(super) struct Flight {
    partition: Partition,
    pub record: RecordId,
    salt: Salt,
    pub made_at: Instant,
    /// `None` if the append failed.
    offset: SetOnce<Option<Offset>>,
    end: SetOnce<Result<Settled, AppendError>>,
}

pub(super) struct Settled {
    pub record: RecordOutcomes,
    pub entries: Arc<Entries>,
}

impl Flight {
    pub fn new(partition: Partition, record: RecordId, salt: Salt) -> Arc<Self> {
        Arc::new(Self {
            partition,
            record,
            salt,
            made_at: Instant::now(),
            offset: SetOnce::new(),
            end: SetOnce::new(),
        })
    }

    pub fn request_id(&self, index: u16) -> RequestId {
        RequestId::new(self.partition, self.record, self.salt, index)
    }

    pub fn appended(&self, result: Result<Offset, AppendError>) {
        self.offset.set(result.as_ref().ok().copied()).ok();
        if let Err(error) = result {
            self.end.set(Err(error)).ok();
        }
    }

    pub fn settle(&self, settled: Settled) {
        self.end.set(Ok(settled)).ok();
    }

    pub fn offset(&self) -> Option<Offset> {
        *self.offset.get()?
    }

    pub fn has_ended(&self) -> bool {
        self.end.initialized()
    }

    pub async fn acknowledged(&self) -> Option<Offset> {
        *self.offset.wait().await
    }

    pub async fn end(&self) -> &Result<Settled, AppendError> {
        self.end.wait().await
    }
}
