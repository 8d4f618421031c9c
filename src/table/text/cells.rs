//! One column of a chunk, as places in its text.

use crate::bits::test_slice;
use crate::cpu::vectorised;
use crate::table::view::view;
use polars::prelude::StringChunked;
use polars_arrow::array::{Utf8ViewArray, View};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::datatypes::ArrowDataType;
use polars_buffer::Buffer;
use std::borrow::Cow;
use std::ops::Range;

/// A chunk is far smaller than 4 GB, so 32 bits reach all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn is_null(self) -> bool {
        self.start == u32::MAX
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Without its first and last byte, which are quotes.
    pub fn inside(self) -> Self {
        Self { start: self.start + 1, end: self.end - 1 }
    }
}

pub struct Cells<'a> {
    pub text: Cow<'a, str>,
    pub spans: Vec<Span>,
}

impl<'a> Cells<'a> {
    pub fn new(text: &'a str, spans: Vec<Span>) -> Self {
        Self { text: text.into(), spans }
    }

    /// Cells with a text of their own, to which `write` appends each value.
    pub fn written<T>(
        values: impl Iterator<Item = Option<T>>,
        mut write: impl FnMut(T, &mut String),
    ) -> Self {
        let mut text = String::new();
        let mut append = |value| {
            let start = text.len();
            write(value, &mut text);
            Span::new(start, text.len())
        };
        let spans = values.map(|value| value.map_or(Span::NULL, &mut append)).collect();
        Self { text: text.into(), spans }
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&str>> {
        let text = &*self.text;
        self.spans.iter().map(move |span| text.get(span.range()))
    }

    /// Reads each cell into its slot, up to one that `read` refuses. Returns whether any is NULL.
    #[inline(always)]
    pub fn fill<T>(
        &self,
        slots: &mut [T],
        read: impl Fn(&[u8], usize, usize) -> Option<T>,
    ) -> Option<bool> {
        let (text, spans) = (self.text.as_bytes(), self.spans.as_slice());
        vectorised(
            #[inline(always)]
            move || {
                let mut has_nulls = false;
                for (slot, span) in slots.iter_mut().zip(spans) {
                    if span.is_null() {
                        has_nulls = true;
                    } else {
                        *slot = read(text, span.start as usize, span.end as usize)?;
                    }
                }
                Some(has_nulls)
            },
        )
    }

    pub fn validity(&self) -> Option<Bitmap> {
        let has_nulls = self.spans.iter().any(|span| span.is_null());
        has_nulls.then(|| test_slice(&self.spans, |span| !span.is_null()))
    }

    /// Copies the values, so that keeping them does not keep the whole chunk.
    pub fn strings(&self) -> StringChunked {
        const USUAL: usize = 32;
        let size: usize = self.spans.iter().map(|span| (span.end - span.start) as usize).sum();
        let (text, mut long) = (&*self.text, Vec::with_capacity(size + USUAL));
        let mut views = vec![View::default(); self.spans.len()];
        for (slot, span) in views.iter_mut().zip(&self.spans) {
            let Some(value) = text.get(span.range()) else { continue };
            let (from, offset) = (&text.as_bytes()[span.start as usize..], long.len());
            *slot = view(from, value.len() as u32, 0, offset as u32);
            match from.first_chunk::<USUAL>() {
                _ if slot.is_inline() => {}
                Some(more) if value.len() <= USUAL => long.extend_from_slice(more),
                _ => long.extend_from_slice(value.as_bytes()),
            }
            long.truncate(offset + value.len());
        }
        let long_size = long.len();
        // SAFETY: each view was made from a `str`, and holds it or points at its copy in `long`.
        let array = unsafe {
            Utf8ViewArray::new_unchecked(
                ArrowDataType::Utf8View,
                views.into(),
                Buffer::from_vec(vec![long.into()]),
                self.validity(),
                None,
                long_size,
            )
        };
        StringChunked::with_chunk("".into(), array)
    }
}
