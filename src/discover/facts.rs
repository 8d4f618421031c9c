//! Claims about the data, and what the audit finds of them.

use super::profile::Profile;
use crate::audit::{self, Settings};
use crate::measurement::Measurement;
use crate::project::{Project, Subject};
use crate::schema::{ColumnPath, Constraint, ForeignKey, Key, Match, Origin, Rule, Source};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

/// Some columns of a table, all by position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Columns {
    pub table: usize,
    pub at: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    NotNull { table: usize, column: usize },
    Key(Columns),
    Reference { child: Columns, parent: Columns },
}

impl Claim {
    /// The table that the claim is about, and the one that it looks in.
    fn tables(&self) -> [usize; 2] {
        match self {
            Self::NotNull { table, .. } | Self::Key(Columns { table, .. }) => [*table; 2],
            Self::Reference { child, parent } => [child.table, parent.table],
        }
    }

    pub fn constraint(&self, profiles: &[Profile]) -> Constraint {
        let path = |table: usize, at: usize| ColumnPath::named(&profiles[table].columns[at].name);
        let paths = |of: &Columns| of.at.iter().map(|at| path(of.table, *at)).collect();
        let key = |of| Key { columns: paths(of), ..Key::default() };
        let rule = match self {
            Self::NotNull { table, column } => Rule::NotNull(path(*table, *column)),
            Self::Key(columns) => Rule::PrimaryKey(key(columns)),
            Self::Reference { child, parent } => Rule::ForeignKey(ForeignKey {
                key: key(child),
                parent: profiles[parent.table].name.clone(),
                parent_columns: paths(parent),
                parent_filter: None,
                matching: Match::Simple,
            }),
        };
        Constraint::new(rule, Origin { source: Source::Rules, file: String::new(), line: None })
    }
}

pub struct Fact {
    pub violations: u64,
    pub measurement: Measurement,
}

impl Fact {
    /// Whether the claim fails as a real constraint does on flawed data: in a few rows.
    pub fn nearly_holds(&self) -> bool {
        self.violations > 0 && self.violations <= self.measurement.rows / 5
    }
}

pub struct Facts {
    pub subjects: Vec<Subject>,
    /// Exact for each table that has been audited.
    pub rows: Vec<u64>,
    /// Why claims about each table could not be measured.
    pub errors: Vec<Vec<String>>,
    /// `None` for such a claim.
    found: HashMap<Claim, Option<Fact>>,
}

impl Facts {
    pub fn new(subjects: Vec<Subject>) -> Self {
        let (rows, errors) = (vec![0; subjects.len()], vec![Vec::new(); subjects.len()]);
        Self { subjects, rows, errors, found: HashMap::new() }
    }

    pub fn is_readable(&self, table: usize) -> bool {
        self.subjects[table].snapshot.is_ok()
    }

    pub fn get(&self, claim: &Claim) -> Option<&Fact> {
        let is_readable = claim.tables().into_iter().all(|table| self.is_readable(table));
        self.found.get(claim)?.as_ref().filter(|_| is_readable)
    }

    pub fn holds(&self, claim: &Claim) -> bool {
        self.get(claim).is_some_and(|fact| fact.violations == 0)
    }

    pub fn is_tried(&self, claim: &Claim) -> bool {
        self.found.contains_key(claim)
    }

    pub fn is_refuted(&self, claim: &Claim) -> bool {
        self.is_tried(claim) && !self.holds(claim)
    }

    /// Measures the claims in one audit, which reads only the tables that they involve.
    pub fn audit(&mut self, claims: Vec<Claim>, profiles: &[Profile], settings: &Settings) {
        let involved: HashSet<usize> = claims.iter().flat_map(Claim::tables).collect();
        let mut claims = claims.into_iter().unique().into_group_map_by(|claim| claim.tables()[0]);
        let subjects = std::mem::take(&mut self.subjects).into_iter().enumerate();
        let (read, idle): (Vec<_>, Vec<_>) = subjects.partition(|(at, _)| involved.contains(at));
        let (positions, tables): (Vec<usize>, Vec<Subject>) = read.into_iter().unzip();
        let mut project = Project { tables, ..Project::default() };
        for (at, subject) in positions.iter().zip(&mut project.tables) {
            let own = claims.get(at).into_iter().flatten();
            subject.table.constraints = own.map(|claim| claim.constraint(profiles)).collect();
        }
        let measured = audit::measure(&mut project, settings);
        let mut read = positions.into_iter().zip(project.tables).collect_vec();
        for ((at, subject), measured) in read.iter_mut().zip(measured) {
            match measured.rows {
                Ok(rows) => self.rows[*at] = rows,
                Err(error) => subject.snapshot = Err(error),
            }
            let rules = std::mem::take(&mut subject.table.constraints).into_iter();
            let own = claims.remove(at).unwrap_or_default();
            for (claim, constraint, result) in itertools::izip!(own, rules, measured.constraints) {
                // That two columns cannot be compared only shows that they are not related.
                if let (Err(error), Claim::NotNull { .. } | Claim::Key(_)) = (&result, &claim) {
                    self.errors[*at].push(format!("{error:#}"));
                }
                let fact = result.ok().map(|measurement| Fact {
                    violations: measurement.violations(&constraint.rule),
                    measurement,
                });
                self.found.insert(claim, fact);
            }
        }
        let in_order = read.into_iter().merge_by(idle, |a, b| a.0 < b.0);
        self.subjects = in_order.map(|(_, subject)| subject).collect();
    }
}
