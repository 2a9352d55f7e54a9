//! Writes pages as rows, and reads entries back.

use std::{collections::VecDeque, ops::RangeInclusive};

use firstcome_rules::{Entry, Resource, ResourceId, Seq, keys};

use crate::{
    Entries, Reader, Result,
    page::{Page, decode_keys},
    sql::{Row, Table, Value, padded, values},
};

pub(crate) static LEDGER: Table = Table {
    name: "ledger",
    columns: &["resource", "first_seq", "part", "parts", "last_at", "key_uses", "entries"],
};

/// A page with very large settings is split over rows of this size.
const PART_BYTES: usize = 1024 * 1024;
const BYTES_PER_READ: usize = 2 * 1024 * 1024;
const PAGES_BY_KEY_PER_READ: usize = 256;

pub(crate) fn push_page(rows: &mut Vec<Value>, resource: &ResourceId, page: Page) {
    let Page { first_seq, last_at, entries, mut key_uses } = page;
    let parts = entries.len().div_ceil(PART_BYTES) as u32;
    for (part, bytes) in (0_u32..).zip(entries.chunks(PART_BYTES)) {
        rows.extend(values![
            resource,
            first_seq,
            part,
            parts,
            last_at,
            std::mem::take(&mut key_uses),
            bytes.to_vec()
        ]);
    }
}

struct Part {
    resource: ResourceId,
    part: u32,
    parts: u32,
    page: Page,
}

impl Part {
    fn read(row: &mut Row) -> Result<Self> {
        let (resource, first_seq, part, parts) = (row.take()?, row.take()?, row.take()?, row.take()?);
        let page = Page { first_seq, last_at: row.take()?, key_uses: row.take()?, entries: row.take()? };
        Ok(Self { resource, part, parts, page })
    }
}

fn join(parts: Vec<Part>) -> Vec<(ResourceId, Page)> {
    let mut pages: Vec<(ResourceId, Page)> = Vec::with_capacity(parts.len());
    for Part { resource, part, page, .. } in parts {
        match pages.last_mut() {
            Some((_, begun)) if part > 0 => begun.entries.extend(page.entries),
            _ => pages.push((resource, page)),
        }
    }
    pages
}

/// Reads a ledger in order, a page at a time, in bounded memory.
pub struct LedgerCursor {
    resource: ResourceId,
    after: Seq,
    /// Whether a page ends at `after`, which saves fetching that page.
    is_between_pages: bool,
    fetched: VecDeque<Page>,
    rows_per_read: usize,
}

impl LedgerCursor {
    pub fn new(resource: ResourceId, after: Seq) -> Self {
        Self { resource, after, is_between_pages: false, fetched: VecDeque::new(), rows_per_read: 4 }
    }

    /// For an `after` that was once the ledger's last committed entry.
    pub fn from_head(resource: ResourceId, after: Seq) -> Self {
        Self { is_between_pages: true, ..Self::new(resource, after) }
    }

    /// The last entry returned.
    pub fn position(&self) -> Seq {
        self.after
    }

    /// `None` at the end, after which it may be called again for more. Entries that a deletion erased are
    /// passed over.
    pub async fn next(&mut self, reader: &mut Reader<'_>) -> Result<Option<Vec<Entry>>> {
        Ok(self.next_with_page(reader).await?.map(|(entries, _)| entries))
    }

    /// As [`Self::next`], but stops at `head`, which was once the last committed entry.
    pub async fn next_up_to(&mut self, reader: &mut Reader<'_>, head: Seq) -> Result<Option<Vec<Entry>>> {
        if self.after < head { self.next(reader).await } else { Ok(None) }
    }

    pub(crate) async fn next_with_page(
        &mut self,
        reader: &mut Reader<'_>,
    ) -> Result<Option<(Vec<Entry>, Page)>> {
        if self.fetched.is_empty() {
            self.fetch(reader).await?;
        }
        while let Some(page) = self.fetched.pop_front() {
            let mut entries = page.unpack()?;
            entries.drain(..entries.partition_point(|entry| entry.seq <= self.after));
            if let Some(last) = entries.last() {
                (self.after, self.is_between_pages) = (last.seq, true);
                return Ok(Some((entries, page)));
            }
        }
        Ok(None)
    }

