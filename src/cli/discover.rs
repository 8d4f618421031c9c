//! `relycheck discover`

use super::options::{MemoryOptions, ThreadOptions};
use super::output;
use super::progress::Bar;
use crate::audit::Settings;
use crate::discover::discover;
use crate::keys::Keep;
use crate::verdict::Status;
use anyhow::Result;
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A folder of tables, or one Delta or Iceberg table
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    #[command(flatten)]
    threads: ThreadOptions,

    #[command(flatten)]
    memory: MemoryOptions,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let memory = arguments.memory.memory()?;
    let found = arguments.threads.run(|| {
        let (now, progress) = (chrono::Utc::now(), Bar::start());
        let settings = Settings {
            memory: &memory,
            show_values: false,
            keep: Keep::First,
            now,
            progress: &progress,
        };
        discover(&arguments.folder, &settings)
    })??;
    found.errors.iter().for_each(|error| output::complain(error));
    output::print(|out| out.write_all(found.rules.as_bytes()))?;
    Ok(if found.errors.is_empty() { Status::Pass } else { Status::Error })
}
