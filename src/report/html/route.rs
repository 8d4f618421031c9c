//! The line of a foreign key, from its row in the child's card to the parent's key.

use super::layout::Point;
use serde::Serialize;

/// The straight piece at each end, which carries the crow's foot or the bar.
const STUB: f64 = 13.0;
const LOOP_REACH: f64 = 34.0;
/// How far along its first curve a line has its mark: away from the middle, where lines cross.
const MARK_AT: f64 = 0.36;

#[derive(Serialize)]
pub struct Route {
    /// SVG paths.
    line: String,
    ends: String,
    mark: [f64; 2],
}

impl Route {
    /// `child` and `parent` are on the left edges of cards that are `width` wide.
    pub fn new(child: Point, parent: Point, lanes: &[Point], width: f64) -> Self {
        let (leaves, arrives) = (side(parent.x >= child.x), side(child.x >= parent.x));
        let edge = |port: Point, side: f64| shifted(port, width * side.max(0.0));
        let (from, to) = (edge(child, leaves), edge(parent, arrives));
        let (start, end) = (shifted(from, leaves * STUB), shifted(to, arrives * STUB));
        let passes =
            lanes.iter().map(|lane| [-0.5, 0.5].map(|half| shifted(*lane, leaves * half * width)));

        let mut line = format!("M{} {}H{}", from.x, from.y, start.x);
        let (mut at, mut mark) = (start, None);
        for [entry, exit] in passes.chain([[end, to]]) {
            let is_loop = leaves == arrives;
            let bend = if is_loop { at.x + LOOP_REACH } else { f64::midpoint(at.x, entry.x) };
            let y = entry.y.round();
            line += &format!("C{bend} {} {bend} {y} {} {y}H{}", at.y, entry.x, exit.x);
            let along = if is_loop { 0.5 } else { MARK_AT };
            mark.get_or_insert(
                [[at.x, bend, bend, entry.x], [at.y, at.y, y, y]].map(|axis| cubic(axis, along)),
            );
            at = Point { x: exit.x, y };
        }
        let foot = format!(
            "M{0} {1}L{2} {3}L{0} {4}",
            from.x,
            from.y - 5.0,
            start.x - leaves * 3.0,
            from.y,
            from.y + 5.0
        );
        let bar = format!("M{} {}v10", to.x + arrives * 7.0, to.y - 5.0);
        Self { line, ends: foot + &bar, mark: mark.unwrap_or_default() }
    }
}

fn side(is_right: bool) -> f64 {
    if is_right { 1.0 } else { -1.0 }
}

fn shifted(point: Point, by: f64) -> Point {
    Point { x: point.x + by, ..point }
}

fn cubic([a, b, c, d]: [f64; 4], t: f64) -> f64 {
    let u = 1.0 - t;
    (u * u * u * a + 3.0 * u * t * (u * b + t * c) + t * t * t * d).round()
}
