//! Names as lists of words, and how far one name speaks of another.

use itertools::Itertools;

/// Words that say what layer or kind a table is, and not what its rows are.
const TABLE_NOISE: &str = "dim dimension fact fct tbl tb table stg staging raw src ref lkp lookup \
    d f t master mst data dataset export bronze silver gold";
const SURROGATE_MARKERS: &str = "id key sk pk fk uuid guid uid hk";
const NATURAL_MARKERS: &str = "code cd cod no nr num nbr number ref sku";
const LEADING_MARKERS: &str = "id fk pk sk cd cod";
/// Markers that are also written without a break, as in `custkey`.
const GLUED_MARKERS: &str = "uuid guid id key code number num no";
const LOOK_GLUED: &str = "paid unpaid prepaid valid invalid fluid liquid solid rapid hybrid acid \
    humid android turkey hockey monkey casino maximum platinum";

/// Whether a vocabulary, written with spaces between its words, has `word`.
pub fn has(vocabulary: &str, word: &str) -> bool {
    vocabulary.split(' ').any(|each| each == word)
}

/// Lower-case words, from `snake_case`, `CamelCase` or anything with spaces. Digits are dropped.
pub fn split(name: &str) -> Vec<String> {
    let letters = name.chars().collect_vec();
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let is_lower = |at: usize| letters.get(at).is_some_and(|c| c.is_lowercase());
        if letter.is_uppercase() && at > 0 && (is_lower(at - 1) || is_lower(at + 1)) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { *letter } else { ' ' });
    }
    spaced.to_lowercase().split_whitespace().map(str::to_owned).collect()
}

fn singular(word: &str) -> String {
    const ENDINGS: [(&str, &str); 11] = [
        ("people", "person"),
        ("children", "child"),
        ("movies", "movie"),
        ("ies", "y"),
        ("sses", "ss"),
        ("tuses", "tus"),
        ("xes", "x"),
        ("ches", "ch"),
        ("ss", "ss"),
        ("us", "us"),
        ("s", ""),
    ];
    let changed =
        ENDINGS.iter().find_map(|(from, to)| Some(word.strip_suffix(from)?.to_owned() + to));
    changed.filter(|changed| changed.len() > 2).unwrap_or_else(|| word.to_owned())
}

/// What a row of each table is: `order line` for `shop_fact_order_lines` among other `shop_` tables.
pub fn entities<'a>(tables: impl Iterator<Item = &'a str>) -> Vec<Vec<String>> {
    let names = tables.map(split).collect_vec();
    let is_everywhere = |word: &String| {
        names.len() > 1 && names.iter().all(|name| name.len() > 1 && name.contains(word))
    };
    let entity = |name: &Vec<String>| {
        let telling = name.iter().filter(|word| !has(TABLE_NOISE, word) && !is_everywhere(word));
        let telling = telling.collect_vec();
        let words = if telling.is_empty() { name.iter().collect() } else { telling };
        words.into_iter().map(|word| singular(word)).collect()
    };
    names.iter().map(entity).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// Such as `id`, which is hardly ever anything but a key.
    Surrogate,
    /// Such as `code` or `number`, which often is.
    Natural,
}

/// A column's name, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub struct Label {
    /// The words other than the marker, in the singular.
    pub stem: Vec<String>,
    pub marker: Option<Marker>,
    pub is_plural: bool,
}

impl Label {
    /// Drops a prefix that all of a table's columns share, unless it names one of the `entities`.
    pub fn of_columns(names: &[&str], entities: &[Vec<String>]) -> Vec<Self> {
        let names = names.iter().map(|name| split(name)).collect_vec();
        let firsts = names.iter().map(|words| words.first().filter(|_| words.len() > 1));
        let shared = firsts.into_iter().all_equal_value().ok().flatten().filter(|prefix| {
            let is_entity = |entity: &Vec<String>| {
                Likeness::of(&[singular(prefix)], entity) >= Some(Likeness::Abbreviation)
            };
            names.len() > 1 && prefix.len() <= 4 && !entities.iter().any(is_entity)
        });
        let skipped = usize::from(shared.is_some_and(|word| marker(word).is_none()));
        names.iter().map(|words| Self::new(words[skipped..].to_vec())).collect()
    }

