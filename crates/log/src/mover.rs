//! Moves a resource to another partition: `closing`, then a seal, then `open`.
//!
//! Each step waits for the last one's acknowledgement. Without `closing`, a request could be answered
//! `queued` and yet land behind the seal; opening before sealing would break order. Every step may be
//! repeated, so a mover that died is simply run again.

use firstcome_rules::ResourceId;

use crate::{Channel, Partition, Placement, Placements, Unavailable, placements::Step, record::Seal};

#[derive(Debug, thiserror::Error)]
pub enum MoveError {
    #[error("there is no resource {0}")]
    UnknownResource(ResourceId),
    #[error("there is no partition {0}: the topic has partitions 0 to {last}", last = .1 - 1)]
    UnknownPartition(Partition, Partition),
    #[error(
        "{0} is already being moved to partition {1}; if that move died, finish it with: firstcome partitions move {0} {1}"
    )]
    AlreadyMoving(ResourceId, Partition),
    #[error("{0}; run the same move again to finish it")]
    Interrupted(#[from] Unavailable),
}

/// A move whose `closing` has won.
pub struct Move<'a> {
    placements: &'a Placements,
    seal: Seal,
    pub from: Partition,
}

impl<'a> Move<'a> {
    /// Says where the resource is, if it may be moved to `to`. Changes nothing.
    pub async fn check(
        placements: &Placements,
        resource: &ResourceId,
        to: Partition,
    ) -> Result<Placement, MoveError> {
        let partitions = placements.log.partition_count().await?;
        if to >= partitions {
            return Err(MoveError::UnknownPartition(to, partitions));
        }
        placements.sync().await?;
        let placement =
            placements.get(resource).ok_or_else(|| MoveError::UnknownResource(resource.clone()))?;
        match placement.moving_to {
            Some(other) if other != to => Err(MoveError::AlreadyMoving(resource.clone(), other)),
            _ => Ok(placement),
        }
    }

    /// From here on producers hold new requests. `None` if the resource is at `to` already.
    pub async fn close(
        placements: &'a Placements,
        resource: &ResourceId,
        to: Partition,
    ) -> Result<Option<Self>, MoveError> {
        loop {
            let Placement { generation, partition, moving_to } =
                Self::check(placements, resource, to).await?;
            if moving_to.is_some() {
                let seal = Seal { resource: resource.clone(), generation, next_partition: to };
                return Ok(Some(Self { placements, seal, from: partition }));
            }
            if partition == to {
                return Ok(None);
            }
            placements.append(Step::Closing { resource: resource.clone(), generation, to }).await?;
        }
    }

    pub async fn seal(&self) -> Result<(), MoveError> {
        Ok(append_seal(self.placements, self.from, &self.seal).await?)
    }

    pub async fn open(self) -> Result<(), MoveError> {
        let Seal { resource, generation, next_partition: partition } = self.seal;
        Ok(self.placements.append(Step::Open { resource, generation: generation + 1, partition }).await?)
    }
}

async fn append_seal(placements: &Placements, partition: Partition, seal: &Seal) -> Result<(), Unavailable> {
    let appended = placements.log.append(Channel::Requests(partition), None, seal.encode()).await;
    appended.map(drop).map_err(|error| Unavailable(error.to_string()))
}

/// After the log lost records, makes it agree with a stored placement again: the topic is told what it
/// forgot, or the partition gets the seals that it never applied. Returns whether anything was needed.
pub async fn mend(
    placements: &Placements,
    resource: &ResourceId,
    stored: Placement,
    may_lack_seals: bool,
) -> Result<bool, Unavailable> {
    let Placement { generation, partition, .. } = stored;
    match placements.get(resource) {
        Some(known) if (known.generation, known.partition) == (generation, partition) => return Ok(false),
        Some(known) if known.generation > generation && !may_lack_seals => return Ok(false),
        Some(known) if known.generation > generation => {
            for generation in generation..known.generation {
                let next_partition =
                    if generation + 1 == known.generation { known.partition } else { partition };
                append_seal(
                    placements,
                    partition,
                    &Seal { resource: resource.clone(), generation, next_partition },
                )
                .await?;
            }
        }
        _ => placements.append(Step::Restore { resource: resource.clone(), generation, partition }).await?,
    }
    Ok(true)
}
