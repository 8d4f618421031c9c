//! Reads a table's parts on several cores.

use crate::fault;
use crate::table::{Batch, Part, Projection, Snapshot};
use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub enum Step {
    Read,
    Skip,
    Stop,
}

/// Takes the parts in order, and visits those that `step` asks for. Of several errors, the first
/// in file order is returned.
pub fn scan(
    snapshot: &Snapshot,
    projection: Projection,
    step: impl Fn(usize) -> Step + Sync,
    visit: impl Fn(usize, &Batch) -> Result<()> + Sync,
) -> Result<()> {
    let scan = snapshot.scan(projection);
    let parts = Mutex::new(fault::contain(|| Ok(scan.parts().enumerate().fuse()))?);
    let (is_over, failures) = (AtomicBool::new(false), Mutex::new(Vec::new()));
    let work = || {
        let mut run = VecDeque::new();
        // A run is finished even so, since it may have an earlier error than the one that is known.
        while !run.is_empty() || !is_over.load(Relaxed) {
            let mut number = usize::MAX;
            let goes_on = fault::contain(|| {
                if run.is_empty() {
                    let leads_on =
                        |(_, part): &(_, Result<Part>)| part.as_ref().is_ok_and(|it| it.leads_on);
                    run.extend(parts.lock().by_ref().take_while_inclusive(leads_on));
                }
                let Some((index, part)) = run.pop_front() else { return Ok(false) };
                number = index;
                match step(index) {
                    Step::Read => visit(index, &part?.read()?).map(|()| true),
                    Step::Skip => part.map(|_| true),
                    Step::Stop => Ok(false),
                }
            });
            if !matches!(goes_on, Ok(true)) {
                is_over.store(true, Relaxed);
                run.clear();
            }
            failures.lock().extend(goes_on.err().map(|error| (number, error)));
        }
    };
    rayon::scope(|scope| {
        (1..rayon::current_num_threads()).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    let first = failures.into_inner().into_iter().min_by_key(|(number, _)| *number);
    first.map_or(Ok(()), |(_, error)| Err(error))
}
