//! Files that change between being pinned and being read. The library is called directly, so that
//! the change falls exactly there.

use crate::delta_writer::{DeltaWriter, remove};
use crate::support::{Sandbox, longs};
use relycheck::audit::{self, Progress, Settings};
use relycheck::keys::{Keep, Memory};
use relycheck::project::{Project, Sources};
use relycheck::report::Report;
use relycheck::verdict::Status;
use std::sync::{Mutex, Once};

/// Runs an action when the first batch has been read.
struct Interrupting<F>(Once, Mutex<F>);

impl<F: FnMut() + Send> Progress for Interrupting<F> {
    fn expect(&self, _rows: u64) {}

    fn advance(&self, _table: &str, _rows: u64) {
        self.0.call_once(|| self.1.lock().unwrap()());
    }
}

fn audit_during(sandbox: &Sandbox, action: impl FnMut() + Send) -> Report {
    sandbox.write("rules.yaml", "tables: {t: {primary_key: k}}");
    let mut project =
        Project::load(&Sources { paths: vec![sandbox.path("rules.yaml")], ..Sources::default() });
    let (memory, progress) =
        (Memory::new(1 << 30, sandbox.path("")), Interrupting(Once::new(), Mutex::new(action)));
    let settings = Settings {
        memory: &memory,
        show_values: false,
        keep: Keep::First,
        now: chrono::Utc::now(),
        progress: &progress,
    };
    let measured = audit::measure(&mut project, &settings);
    Report::new(&project, &measured)
}

#[test]
fn a_commit_during_the_audit_does_not_change_the_result() {
    let sandbox = Sandbox::new();
    let mut table = DeltaWriter::of_longs(&sandbox, "t", &["k"]);
    let files = [1, 2, 3].map(|key| table.append(&[("k", longs([key]))]));
    let report = audit_during(&sandbox, || {
        let repeats = table.file(&[("k", longs([1, 1]))]);
        table.commit(&[remove(&files[2]), repeats]);
    });
    assert_eq!(
        (report.status, report.tables[0].version, report.tables[0].rows),
        (Status::Pass, Some(3), Some(3))
    );
}

#[test]
fn a_file_that_changes_or_vanishes_is_an_error_even_after_it_was_read() {
    type Change = fn(&Sandbox, &str);
    let changes: [(Change, &str); 2] = [
        (
            |sandbox, name| _ = sandbox.parquet(name, &[("k", longs([1, 1, 1]))]),
            "changed during the audit",
        ),
        (|sandbox, name| std::fs::remove_file(sandbox.path(name)).unwrap(), "cannot read"),
    ];
    for ((change, said), name) in itertools::iproduct!(changes, ["t/0.parquet", "t/9.parquet"]) {
        let sandbox = Sandbox::new();
        (0..10).for_each(|key| {
            _ = sandbox.parquet(&format!("t/{key}.parquet"), &[("k", longs([key]))])
        });
        let report = audit_during(&sandbox, || change(&sandbox, name));
        let error = report.constraints[0].error.clone().unwrap_or_default();
        assert!(
            report.status == Status::Error && error.contains(said) && error.contains(name),
            "{error}"
        );
    }
}
