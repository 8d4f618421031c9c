//! From a loaded project to its report.

use super::progress::Bar;
use crate::audit::{self, Settings};
use crate::keys::{Keep, Memory};
use crate::project::{Engine, Project, Reading};
use crate::report::Report;
use crate::since::{self, EarlierReport};

pub struct Auditor {
    pub memory: Memory,
    pub earlier: Option<EarlierReport>,
}

impl Auditor {
    pub fn audit(&self, project: &mut Project, show_values: bool, keep: Keep) -> Report {
        if let Some(earlier) = &self.earlier {
            let readings = match project.engine {
                Engine::Local => since::select(&project.tables, earlier),
                _ => vec![Reading::Full("Spark reads whole tables".into()); project.tables.len()],
            };
            for (subject, reading) in project.tables.iter_mut().zip(readings) {
                subject.reading = Some(reading);
            }
        }
        let (memory, progress) = (&self.memory, &Bar::start());
        let settings = Settings { memory, show_values, keep, now: chrono::Utc::now(), progress };
        let measured = audit::measure(project, &settings);
        Report::new(project, &measured)
    }
}