    async fn fetch(&mut self, reader: &mut Reader<'_>) -> Result<()> {
        let (resource, mut first) = (&self.resource, self.after.saturating_add(1));
        if !self.is_between_pages {
            first = reader.start_of_page(resource, first).await?.unwrap_or(first);
        }
        let sql = LEDGER.select("WHERE resource = ? AND first_seq >= ? ORDER BY first_seq, part LIMIT ?");
        let mut parts =
            reader.query_as(sql, values![resource, first, self.rows_per_read as u64], Part::read).await?;
        if let Some(last) = parts.last().filter(|last| last.part + 1 < last.parts) {
            let sql = LEDGER.select("WHERE resource = ? AND first_seq = ? AND part > ? ORDER BY part");
            let rest = values![resource, last.page.first_seq, last.part];
            parts.extend(reader.query_as(sql, rest, Part::read).await?);
        }
        let bytes: usize = parts.iter().map(|part| part.page.entries.len() + part.page.key_uses.len()).sum();
        self.rows_per_read =
            (parts.len() * BYTES_PER_READ / bytes.max(1)).clamp(4, (self.rows_per_read * 4).min(256));
        self.fetched = join(parts).into_iter().map(|(_, page)| page).collect();
        Ok(())
    }
}

impl Reader<'_> {
    /// Adds the entries in these ranges, each of which starts where a page does.
    pub(crate) async fn runs(
        &mut self,
        ranges: &[(&ResourceId, RangeInclusive<Seq>)],
        into: &mut Entries,
    ) -> Result<()> {
        // Where there are many, most lie in one row each, and MySQL finds whole keys fastest.
        for ranges in ranges.chunks(PAGES_BY_KEY_PER_READ).filter(|ranges| ranges.len() > 1) {
            let values: Vec<_> =
                padded(ranges).flat_map(|(resource, seqs)| values![*resource, *seqs.start()]).collect();
            let keys = vec!["(?,?,0)"; values.len() / 2].join(",");
            let rest = format!("WHERE (resource, first_seq, part) IN ({keys}) AND parts = 1");
            self.read_pages(&rest, values, into).await?;
        }
        for (resource, seqs) in ranges {
            let next = into.end_of_run(resource, *seqs.start());
            if next <= *seqs.end() {
                let rest = "WHERE resource = ? AND first_seq BETWEEN ? AND ? ORDER BY first_seq, part";
                self.read_pages(rest, values![*resource, next, *seqs.end()].into(), into).await?;
            }
        }
        Ok(())
    }

    async fn read_pages(&mut self, rest: &str, values: Vec<Value>, into: &mut Entries) -> Result<()> {
        for (resource, page) in join(self.query_as(LEDGER.select(rest), values, Part::read).await?) {
            into.insert(resource, page.unpack()?);
        }
        Ok(())
    }

    /// Adds the page that holds this entry, unless a deletion erased it.
    pub async fn page_holding(&mut self, resource: &ResourceId, seq: Seq, into: &mut Entries) -> Result<()> {
        match self.start_of_page(resource, seq).await? {
            Some(first) => self.runs(&[(resource, first..=first)], into).await,
            None => Ok(()),
        }
    }

    async fn start_of_page(&mut self, resource: &ResourceId, seq: Seq) -> Result<Option<Seq>> {
        let sql = "SELECT MAX(first_seq) FROM ledger WHERE resource = ? AND first_seq <= ?";
        Ok(self.query_as(sql, values![resource, seq], Row::take).await?.pop().flatten())
    }

    pub(crate) async fn load_keys(&mut self, resource: &ResourceId, state: &mut Resource) -> Result<()> {
        const PAGES_PER_READ: usize = 128;
        // A key's time is rounded up to a second.
        let (oldest, mut after) = (state.head().at.minus_seconds(keys::LIFETIME_SECONDS + 1), 0_u64);
        let sql = format!(
            "SELECT first_seq, key_uses FROM ledger WHERE resource = ? AND first_seq > ? AND part = 0 AND last_at >= ?
             ORDER BY first_seq LIMIT {PAGES_PER_READ}"
        );
        loop {
            let mut rows = self.query(&sql, values![resource, after, oldest]).await?;
            for row in &mut rows {
                after = row.take()?;
                decode_keys(&row.take::<Vec<u8>>()?).for_each(|used| state.remember(used));
            }
            if rows.len() < PAGES_PER_READ {
                return Ok(());
            }
        }
    }
}
