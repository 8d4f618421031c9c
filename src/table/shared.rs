//! A value that several parts need, made by whichever thread asks first.

use crate::fault;
use anyhow::Result;
use std::sync::OnceLock;

pub struct Shared<T>(OnceLock<Result<T>>);

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Shared<T> {
    /// `make` must not run parallel work: its thread could pick up a part that waits for it.
    pub fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.0.get_or_init(make).as_ref().map_err(fault::copy)
    }
}
