//! The files that take the keys that do not fit in memory.

use super::memory::Memory;
use anyhow::{Context, Result};
use parking_lot::Mutex;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

/// Writes to one file take turns, and a process may hold only so many files open.
const FILES: usize = 4;

/// The files have no name: only this process can read them, and no way of ending leaves them behind.
pub(super) struct Spill<'m> {
    memory: &'m Memory,
    files: [Mutex<Option<File>>; FILES],
}

/// Where some words begin.
#[derive(Clone, Copy)]
pub(super) struct Spilled {
    file: usize,
    byte: u64,
}

impl<'m> Spill<'m> {
    pub fn new(memory: &'m Memory) -> Self {
        Self { memory, files: Default::default() }
    }

    pub fn append(&self, words: &[u64]) -> Result<Spilled> {
        self.memory.note_spilled(size_of_val(words));
        let number = rayon::current_thread_index().unwrap_or(0) % FILES;
        self.with_file(number, |file| {
            let byte = file.seek(SeekFrom::End(0))?;
            file.write_all(bytemuck::cast_slice(words))?;
            Ok(Spilled { file: number, byte })
        })
    }

    pub fn read(&self, from: Spilled, span: Range<usize>) -> Result<Vec<u64>> {
        let mut words = vec![0; span.len()];
        self.with_file(from.file, |file| {
            file.seek(SeekFrom::Start(from.byte + span.start as u64 * 8))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut words))
        })?;
        Ok(words)
    }

    fn with_file<T>(
        &self,
        number: usize,
        action: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<T> {
        let folder = &self.memory.temp_dir;
        let done = match &mut *self.files[number].lock() {
            Some(file) => action(file),
            unopened => {
                tempfile::tempfile_in(folder).and_then(|file| action(unopened.insert(file)))
            }
        };
        done.with_context(|| {
            format!("cannot spill keys to {} (see --temp-dir and --memory-limit)", folder.display())
        })
    }
}
