//! Shortlists foreign keys: for each column its likeliest parents, and for each composite key the
//! columns elsewhere that are named like its parts.

use super::evidence::{Evidence, Pair, Side};
use super::facts::{Claim, Columns, Facts};
use super::primary::Keys;
use super::profile::{Profile, Purpose};
use super::sample::Shape;
use super::words::Likeness;
use crate::schema::same_name;
use itertools::Itertools;
use rayon::prelude::*;
use std::cmp::Reverse;

/// How many parents are tried for the same columns, and columns for one part of a composite key.
const SHORTLIST: usize = 3;

pub struct Link {
    pub child: Columns,
    pub parent: Columns,
    pub evidence: Evidence,
}

impl Link {
    pub fn claim(&self) -> Claim {
        Claim::Reference { child: self.child.clone(), parent: self.parent.clone() }
    }
}

pub struct Search<'a> {
    pub profiles: &'a [Profile],
    pub keys: &'a [Keys],
    pub facts: &'a Facts,
}

impl Search<'_> {
    /// For each table. Links from the same columns are rivals, and the best of them comes first.
    pub fn links(&self) -> Vec<Vec<Link>> {
        let main = self.keys.iter().flat_map(|keys| keys.primary.iter().chain(&keys.flawed));
        let others = self.keys.iter().flat_map(|keys| &keys.others).filter(|key| key.at.len() == 1);
        let (simple, composite): (Vec<_>, Vec<_>) = main
            .chain(others)
            .filter(|key| key.at.len() == 1 || !self.is_grid(key))
            .partition(|key| key.at.len() == 1);
        let of_table = |table: usize| {
            let columns = 0..self.profiles[table].columns.len();
            let simple = columns.flat_map(|column| self.simple(table, column, &simple));
            simple.chain(self.composites(table, &composite)).collect()
        };
        let has_rows = |table: usize| self.facts.is_readable(table) && self.facts.rows[table] > 0;
        let tables = (0..self.profiles.len()).into_par_iter();
        tables.map(|table| if has_rows(table) { of_table(table) } else { Vec::new() }).collect()
    }

    fn side(&self, table: usize, column: usize) -> Side<'_> {
        let profile = &self.profiles[table];
        Side { table: profile, column: &profile.columns[column] }
    }

    fn pair(&self, child: (usize, usize), parent: (usize, usize)) -> Pair<'_> {
        Pair {
            child: self.side(child.0, child.1),
            parent: self.side(parent.0, parent.1),
            parent_rows: self.facts.rows[parent.0],
        }
    }

    fn is_main_key(&self, columns: &Columns) -> bool {
        let keys = &self.keys[columns.table];
        let mut main = keys.primary.iter().chain(&keys.flawed);
        main.any(|key| key.at.iter().eq(columns.at.iter().sorted()))
    }

    fn simple(&self, table: usize, column: usize, parents: &[&Columns]) -> Vec<Link> {
        let child = Columns { table, at: vec![column] };
        let mut links = Vec::new();
        let mut is_spoken_for = false;
        for parent in parents.iter().filter(|parent| ***parent != child) {
            let pair = self.pair((table, column), (parent.table, parent.at[0]));
            if !pair.is_comparable() || pair.is_mere_coincidence_of_dates() {
                continue;
            }
            let named = pair.by_name();
            let is_named = matches!(named, Some(Evidence::Name(_)));
            is_spoken_for |= named >= Some(Evidence::Name(Likeness::Abbreviation));
            let evidence = match self.is_main_key(parent) {
                true if is_named => named,
                true => named.max(pair.by_values()),
                false => named.filter(|_| is_named && pair.could_mean_second_key()),
            };
            let link = evidence.map(|evidence| Link {
                child: child.clone(),
                parent: (*parent).clone(),
                evidence,
            });
            // A named parent is tried despite some orphans, so that they can be reported.
            let least_found = if is_named { 0.5 } else { 1.0 };
            links.extend(link.filter(|link| {
                self.points_the_right_way(link, &pair) && pair.could_find(least_found)
            }));
        }
        // A column that names a table does not reference another merely because it could.
        let best = links.iter().map(|link| link.evidence).max();
        let is_weak = |evidence| evidence < Evidence::RareValues;
        links.retain(|link| match is_spoken_for {
            true => !is_weak(link.evidence) && Some(link.evidence) == best,
            false => is_weak(link.evidence) == best.is_some_and(is_weak),
        });
        self.rank(links).take(SHORTLIST).collect()
    }

    fn points_the_right_way(&self, link: &Link, pair: &Pair) -> bool {
        let column = pair.child.column;
        let is_own = column.purpose == Purpose::Own;
        let repeats = column.values.distinct.len() < pair.child.table.sampled;
        if link.child.table == link.parent.table {
            // Where no row is a root and none shares a parent, this is a second identifier.
            return !is_own && repeats;
        }
        let is_named = matches!(link.evidence, Evidence::Name(_));
        match column.values.shape {
            _ if !self.is_main_key(&link.child) => {
                let is_other_key = self.keys[link.child.table].others.contains(&link.child);
                let is_as_large = self.facts.rows[link.child.table] >= pair.parent_rows;
                if is_own {
                    is_named && repeats
                } else {
                    is_named || !(is_other_key && is_as_large)
                }
            }
            _ if is_named && column.purpose == Purpose::Reference => true,
            Shape::Token => self.is_larger(link),
            _ => !is_own && link.evidence >= Evidence::RareValues && self.is_larger(link),
        }
    }

    /// Of two tables with the same key, the larger is the parent, or else the more simply named.
    fn is_larger(&self, link: &Link) -> bool {
        let size = |table: usize| {
            (self.facts.rows[table], Reverse((self.profiles[table].entity.concat().len(), table)))
        };
        size(link.parent.table) > size(link.child.table)
    }

    fn composite(&self, table: usize, parent: &Columns) -> Vec<Link> {
        let matches_of = |part: &usize| {
            let columns = 0..self.profiles[table].columns.len();
            let matches = columns.filter_map(|column| {
                Some((self.pair((table, column), (parent.table, *part)).as_part()?, column))
            });
            matches.sorted_by_key(|(evidence, _)| Reverse(*evidence)).take(SHORTLIST).collect_vec()
        };
        let links =
            parent.at.iter().map(matches_of).multi_cartesian_product().filter_map(|parts| {
                let (evidence, at): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
                let (child, evidence) = (Columns { table, at }, evidence.into_iter().min()?);
                Some(Link { child, parent: parent.clone(), evidence })
            });
        let points_the_right_way = |link: &Link| {
            // Two tables of measures by the same dimensions are siblings.
            !self.is_main_key(&link.child) || self.is_larger(link) && !self.is_by_dimensions(parent)
        };
        links
            .filter(|link| link.child.at.iter().all_unique() && points_the_right_way(link))
            .collect()
    }

    fn is_by_dimensions(&self, key: &Columns) -> bool {
        let mut parts = key.at.iter().map(|at| self.side(key.table, *at).column);
        parts.all(|part| part.purpose == Purpose::Reference || part.values.shape == Shape::Date)
    }

    /// A key with nearly every combination of its dimensions includes any other table's.
    fn is_grid(&self, key: &Columns) -> bool {
        let profile = &self.profiles[key.table];
        let sizes = key.at.iter().map(|at| profile.columns[*at].values.distinct.len() as f64);
        let is_full = profile.is_whole && profile.sampled as f64 >= 0.9 * sizes.product::<f64>();
        is_full && self.is_by_dimensions(key)
    }

    /// The best few parents of each set of columns.
    fn composites(&self, table: usize, parents: &[&Columns]) -> Vec<Link> {
        let links = parents.iter().flat_map(|parent| self.composite(table, parent)).collect();
        let by_child = self.rank(links).chunk_by(|link| link.child.clone());
        let best = by_child.into_iter().flat_map(|(_, rivals)| rivals.take(SHORTLIST));
        best.filter(|link| self.could_include(link)).collect()
    }

    fn could_include(&self, Link { child, parent, .. }: &Link) -> bool {
        let parents = &self.profiles[parent.table];
        if !parents.is_whole {
            return true;
        }
        let keys: foldhash::HashSet<i64> = parents.tuples(&parent.at).collect();
        let tuples = self.profiles[child.table].tuples(&child.at);
        let (found, missing): (Vec<_>, Vec<_>) = tuples.partition(|tuple| keys.contains(tuple));
        missing.len() <= found.len() / 4
    }

    /// Of equally good parents, one in the same schema wins, then a column of the very same name,
    /// and then the smaller table, which is covered better.
    fn rank(&self, links: Vec<Link>) -> impl Iterator<Item = Link> {
        links.into_iter().sorted_by_key(|Link { child, parent, evidence }| {
            let schema = |of: &Columns| self.profiles[of.table].name.qualifiers();
            let is_elsewhere = schema(child) != schema(parent);
            let size = self.facts.rows[parent.table];
            let name = |of: &Columns| &self.side(of.table, of.at[0]).column.name;
            let is_renamed = !same_name(name(child), name(parent));
            let is_second = !self.is_main_key(parent);
            (child.at.clone(), Reverse(*evidence), is_elsewhere, is_renamed, is_second, size)
        })
    }
}
