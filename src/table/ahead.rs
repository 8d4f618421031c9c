//! Fetches the bytes of coming parts while earlier ones are decoded.

use super::{DataFile, Part, Parts};
use crate::storage::Fetched;
use anyhow::Result;
use itertools::Itertools;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

/// As many as can be under way at once.
const PARTS_AHEAD: usize = 64;

/// The bytes that one part reads. They are held from their request until the part is done.
pub struct Need<'a> {
    file: &'a DataFile,
    ranges: Vec<Range<u64>>,
    fetched: OnceLock<Fetched>,
}

impl<'a> Need<'a> {
    /// `None` for a local file.
    pub fn of(file: &'a DataFile, ranges: impl FnOnce() -> Vec<Range<u64>>) -> Option<Arc<Self>> {
        let ranges =
            file.place().is_in_bucket().then(ranges).filter(|ranges| !ranges.is_empty())?;
        Some(Arc::new(Self { file, ranges, fetched: OnceLock::new() }))
    }

    /// Whether there was room.
    fn fetch_ahead(&self) -> bool {
        self.fetched.get().is_some()
            || self.file.fetch_ahead(&self.ranges).map(|held| self.fetched.set(held)).is_some()
    }
}

/// Only a part that is read sets off requests, so a scan that skips most parts fetches little.
pub fn read_ahead<'a>(
    parts: impl Iterator<Item = (Result<Part<'a>>, Option<Arc<Need<'a>>>)> + Send + 'a,
) -> Parts<'a> {
    let (mut parts, mut queue) = (parts.fuse(), VecDeque::new());
    Box::new(std::iter::from_fn(move || {
        let (part, need) = queue.pop_front().or_else(|| parts.next())?;
        let Some(need) = need else { return Some(part) };
        // A part that states no need may have read its rows already, and so ends the queue.
        while queue.len() < PARTS_AHEAD
            && queue.back().is_none_or(|(_, need)| need.is_some())
            && let Some(next) = parts.next()
        {
            queue.push_back(next);
        }
        let coming = queue.iter().flat_map(|(_, need)| need).map(Arc::downgrade).collect_vec();
        Some(part.map(|part| {
            part.wrap(move |part| {
                need.fetched.get_or_init(|| need.file.fetch(&need.ranges));
                coming.iter().filter_map(Weak::upgrade).all(|need| need.fetch_ahead());
                part.read()
            })
        }))
    }))
}
