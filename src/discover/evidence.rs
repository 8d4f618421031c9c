//! Why one column might reference another, over and above having no values that the other lacks.

use super::profile::{Column, Profile, Purpose};
use super::sample::Shape;
use super::words::{Likeness, Marker, has};
use crate::schema::same_name;

const PEOPLE: &str = "employee emp staff user person member worker agent";
const PERSON_ROLES: &str = "by rep representative owner assignee assigned author creator editor \
    approver reviewer reporter requester salesperson clerk agent buyer seller sender recipient \
    follower followee head lead manager mgr supervisor";
const SUPERIORS: &str = "manager mgr supervisor boss mentor referrer referred";
const RELATIVES: &str = "parent previous prev next predecessor successor reply root original";
const DIRECTIONS: &str = "from to via by src dst origin destination";
const CALENDARS: &str = "date calendar day time";
/// How many of a child's sampled values are looked for in a parent's sample.
const PROBES: usize = 2048;

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Coverage,
    Mention,
    PersonRole,
    Hierarchy,
    RareValues,
    /// The parent's column is named alike, but is itself a reference.
    SharedName,
    Name(Likeness),
}

impl Evidence {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Coverage => "the values span the parent's keys",
            Self::Mention => "the name hints at the parent",
            Self::PersonRole => "the name is a person's role",
            Self::Hierarchy => "the name suggests a hierarchy",
            Self::RareValues => "the values would not match by chance",
            Self::SharedName => "the columns are named alike",
            Self::Name(_) => "named after the parent or its key",
        }
    }
}

/// A column, with its table.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub table: &'a Profile,
    pub column: &'a Column,
}

pub struct Pair<'a> {
    pub child: Side<'a>,
    pub parent: Side<'a>,
    pub parent_rows: u64,
}

