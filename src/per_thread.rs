//! State that each of the scan's threads keeps for itself.

use parking_lot::{Mutex, MutexGuard};

pub struct PerThread<T>(Vec<Apart<T>>);

/// Keeps neighbours out of each other's cache lines, which would bounce between cores at every write.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(Mutex<T>);

impl<T: Default> Default for PerThread<T> {
    fn default() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Apart::default()).collect())
    }
}

impl<T: Default> PerThread<T> {
    /// No parallel work may start while it is held: this thread could pick up a part that wants it.
    pub fn mine(&self) -> MutexGuard<'_, T> {
        self.0[rayon::current_thread_index().unwrap_or(0) % self.0.len()].0.lock()
    }

    pub fn take_all(&self) -> impl Iterator<Item = T> {
        self.0.iter().map(|each| std::mem::take(&mut *each.0.lock()))
    }
}
