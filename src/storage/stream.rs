//! An object as a stream, which fetches further ahead the longer it is read without a jump.

use super::object::{BLOCK_BYTES, Fetched, Object, Urgency};
use bytes::{Buf, Bytes};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

/// Enough for the header of a text file.
const FIRST_BYTES: u64 = 128 << 10;
const MOST_BYTES_AHEAD: u64 = 16 * BLOCK_BYTES;

pub struct ObjectStream {
    object: Arc<Object>,
    position: u64,
    /// The bytes from `position` on that have arrived.
    buffer: Bytes,
    /// Where the last jump landed.
    run_start: u64,
    ahead: Fetched,
}

impl ObjectStream {
    pub fn new(object: Arc<Object>) -> Self {
        Self { object, position: 0, buffer: Bytes::new(), run_start: 0, ahead: Fetched::default() }
    }

    fn refill(&mut self) -> anyhow::Result<()> {
        // A jump to bytes that someone holds is not a reason to fetch what follows them.
        if self.position == self.run_start
            && let Some(held) = self.object.held_at(self.position)
        {
            self.ahead = held;
            self.buffer = self.ahead.bytes_from(self.position)?;
            return Ok(());
        }
        let reach = ((self.position - self.run_start) * 4).clamp(FIRST_BYTES, MOST_BYTES_AHEAD);
        // Rounding keeps the requests large as the window slides.
        let step = if reach > BLOCK_BYTES { BLOCK_BYTES } else { 1 };
        let fetch = |reach: u64, urgency| {
            let window = self.position..(self.position + reach).next_multiple_of(step);
            self.object.fetch(&[window], urgency)
        };
        let ahead = fetch(reach, Urgency::IfMemoryAllows);
        self.ahead = ahead.or_else(|| fetch(FIRST_BYTES, Urgency::Now)).unwrap_or_default();
        self.buffer = self.ahead.bytes_from(self.position)?;
        Ok(())
    }
}

impl Read for ObjectStream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.buffer.is_empty() && self.position < self.object.size() {
            self.refill().map_err(io::Error::other)?;
        }
        let length = into.len().min(self.buffer.len());
        self.buffer.copy_to_slice(&mut into[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for ObjectStream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.object.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        match target.checked_sub(self.position).filter(|skip| *skip <= self.buffer.len() as u64) {
            Some(skip) => self.buffer.advance(skip as usize),
            None => (self.buffer, self.run_start) = (Bytes::new(), target),
        }
        self.position = target;
        Ok(target)
    }
}