impl Pair<'_> {
    pub fn is_comparable(&self) -> bool {
        let (child, parent) = (&self.child.column.values, &self.parent.column.values);
        let is_text = |shape| matches!(shape, Shape::Token | Shape::Code | Shape::Phrase);
        let could_be_text = is_text(child.shape) || child.shape == Shape::Whole;
        self.child.column.purpose != Purpose::Content
            && (child.shape == parent.shape
                || could_be_text && is_text(parent.shape)
                || child.distinct.is_empty())
    }

    /// What the two names say.
    pub fn by_name(&self) -> Option<Evidence> {
        let (child, key) = (&self.child.column.label, &self.parent.column.label);
        let entity = &self.parent.table.entity;
        let is_marked = child.marker.is_some() || self.child.column.values.shape != Shape::Whole;
        if self.child.column.purpose == Purpose::Counter && child.marker.is_none() {
            return None;
        }
        let of_table = Likeness::of(&child.stem, entity).map(|likeness| {
            let in_context = [self.child.table.entity.as_slice(), &child.stem].concat();
            if in_context == *entity { Likeness::Same } else { likeness }
        });
        let [own_name, key_name] = [self.child, self.parent].map(|side| &side.column.name);
        let of_key = Likeness::of(&child.stem, &key.stem)
            .filter(|likeness| match (child.marker, key.marker) {
                (None, None) => same_name(own_name, key_name),
                (Some(_), Some(_)) => *likeness >= Likeness::Role,
                _ => false,
            })
            .map(|likeness| match self.parent.column.purpose {
                Purpose::Own | Purpose::Identifier => {
                    Evidence::Name(likeness.min(Likeness::Abbreviation))
                }
                _ => Evidence::SharedName,
            });
        let of_table = of_table.and_then(|likeness| match likeness {
            // `ship_via` is a shipper, but `shipper_type_id` is not.
            Likeness::Mention => child.ends_in(DIRECTIONS).then_some(Evidence::Mention),
            Likeness::Ending | Likeness::Abbreviation if !is_marked => None,
            _ => Some(Evidence::Name(likeness)),
        });
        // Every table has an `id` of its own, but a `sku` or a `code` in two tables is one thing.
        let is_shared_code = child.stem.is_empty()
            && child.marker == Some(Marker::Natural)
            && same_name(own_name, key_name)
            && (self.child.column.values.shape != Shape::Whole || same_name(own_name, "sku"));
        let of_code = is_shared_code.then_some(Evidence::Name(Likeness::Abbreviation));
        of_table.max(of_key).max(of_code).max(self.by_role())
    }

    fn by_role(&self) -> Option<Evidence> {
        let label = &self.child.column.label;
        let is_people = self.parent.table.entity.last().is_some_and(|word| has(PEOPLE, word));
        let is_self = self.child.table.name == self.parent.table.name;
        let says = |roles| {
            let is_directed = label.ends_in(DIRECTIONS) && label.mentions(roles);
            is_directed || label.ends_in(roles) && label.marker != Some(Marker::Natural)
        };
        let is_superior = says(SUPERIORS) || label.stem == ["report", "to"];
        let has_roots = self.child.column.values.has_nulls;
        if is_self && (says(RELATIVES) || is_superior && is_people) {
            Some(Evidence::Hierarchy)
        } else if is_people && says(PERSON_ROLES) {
            Some(Evidence::PersonRole)
        } else {
            (is_self && is_superior && has_roots).then_some(Evidence::Mention)
        }
    }

    /// What the values say, supposing that the parent has them all.
    pub fn by_values(&self) -> Option<Evidence> {
        let Column { values, purpose, label, .. } = self.child.column;
        let distinct = values.distinct.len();
        let is_rare = match values.shape {
            Shape::Token => true,
            Shape::Code | Shape::Phrase => distinct >= 3,
            Shape::Whole if *purpose == Purpose::Counter => false,
            Shape::Whole if *purpose == Purpose::Plain && self.coverage() < 0.05 => false,
            Shape::Whole => self.chance_of_inclusion() < 1e-4,
            _ => false,
        };
        let is_spanning = || {
            let is_id = label.marker == Some(Marker::Surrogate) && values.shape == Shape::Whole;
            let repeats = distinct < self.child.table.sampled;
            is_id && repeats && distinct >= 20 && self.coverage() >= 0.5 && self.span() >= 0.98
        };
        let evidence = if is_rare { Evidence::RareValues } else { Evidence::Coverage };
        ((is_rare || is_spanning()) && self.found_share() > 0.0).then_some(evidence)
    }

    /// Any column of dates is within any other that has every day.
    pub fn is_mere_coincidence_of_dates(&self) -> bool {
        matches!(self.parent.column.values.shape, Shape::Date | Shape::Moment)
            && !self.parent.table.entity.last().is_some_and(|word| has(CALENDARS, word))
    }

    /// What the names say, where the parent's column is one part of a composite key.
    pub fn as_part(&self) -> Option<Evidence> {
        let (child, part) = (&self.child.column.label, self.parent.column);
        if !self.is_comparable() {
            return None;
        }
        let alike = Likeness::of(&child.stem, &part.label.stem).filter(|it| *it >= Likeness::Role);
        let is_reference = part.purpose == Purpose::Reference;
        let of_table = if is_reference { None } else { self.by_name() };
        let of_table =
            of_table.filter(|_| part.purpose == Purpose::Own || child.marker == part.label.marker);
        alike.map(Evidence::Name).max(of_table)
    }

    /// Whether a column that names the parent's table could mean a key other than its primary one.
    pub fn could_mean_second_key(&self) -> bool {
        let (child, key) = (self.child.column, self.parent.column);
        let is_identifier = key.label.marker.is_some() && key.purpose == Purpose::Own;
        is_identifier || child.values.shape != Shape::Whole && child.label.marker.is_some()
    }

    /// Whether the samples allow that the parent has this share of the child's values.
    pub fn could_find(&self, share: f64) -> bool {
        let is_unseen = self.child.column.values.distinct.is_empty() && !self.child.table.is_whole;
        is_unseen || !self.parent.table.is_whole || self.found_share() >= share
    }

    /// The share of the child's sampled values that the parent's sample has.
    fn found_share(&self) -> f64 {
        let (child, parent) = (&self.child.column.values, &self.parent.column.values);
        let most = if self.parent.table.is_whole { PROBES / 16 } else { PROBES };
        let probes = child.distinct.iter().step_by(child.distinct.len().div_ceil(most).max(1));
        let tried = probes.len().max(1);
        probes.filter(|value| parent.distinct.binary_search(value).is_ok()).count() as f64
            / tried as f64
    }

    /// The share of the parent's keys that the child uses, as far as the sample can show.
    fn coverage(&self) -> f64 {
        let possible = match self.child.table.is_whole {
            true => self.parent_rows,
            false => self.parent_rows.min(self.child.table.sampled as u64),
        };
        self.child.column.values.distinct.len() as f64 / possible.max(1) as f64
    }

    /// The narrower of the two ranges as a share of the wider.
    fn span(&self) -> f64 {
        let [child, parent] = [self.child, self.parent].map(|side| {
            let (least, most) = side.range();
            most - least + 1.0
        });
        child.min(parent) / child.max(parent)
    }

    /// The chance that as many unrelated numbers of this size would all be keys of the parent.
    fn chance_of_inclusion(&self) -> f64 {
        let (child, parent) = (&self.child.column.values, &self.parent.column.values);
        let (least, most) = self.child.range();
        let within_reach = match self.parent.table.is_whole {
            true => parent.distinct.partition_point(|key| *key as f64 <= most) as f64,
            false => (most - self.parent.range().0 + 1.0).min(self.parent_rows as f64),
        };
        let density = (within_reach / (most - least.min(1.0) + 1.0)).clamp(0.0, 1.0);
        // Neighbouring numbers are not independent, so more of them soon prove no more.
        density.powi(child.distinct.len().min(10) as i32)
    }
}

impl Side<'_> {
    fn range(&self) -> (f64, f64) {
        let distinct = &self.column.values.distinct;
        let edge = |value: Option<&i64>| value.map_or(0.0, |value| *value as f64);
        (edge(distinct.first()), edge(distinct.last()))
    }
}
