//! The shop example, as the README shows it.

use crate::support::{Run, Sandbox};

pub fn audit(load: &str, more: &[&str]) -> std::process::Command {
    let data = format!("fixtures/shop/{load}");
    let mut command =
        Sandbox::new().command(&[&["check", "rules/shop.yaml", "--data", &data], more].concat());
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

#[test]
fn the_readme_shows_what_each_load_prints() {
    for (load, code) in [("clean", 0), ("broken", 1)] {
        let run = Run::from(audit(load, &["--show-values"]).output().unwrap());
        assert_eq!((run.code, run.stderr.as_str()), (Some(code), ""));
        assert!(
            include_str!("../../README.md").contains(&run.stdout),
            "the README lacks:\n{}",
            run.stdout
        );
    }
}

#[test]
fn the_report_is_the_same_on_any_number_of_threads_and_in_little_memory() {
    let report = |more: &[&str]| {
        audit("broken", &[&["--format", "json"], more].concat()).output().unwrap().stdout
    };
    assert_eq!(report(&["--threads", "1"]), report(&["--threads", "7", "--memory-limit", "1MB"]));
}
