//! An object in a bucket, read in ranges that can be asked for before they are needed.

use super::handle;
use super::http::explain;
use crate::fault;
use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use futures::FutureExt;
use itertools::Itertools;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use parking_lot::Mutex;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

/// Longer ranges are fetched as several requests at once.
pub const BLOCK_BYTES: u64 = 4 << 20;
/// Ranges this close cost less as one request than as two.
const GAP_BYTES: u64 = 64 << 10;
/// Nothing is fetched ahead of need while this much is held, over all tables.
const MOST_BYTES_AHEAD: u64 = 256 << 20;

static HELD_BYTES: AtomicU64 = AtomicU64::new(0);
static REQUESTS: Semaphore = Semaphore::const_new(64);

/// What tells an object from one that has taken its place.
#[derive(Clone, Debug)]
pub struct Stamp {
    pub size: u64,
    /// Unknown until the first read where only a table's log gave the size.
    pub tag: OnceLock<String>,
}

impl From<&ObjectMeta> for Stamp {
    fn from(meta: &ObjectMeta) -> Self {
        Self { size: meta.size, tag: tag(meta).into() }
    }
}

/// Azure quotes an ETag in a header and not in a listing.
fn tag(meta: &ObjectMeta) -> String {
    let etag = meta.e_tag.as_ref().map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
    etag.map_or_else(|| meta.last_modified.timestamp().to_string(), str::to_owned)
}

#[derive(Debug)]
pub struct Object {
    store: Arc<dyn ObjectStore>,
    key: Key,
    stamp: Stamp,
    /// In order, and without overlap.
    blocks: Mutex<Vec<Weak<Block>>>,
}

/// One request. It is cancelled, or its bytes are freed, when nobody holds it any more.
struct Block {
    range: Range<u64>,
    outcome: Arc<OnceLock<Result<Bytes>>>,
    request: AbortHandle,
}

/// Bytes that are on their way or have arrived. While this is held, reads are served from them.
#[derive(Default)]
pub struct Fetched(Vec<Arc<Block>>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Now,
    IfMemoryAllows,
}

impl Object {
    pub fn new(store: Arc<dyn ObjectStore>, key: Key, stamp: Stamp) -> Arc<Self> {
        Arc::new(Self { store, key, stamp, blocks: Mutex::default() })
    }

    pub fn size(&self) -> u64 {
        self.stamp.size
    }

    /// Starts requests for those of the bytes that are not held already.
    pub fn fetch(self: &Arc<Self>, ranges: &[Range<u64>], urgency: Urgency) -> Option<Fetched> {
        let runtime = handle().ok()?;
        let mut blocks = self.blocks.lock();
        let mut live = blocks.iter().filter_map(Weak::upgrade).collect_vec();
        let wanted = coalesce(ranges, self.size());
        let missing = wanted.iter().flat_map(|range| gaps(range, &live)).collect_vec();
        let size: u64 = missing.iter().map(|range| range.end - range.start).sum();
        let is_over_budget = size > 0 && HELD_BYTES.load(Relaxed) + size > MOST_BYTES_AHEAD;
        if urgency == Urgency::IfMemoryAllows && is_over_budget {
            return None;
        }
        HELD_BYTES.fetch_add(size, Relaxed);
        live.extend(missing.into_iter().flat_map(split).map(|range| {
            let outcome = Arc::new(OnceLock::new());
            let get = AssertUnwindSafe(Arc::clone(self).get(range.clone())).catch_unwind();
            let slot = Arc::clone(&outcome);
            let task = runtime.spawn(async move {
                let got = get.await.unwrap_or_else(|_| Err(anyhow!("the request failed")));
                slot.set(got).is_ok()
            });
            Arc::new(Block { range, outcome, request: task.abort_handle() })
        }));
        live.sort_by_key(|block| block.range.start);
        *blocks = live.iter().map(Arc::downgrade).collect();
        live.retain(|block| wanted.iter().any(|range| overlap(range, &block.range)));
        Some(Fetched(live))
    }

    pub fn held_at(&self, position: u64) -> Option<Fetched> {
        let blocks = self.blocks.lock();
        let mut live = blocks.iter().filter_map(Weak::upgrade);
        live.find(|block| block.range.contains(&position)).map(|block| Fetched(vec![block]))
    }

    async fn get(self: Arc<Self>, range: Range<u64>) -> Result<Bytes> {
        let _turn = REQUESTS.acquire().await?;
        let options = GetOptions { range: Some(range.clone().into()), ..GetOptions::default() };
        let reply = self.store.get_opts(&self.key, options).await.map_err(explain)?;
        let (now, size) = (tag(&reply.meta), reply.meta.size);
        ensure!(*self.stamp.tag.get_or_init(|| now.clone()) == now, "it changed during the audit");
        ensure!(size == self.size(), "it has {size} bytes, and was listed with {}", self.size());
        let bytes = reply.bytes().await.map_err(explain)?;
        ensure!(bytes.len() as u64 == range.end - range.start, "the store's reply is cut short");
        Ok(bytes)
    }

    /// `range` lies within the object.
    pub fn read(self: &Arc<Self>, range: Range<u64>) -> Result<Vec<u8>> {
        let fetched = self.fetch(std::slice::from_ref(&range), Urgency::Now).unwrap_or_default();
        let length = usize::try_from(range.end - range.start)?;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let next = fetched.bytes_from(range.start + bytes.len() as u64)?;
            bytes.extend_from_slice(&next[..next.len().min(length - bytes.len())]);
        }
        Ok(bytes)
    }
}

impl Fetched {
    /// Waits for the block that has `position`, and returns the rest of it.
    pub(super) fn bytes_from(&self, position: u64) -> Result<Bytes> {
        let block = self.0.iter().find(|block| block.range.contains(&position));
        let block = block.context("no request could be started")?;
        let bytes = block.outcome.wait().as_ref().map_err(fault::copy)?;
        Ok(bytes.slice((position - block.range.start) as usize..))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.request.abort();
        HELD_BYTES.fetch_sub(self.range.end - self.range.start, Relaxed);
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn coalesce(ranges: &[Range<u64>], size: u64) -> Vec<Range<u64>> {
    let within = ranges.iter().map(|range| range.start..range.end.min(size));
    let sorted = within.filter(|range| !range.is_empty()).sorted_by_key(|range| range.start);
    let join = |a: Range<u64>, b: Range<u64>| {
        let is_near = b.start <= a.end.saturating_add(GAP_BYTES);
        if is_near { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) }
    };
    sorted.coalesce(join).collect()
}

/// The parts of `range` that no block has.
fn gaps(range: &Range<u64>, blocks: &[Arc<Block>]) -> Vec<Range<u64>> {
    let (mut gaps, mut from) = (Vec::new(), range.start);
    for block in blocks.iter().filter(|block| overlap(range, &block.range)) {
        gaps.push(from..block.range.start);
        from = block.range.end;
    }
    gaps.push(from..range.end);
    gaps.retain(|gap| !gap.is_empty());
    gaps
}

fn split(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range.step_by(BLOCK_BYTES as usize).map(move |start| start..end.min(start + BLOCK_BYTES))
}

#[cfg(test)]
mod tests {
    #[test]
    fn near_ranges_become_one_request() {
        let ranges = [900_000..2_000_000, 10..20, 5..5, 1000..2000, 15..18];
        assert_eq!(super::coalesce(&ranges, 1_000_000), [10..2000, 900_000..1_000_000]);
    }
}