    fn new(mut words: Vec<String>) -> Self {
        if let Some(last) = words.pop() {
            let is_whole = marker(&last).is_some() || has(LOOK_GLUED, &last);
            let stems = GLUED_MARKERS.split(' ').filter_map(|ending| last.strip_suffix(ending));
            match stems.into_iter().find(|stem| stem.len() >= 3 && !is_whole) {
                Some(stem) => words.extend([stem.to_owned(), last[stem.len()..].to_owned()]),
                None => words.push(last),
            }
        }
        let mut found = None;
        while let Some(last) = words.last().and_then(|word| marker(word)) {
            found.get_or_insert(last);
            words.pop();
        }
        if words.first().is_some_and(|word| has(LEADING_MARKERS, word)) {
            found = marker(&words.remove(0));
        }
        Self {
            is_plural: words.last().is_some_and(|word| singular(word) != *word),
            stem: words.iter().map(|word| singular(word)).collect(),
            marker: found,
        }
    }

    pub fn mentions(&self, vocabulary: &str) -> bool {
        self.stem.iter().any(|word| has(vocabulary, word))
    }

    pub fn ends_in(&self, vocabulary: &str) -> bool {
        self.stem.last().is_some_and(|word| has(vocabulary, word))
    }
}

fn marker(word: &str) -> Option<Marker> {
    let natural = || has(NATURAL_MARKERS, word).then_some(Marker::Natural);
    has(SURROGATE_MARKERS, word).then_some(Marker::Surrogate).or_else(natural)
}

/// How a column's stem speaks of an entity, from the faintest to the plainest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// `ship via` for `shipper`.
    Mention,
    /// `status` for `order status`.
    Ending,
    /// `billing address` for `address`.
    Role,
    /// `dept` for `department`.
    Abbreviation,
    Same,
}

impl Likeness {
    pub fn of(stem: &[String], entity: &[String]) -> Option<Self> {
        fn letters(words: &[String]) -> impl DoubleEndedIterator<Item = u8> {
            words.iter().flat_map(|word| word.bytes())
        }
        let end_alike = stem.iter().rev().zip(entity.iter().rev()).all(|(a, b)| are_alike(a, b));
        let is_glued_role = || {
            let length = letters(entity).count();
            length >= 4 && letters(stem).rev().take(length).eq(letters(entity).rev())
        };
        let last = entity.last().filter(|_| !stem.is_empty())?;
        Some(match stem.len().cmp(&entity.len()) {
            _ if letters(stem).eq(letters(entity)) => Self::Same,
            std::cmp::Ordering::Equal if end_alike => Self::Abbreviation,
            std::cmp::Ordering::Greater if end_alike => Self::Role,
            std::cmp::Ordering::Less if end_alike => Self::Ending,
            _ if is_glued_role() => Self::Role,
            _ if stem.iter().any(|word| are_alike(word, last)) => Self::Mention,
            _ => return None,
        })
    }
}

/// Whether two words are equal, or one is the other's start and then some of its consonants.
fn are_alike(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let shared = short.bytes().zip(long.bytes()).take_while(|(a, b)| a == b).count();
    let mut rest = long.bytes().skip(shared);
    let mut is_kept = |letter: u8| !b"aeiou".contains(&letter) && rest.contains(&letter);
    a == b || shared > 0 && short.len() >= 3 && short.bytes().skip(shared).all(&mut is_kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(names: &[&str]) -> Vec<String> {
        let show = |label: Label| label.stem.join(" ") + label.marker.map_or("", |_| "#");
        Label::of_columns(names, &[split("user")]).into_iter().map(show).collect()
    }

    #[test]
    fn every_style_gives_the_same_stem() {
        let names = ["ShelfID", "shelf_id", "SHELFKEY", "Shelf No.", "id_shelf", "shelf_sk2"];
        assert_eq!(labels(&names), ["shelf#"; 6]);
        assert_eq!(labels(&["id", "paid", "HTTPStatuses"]), ["#", "paid", "http status"]);
    }

    #[test]
    fn a_shared_prefix_is_dropped_unless_it_names_a_table() {
        assert_eq!(labels(&["lo_bookkey", "lo_due"]), ["book#", "due"]);
        assert_eq!(labels(&["user_id", "user_role"]), ["user#", "user role"]);
    }

    #[test]
    fn tables_are_reduced_to_what_a_row_is() {
        let found = entities(["zoo_dim_people", "zoo_FactFeedingBatches", "zoo_data"].into_iter());
        assert_eq!(found, [vec!["person"], vec!["feeding", "batch"], vec!["zoo", "data"]]);
    }

    #[test]
    fn likeness_is_graded() {
        for (stem, entity, likeness) in [
            ("mediatype", "media type", Some(Likeness::Same)),
            ("acct", "account", Some(Likeness::Abbreviation)),
            ("home team", "team", Some(Likeness::Role)),
            ("state", "loan state", Some(Likeness::Ending)),
            ("carry by", "carryall", Some(Likeness::Mention)),
            ("store", "story", None),
            ("", "story", None),
        ] {
            assert_eq!(Likeness::of(&split(stem), &split(entity)), likeness, "{stem}");
        }
    }
}
