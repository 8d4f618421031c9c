//! A progress bar on standard error, drawn only on a terminal and only once a run takes a while.

use crate::audit::Progress;
use crate::wording::printable;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::sync::Once;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_millis(300);

pub struct Bar {
    bar: ProgressBar,
    reveal: Once,
}

impl Bar {
    pub fn start() -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {percent:>3}%  {human_pos} rows  {wide_msg}");
        let bar = ProgressBar::hidden()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar, reveal: Once::new() }
    }
}

impl Progress for Bar {
    fn expect(&self, rows: u64) {
        self.bar.set_length(rows);
        self.bar.set_position(0);
    }

    fn advance(&self, table: &str, rows: u64) {
        if self.bar.elapsed() > PATIENCE {
            self.reveal.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
            self.bar.set_message(printable(table).into_owned());
        }
        self.bar.inc(rows);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
