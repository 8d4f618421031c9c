//! Text and binary values as views into the pages that hold them.

use super::flat::spread;
use crate::table::view::view;
use polars_arrow::array::{Array, BinaryViewArray, Utf8ViewArray, View};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::datatypes::ArrowDataType;
use polars_buffer::Buffer;

/// Few enough values that their bytes are still in the cache when they are validated.
const VALUES_PER_BLOCK: usize = 512;

/// Every view lies within `buffers`, and is UTF-8 if `is_utf8`.
pub struct Texts {
    is_utf8: bool,
    /// Those of the dictionary come first.
    buffers: Vec<Buffer<u8>>,
    dictionary: Buffer<View>,
    views: Vec<View>,
}

impl Texts {
    pub fn new(dtype: &ArrowDataType, dictionary: Option<&dyn Array>, rows: usize) -> Option<Self> {
        let is_utf8 = *dtype == ArrowDataType::Utf8View;
        let dictionary = match dictionary.map(Array::as_any) {
            Some(texts) if is_utf8 => texts.downcast_ref::<Utf8ViewArray>()?.to_binview(),
            Some(binary) => binary.downcast_ref::<BinaryViewArray>()?.clone(),
            None => BinaryViewArray::new_empty(ArrowDataType::BinaryView),
        };
        let buffers = dictionary.data_buffers().iter().cloned().collect();
        let mut views = Vec::new();
        views.try_reserve_exact(rows).ok()?;
        Some(Self { is_utf8, buffers, dictionary: dictionary.views().clone(), views })
    }

    pub fn append_coded(&mut self, codes: &[u32]) {
        self.views.extend(codes.iter().map(|code| self.dictionary[*code as usize]));
    }

    /// Each value is its length in four bytes, and then its bytes. Takes up to `most` of those that
    /// `page` has whole, and returns how many it took and how many bytes they have.
    pub fn append_plain(&mut self, page: Buffer<u8>, most: usize) -> Option<(usize, usize)> {
        u32::try_from(page.len()).ok()?;
        let (buffer, mut count, mut at) = (self.buffers.len() as u32, 0, 0);
        self.buffers.push(page.clone());
        let (bytes, mut block) = (page.as_slice(), [View::default(); VALUES_PER_BLOCK]);
        loop {
            let (start, mut taken, mut length_bits) = (at, 0, 0);
            for slot in &mut block[..VALUES_PER_BLOCK.min(most - count)] {
                let Some(view) = view_at(bytes, at, buffer) else { break };
                (*slot, at) = (view, at + 4 + view.length as usize);
                (taken, length_bits) = (taken + 1, length_bits | view.length);
            }
            // While the lengths are ASCII, no character can reach across one.
            let is_valid = !self.is_utf8
                || length_bits & 0x8080_8080 == 0 && is_utf8(&bytes[start..at])
                || block[..taken].iter().all(|view| is_utf8(bytes_of(view, bytes)));
            is_valid.then(|| self.views.extend_from_slice(&block[..taken]))?;
            count += taken;
            if taken < VALUES_PER_BLOCK {
                return Some((count, at));
            }
        }
    }

    /// For a page that must hold `count` values and nothing else.
    pub fn append_page(&mut self, page: Buffer<u8>, count: usize) -> Option<()> {
        let whole = (count, page.len());
        (self.append_plain(page, count)? == whole).then_some(())
    }

    pub fn finish(self, validity: Option<Bitmap>) -> Box<dyn Array> {
        let views = spread(self.views, validity.as_ref());
        let (dtype, buffers) = (ArrowDataType::BinaryView, self.buffers.into());
        // SAFETY: see the type. `spread` only repeats views or adds empty ones, up to one for each row.
        unsafe {
            let binary = BinaryViewArray::new_unchecked_unknown_md(
                dtype,
                views.into(),
                buffers,
                validity,
                None,
            );
            if self.is_utf8 { binary.to_utf8view_unchecked().boxed() } else { binary.boxed() }
        }
    }
}

/// `None` if the value is cut short.
#[inline(always)]
fn view_at(page: &[u8], at: usize, buffer: u32) -> Option<View> {
    let (length, rest) = page[at..].split_first_chunk()?;
    let length = u32::from_le_bytes(*length);
    (length as usize <= rest.len()).then(|| view(rest, length, buffer, at as u32 + 4))
}

fn bytes_of<'a>(view: &'a View, page: &'a [u8]) -> &'a [u8] {
    view.get_inlined_slice()
        .unwrap_or_else(|| &page[view.offset as usize..][..view.length as usize])
}

fn is_utf8(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}
