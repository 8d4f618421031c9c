//! Chooses a table's primary key. Each set of columns has a doubt, which grows with all that makes
//! its uniqueness look accidental, and the least doubtful set that is unique and minimal wins.

use super::facts::{Claim, Columns, Fact, Facts};
use super::profile::{Column, Profile, Purpose};
use super::sample::Shape;
use super::words::Marker;
use itertools::Itertools;

const WIDEST_KEY: usize = 3;
/// Composite keys are drawn from this many columns, the likeliest.
const COMBINED_COLUMNS: usize = 12;
/// How many keys of a table one audit tries.
const SHORTLIST: usize = 4;
/// A more doubtful key is at most mentioned.
const MOST_DOUBT: u32 = 62;
/// Only a key as good as this replaces an identifier that has a few duplicates.
const LITTLE_DOUBT: u32 = 30;

/// The keys of one table that were found to be unique.
#[derive(Default)]
pub struct Keys {
    pub primary: Option<Columns>,
    /// The best first.
    pub others: Vec<Columns>,
    /// What would be the primary key but for a few rows.
    pub flawed: Option<Columns>,
}

pub struct Search<'a> {
    table: usize,
    profile: &'a Profile,
    /// With their doubt, the least doubtful first.
    candidates: Vec<(u32, Vec<usize>)>,
}

impl<'a> Search<'a> {
    pub fn new(table: usize, profile: &'a Profile) -> Self {
        let mut search = Self { table, profile, candidates: Vec::new() };
        let usable = profile.columns.iter().positions(|column| {
            let is_present = !column.values.has_nulls && profile.sampled > 0;
            is_present && column.purpose != Purpose::Content
        });
        let usable = usable.collect_vec();
        let likeliest = usable.iter().sorted_by_key(|at| part_doubt(&profile.columns[**at], **at));
        let combined = likeliest.take(COMBINED_COLUMNS).copied().sorted().collect_vec();
        let composites = (2..=WIDEST_KEY).flat_map(|n| combined.iter().copied().combinations(n));
        search.candidates = (usable.into_iter().map(|at| vec![at]).chain(composites))
            .map(|at| (search.doubt(&at), at))
            .filter(|(doubt, at)| at.len() == 1 || *doubt <= MOST_DOUBT)
            .sorted()
            .collect();
        search
    }

    /// The claims to audit next. There are none once the best key is known.
    pub fn next_claims(&self, facts: &Facts, is_first: bool) -> Vec<Claim> {
        let is_open = |at: &Vec<usize>| !facts.is_tried(&self.claim(at));
        let shortlist = self.unrefuted(facts).take(SHORTLIST).collect_vec();
        let is_settled = shortlist.first().is_none_or(|(doubt, at)| {
            let is_hopeless = *doubt > MOST_DOUBT && !is_first;
            is_hopeless || !is_open(at)
        });
        let shortlist = shortlist.into_iter().map(|(_, at)| at).filter(|_| !is_settled);
        let wanted = shortlist.chain(self.identifier().map(|at| vec![at]));
        wanted.filter(is_open).map(|at| self.claim(&at)).collect()
    }

    pub fn keys(&self, facts: &Facts) -> Keys {
        let columns = |at: Vec<usize>| Columns { table: self.table, at };
        let is_minimal = |at: &[usize]| subsets(at).all(|part| !self.could_hold(&part, facts));
        let mut unique = (self.candidates.iter())
            .filter(|(_, at)| facts.holds(&self.claim(at)) && is_minimal(at))
            .collect_vec();
        let flawed = self
            .identifier()
            .filter(|at| facts.get(&self.claim(&[*at])).is_some_and(Fact::nearly_holds));
        let is_version = |at: &usize| self.profile.columns[*at].purpose == Purpose::Counter;
        let chosen = unique.iter().position(|(doubt, at)| match flawed {
            None => *doubt <= MOST_DOUBT,
            Some(id) => *doubt <= LITTLE_DOUBT || at.contains(&id) && at.iter().any(is_version),
        });
        let primary = chosen.map(|position| columns(unique.remove(position).1.clone()));
        Keys {
            flawed: flawed.filter(|_| primary.is_none()).map(|at| columns(vec![at])),
            primary,
            others: unique.into_iter().map(|(_, at)| columns(at.clone())).collect(),
        }
    }

