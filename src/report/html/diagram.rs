//! The entity-relationship diagram: a card for each table, and a line for each foreign key.

use super::layout::{Layout, Point};
use super::route::Route;
use super::{Group, Numbered};
use crate::report::{Finding, sentences};
use crate::schema::{Kind, Rule, same_name};
use crate::verdict::{Status, Verdict};
use crate::wording::{counted, grouped, printable};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

/// With more tables than this, a card lists only what needs attention.
const MOST_DETAILED: usize = 14;
const MOST_TABLES: usize = 150;
const MOST_ROWS: usize = 16;

const HEADER: f64 = 34.0;
const ROW: f64 = 24.0;
/// The advance of a character in the cards' monospaced font, and the room that icons take.
const CHARACTER: f64 = 7.6;
const ICONS: f64 = 68.0;
const MOST_CHARACTERS: usize = 30;

#[derive(Serialize)]
pub struct Diagram {
    size: [f64; 2],
    card_width: f64,
    is_detailed: bool,
    /// How many tables there was no room for.
    omitted: usize,
    cards: Vec<Card>,
    links: Vec<Link>,
}

#[derive(Serialize)]
struct Card {
    table: usize,
    name: String,
    tooltip: String,
    status: Status,
    corner: [f64; 2],
    height: f64,
    rows: Vec<Row>,
    footer: Option<String>,
}

#[derive(Serialize)]
struct Row {
    constraint: usize,
    kind: Kind,
    text: String,
    tooltip: String,
    /// A key's verdict, or any other constraint's status.
    mark: &'static str,
    is_alarm: bool,
    y: f64,
}

#[derive(Serialize)]
struct Link {
    constraint: usize,
    child: usize,
    parent: usize,
    verdict: Verdict,
    is_alarm: bool,
    tooltip: String,
    route: Route,
}

/// A foreign key, with the positions of its two tables among those drawn.
struct Reference<'a> {
    key: Numbered<'a>,
    child: usize,
    parent: usize,
}

impl Diagram {
    /// `groups` are worst first.
    pub fn new(groups: &[Group]) -> Self {
        let drawn = drawable(groups);
        let is_detailed = drawn.len() <= MOST_DETAILED;
        let short_names = drawn.iter().counts_by(|group| group.table.declared_name.table());
        let card = |group: &&Group| {
            let short = group.table.declared_name.table();
            Card::new(
                group,
                if short_names[short] == 1 { short } else { &group.table.name },
                is_detailed,
            )
        };
        let mut cards = drawn.iter().map(card).collect_vec();
        let texts =
            cards.iter().flat_map(|card| card.rows.iter().map(|row| &row.text).chain([&card.name]));
        let characters =
            texts.map(|text| cells(text)).fold(if is_detailed { 20 } else { 8 }, usize::max);
        let card_width = ((characters as f64 * CHARACTER + ICONS) / 2.0).ceil() * 2.0;

        let references = references(&drawn);
        let pairs = pairs(&references);
        let layout =
            Layout::new(card_width, &cards.iter().map(|card| card.height).collect_vec(), &pairs);
        let heading = |&Reference { key: (number, _), child, parent }: &Reference| {
            (number, layout.lanes(child, parent).first().unwrap_or(&layout.corners[parent]).y)
        };
        let headings = references.iter().map(heading).collect();
        for (card, corner) in cards.iter_mut().zip(&layout.corners) {
            card.place(*corner, &headings);
        }
        let link = |&Reference { key: (number, key), child, parent }: &Reference| {
            let from = cards[child].port(Some(number));
            let mut to = cards[parent].port(target(key, drawn[parent]));
            if to == from {
                to.y -= ROW / 2.0;
            }
            Some(Link {
                constraint: number,
                child: cards[child].table,
                parent: cards[parent].table,
                verdict: key.rely.as_ref()?.verdict,
                is_alarm: key.is_trusted_but_unsafe(),
                tooltip: tooltip(key),
                route: Route::new(from, to, &layout.lanes(child, parent), card_width),
            })
        };
        // What needs attention is drawn last, on top.
        let links =
            references.iter().filter_map(link).sorted_by_key(|link| link.verdict).rev().collect();
        let size = [layout.size.x, layout.size.y];
        Self { size, card_width, is_detailed, omitted: groups.len() - drawn.len(), cards, links }
    }
}

/// As many tables as fit, the worst first and each with its parents, in the order declared.
fn drawable<'a>(groups: &'a [Group<'a>]) -> Vec<&'a Group<'a>> {
    let all = groups.iter().collect_vec();
    let parents =
        references(&all).into_iter().map(|each| (each.child, each.parent)).into_group_map();
    let parents_of = |at: usize| parents.get(&at).into_iter().flatten().copied();
    let wanted = (0..all.len()).flat_map(|at| std::iter::once(at).chain(parents_of(at))).unique();
    let mut wanted = wanted.take(MOST_TABLES).collect_vec();
    loop {
        let drawn =
            wanted.iter().map(|at| all[*at]).sorted_by_key(|group| group.index).collect_vec();
        if Layout::is_tractable(drawn.len(), &pairs(&references(&drawn))) {
            return drawn;
        }
        wanted.truncate(wanted.len() * 7 / 8);
    }
}

fn pairs(references: &[Reference]) -> Vec<(usize, usize)> {
    references.iter().map(|each| (each.parent, each.child)).collect()
}

fn references<'a>(groups: &[&Group<'a>]) -> Vec<Reference<'a>> {
    let positions: HashMap<_, _> =
        groups.iter().enumerate().map(|(at, group)| (&group.table.declared_name, at)).collect();
    let keys = groups
        .iter()
        .enumerate()
        .flat_map(|(at, group)| group.findings.iter().map(move |key| (at, *key)));
    let reference = |(child, key): (usize, Numbered<'a>)| match &key.1.constraint.rule {
        Rule::ForeignKey(rule) => {
            Some(Reference { key, child, parent: *positions.get(&rule.parent)? })
        }
        _ => None,
    };
    keys.filter_map(reference).collect()
}

/// The parent's key that a foreign key refers to.
fn target(key: &Finding, parent: &Group) -> Option<usize> {
    let wanted = &key.references.as_ref()?.columns;
    let is_target = |each: &Finding| {
        matches!(each.kind, Kind::PrimaryKey | Kind::Unique)
            && each.columns.len() == wanted.len()
            && each.columns.iter().all(|own| wanted.iter().any(|column| same_name(own, column)))
    };
    parent.findings.iter().find(|(_, each)| is_target(each)).map(|(number, _)| *number)
}

impl Card {
    fn new(group: &Group, name: &str, is_detailed: bool) -> Self {
        let is_readable = group.table.error.is_none();
        let is_listed = |finding: &Finding| {
            is_detailed && finding.rely.is_some() || is_readable && super::needs_attention(finding)
        };
        let listed =
            group.findings.iter().filter(|(_, finding)| is_listed(finding)).take(MOST_ROWS);
        let rows = listed.map(|finding| Row::new(*finding)).collect_vec();
        let size = group.table.rows.map_or("not read".into(), |rows| counted(rows, "row"));
        let footer = is_detailed.then(|| match group.findings.len() - rows.len() {
            0 => size.clone(),
            more => format!(
                "{size} · {} more {}",
                grouped(more as u64),
                if more == 1 { "rule" } else { "rules" }
            ),
        });
        let lines = rows.len() + usize::from(is_detailed);
        Self {
            table: group.index,
            name: fitted(name),
            tooltip: format!("{}: {size}", group.table.name),
            status: group.status,
            corner: [0.0; 2],
            height: HEADER + lines as f64 * ROW + if lines > 0 { 8.0 } else { 0.0 },
            rows,
            footer,
        }
    }

    /// Foreign keys are listed in the order of the heights that their lines head for, so as not to cross.
    fn place(&mut self, corner: Point, headings: &HashMap<usize, f64>) {
        self.corner = [corner.x, corner.y];
        self.rows.sort_by_key(|row| {
            (row.kind, headings.get(&row.constraint).map(|y| *y as i64), row.constraint)
        });
        for (position, row) in self.rows.iter_mut().enumerate() {
            row.y = HEADER + 4.0 + (position as f64 + 0.5) * ROW;
        }
    }

    /// On the left edge, level with the constraint's row or else with the table's name.
    fn port(&self, constraint: Option<usize>) -> Point {
        let row = self.rows.iter().find(|row| Some(row.constraint) == constraint);
        Point { x: self.corner[0], y: self.corner[1] + row.map_or(HEADER / 2.0, |row| row.y) }
    }
}

impl Row {
    fn new((number, finding): Numbered) -> Self {
        let is_named_better = matches!(finding.kind, Kind::Check | Kind::MinRows);
        Self {
            constraint: number,
            kind: finding.kind,
            text: fitted(&if is_named_better {
                finding.name.clone()
            } else {
                finding.columns.join(", ")
            }),
            tooltip: tooltip(finding),
            mark: finding.rely.as_ref().map_or(finding.status.name(), |rely| rely.verdict.name()),
            is_alarm: finding.is_trusted_but_unsafe(),
            y: 0.0,
        }
    }
}

fn tooltip(finding: &Finding) -> String {
    let title = format!("{}: {}", finding.name, sentences::rule(&finding.constraint));
    [Some(title), finding.message.clone(), sentences::rely(finding)]
        .into_iter()
        .flatten()
        .join("\n")
}

/// East Asian characters and emoji take two places.
fn cells(text: &str) -> usize {
    text.chars().map(|c| if c >= '\u{2e80}' { 2 } else { 1 }).sum()
}

fn fitted(text: &str) -> String {
    let text = printable(text);
    let ends = text.char_indices().map(|(end, _)| end).chain([text.len()]);
    let end = ends.take_while(|end| cells(&text[..*end]) < MOST_CHARACTERS).last().unwrap_or(0);
    if end == text.len() { text.into_owned() } else { format!("{}…", &text[..end]) }
}