    /// A candidate stands back for any part of it that could be unique alone.
    fn unrefuted(&self, facts: &Facts) -> impl Iterator<Item = (u32, Vec<usize>)> {
        let open = self.candidates.iter().filter_map(|(doubt, at)| {
            let part = subsets(at).find(|part| self.could_hold(part, facts));
            match part {
                Some(part) if facts.is_tried(&self.claim(&part)) => None,
                Some(part) => Some((*doubt, part)),
                None => self.could_hold(at, facts).then(|| (*doubt, at.clone())),
            }
        });
        open.unique_by(|(_, at)| at.clone())
    }

    /// The first column that is named as the table's own identifier and is nearly unique.
    fn identifier(&self) -> Option<usize> {
        self.profile.columns.iter().position(|column| {
            let is_varied = column.values.distinct.len() * 5 >= self.profile.sampled * 4;
            let is_named = column.purpose == Purpose::Own && column.label.marker.is_some();
            is_named && is_varied && self.profile.sampled > 0
        })
    }

    fn claim(&self, at: &[usize]) -> Claim {
        Claim::Key(Columns { table: self.table, at: at.to_vec() })
    }

    fn could_hold(&self, at: &[usize], facts: &Facts) -> bool {
        let claim = self.claim(at);
        if facts.is_tried(&claim) {
            return facts.holds(&claim);
        }
        let has_nulls = |column: &usize| {
            facts.is_refuted(&Claim::NotNull { table: self.table, column: *column })
        };
        let counts = at.iter().map(|at| self.profile.columns[*at].values.distinct.len());
        let mut seen = foldhash::HashSet::default();
        !at.iter().any(has_nulls)
            && counts.fold(1, usize::saturating_mul) >= self.profile.sampled
            && (at.len() == 1 || self.profile.tuples(at).all(|tuple| seen.insert(tuple)))
    }

    fn doubt(&self, at: &[usize]) -> u32 {
        let column = |at: &usize| &self.profile.columns[*at];
        if let [only] = at {
            return sole_doubt(column(only), *only, self.profile.sampled);
        }
        let width = at.len() as u32;
        let parts: u32 = at.iter().map(|at| part_doubt(column(at), *at)).sum();
        let pairs = (self.profile.sampled as f64).powi(2) / 2.0;
        let chance: f64 = at.iter().map(|at| column(at).values.collision_chance).product();
        let placing = match at.last() {
            Some(last) if *last < at.len() => 0,
            // Unrelated columns with this many values would be unique together as well.
            _ if pairs * chance < 3.0 => 28,
            _ => 5,
        };
        15 * (width - 1) + parts / width + placing
    }
}

fn subsets(at: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (1..at.len()).flat_map(|width| at.iter().copied().combinations(width))
}

/// Of a column as the whole key. Keys tend to come first.
fn sole_doubt(column: &Column, position: usize, rows: usize) -> u32 {
    let (first, later) = match (column.purpose, column.label.marker) {
        (Purpose::Own, Some(Marker::Surrogate)) => (0, 3),
        (Purpose::Own, Some(Marker::Natural)) => (5, 10),
        (Purpose::Own, None) => (25, 45),
        (Purpose::Identifier, Some(_)) => (20, 40),
        (Purpose::Reference, _) => (30, 50),
        (Purpose::Identifier, None) => (20, 55),
        _ => match column.values.shape {
            Shape::Code if rows >= 20 => (35, 57),
            shape @ (Shape::Moment | Shape::Phrase) => (60, shape_doubt(shape) + 35),
            shape => (shape_doubt(shape), shape_doubt(shape) + 35),
        },
    };
    if position == 0 { first } else { later }
}

/// Of a column as one of several.
fn part_doubt(column: &Column, position: usize) -> u32 {
    match column.purpose {
        Purpose::Counter => 16,
        Purpose::Own | Purpose::Reference | Purpose::Identifier => 20,
        _ if position < WIDEST_KEY => shape_doubt(column.values.shape),
        // A partition column comes last.
        _ if column.values.shape == Shape::Date => 40,
        _ => shape_doubt(column.values.shape) + 25,
    }
}

fn shape_doubt(shape: Shape) -> u32 {
    match shape {
        Shape::Date => 30,
        Shape::Token | Shape::Code => 35,
        Shape::Whole | Shape::Moment => 45,
        Shape::Phrase | Shape::Other => 55,
    }
}
