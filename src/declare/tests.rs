//! Sources together: each is read, merged, and written as a rules file to compare.

use super::*;
use crate::schema::{Location, Table, TableName};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

pub fn load(files: &[(&str, &str)], dialect: Option<Dialect>) -> Schema {
    let documents = files.iter().map(|(name, text)| {
        Ok((Document::new(name, text), Language::of(Path::new(name)).unwrap()))
    });
    settle(read_documents(documents, dialect))
}

fn settle(schemas: Vec<Schema>) -> Schema {
    let mut schema = merge(schemas);
    schema.tables.iter_mut().for_each(|table| deduplicate(table, &[]));
    schema
}

/// The schema as a rules file on one line.
pub fn summary(schema: &Schema) -> String {
    assert_eq!(schema.problems, [""; 0]);
    rules::write(&schema.tables).split_whitespace().skip(3).collect::<Vec<_>>().join(" ")
}

fn folder_table(path: &str) -> Schema {
    let name = TableName::bare(path.rsplit('/').next().unwrap());
    let location = Location { path: Some(path.to_owned()), ..Location::default() };
    Schema { tables: vec![Table::new(name, location, Dialect::Databricks)], ..Schema::default() }
}

#[test]
fn one_constraint_in_two_sources_is_one_and_the_strictest() {
    let lax =
        "tables: {t: {unique: {columns: [a, b], severity: warn}, checks: {c: 'a>0 and `B`'}}}";
    let strict =
        "tables: {s.T: {unique: [[b, a]], checks: [(A > 0 AND b), {name: d, expr: a>0 and b}]}}";
    let schema = load(&[("lax.yaml", lax), ("strict.yaml", strict)], None);
    let expected = r#"s.T: unique: - [b, a] checks: - {name: d, expr: "(A > 0 AND b)"} - {name: c, expr: "a>0 and `B`"}"#;
    assert_eq!(summary(&schema), expected);
    assert_eq!(schema.tables[0].constraints[0].origins.len(), 2);
}

#[test]
fn a_parent_is_the_nearest_of_its_name_or_is_added() {
    let rules = "tables:
      a.p: {primary_key: x}
      b.p: {primary_key: y}
      b.c: {foreign_keys: [{columns: k, references: p}, {columns: k, references: q}]}";
    let keys = r#"- {columns: [k], references: "b.p(y)"} - {columns: [k], references: b.q} b.q:"#;
    assert!(summary(&load(&[("r.yaml", rules)], None)).ends_with(keys));
}

#[test]
fn ambiguities_and_conflicts_are_problems() {
    for (first, second, cause) in [
        ("{a.t: {}, b.t: {}}", "{t: {not_null: k}}", "table t could be a.t or b.t"),
        (
            "{a.t: {}, b.t: {}}",
            "{c: {foreign_keys: {columns: k, references: t}}}",
            "2.yaml:1: table t",
        ),
        ("{t: {path: x, not_null: k}}", "{t: {path: y}}", "table t is both"),
        ("{t: {version: 1}}", "{t: {version: 2}}", "two versions"),
        (
            "{t: {columns: {k: INT}}}",
            "{t: {columns: {K: DATE}}}",
            "INT at 1.yaml:1 and DATE at 2.yaml:1",
        ),
    ] {
        let [first, second] = [first, second].map(|tables| format!("tables: {tables}"));
        let problems = load(&[("1.yaml", &first), ("2.yaml", &second)], None).problems.join("\n");
        assert!(problems.contains(cause), "{cause}: {problems}");
    }
}

#[test]
fn a_folder_gives_its_place_to_a_declared_table() {
    let declared = load(&[("r.yaml", "tables: {s.t: {not_null: k}}")], None);
    let folders = ["lake/t", "bronze/u", "silver/u"].map(folder_table);
    let schema = settle([declared].into_iter().chain(folders).collect());
    let expected = "s.t: path: lake/t not_null: - k u: path: bronze/u silver.u: path: silver/u";
    assert_eq!(summary(&schema), expected);
}

#[test]
fn ddl_outranks_rules_on_names_and_rely() {
    let ddl =
        "CREATE TABLE s.t (a INT PRIMARY KEY, b INT CONSTRAINT held UNIQUE RELY) LOCATION 'x'";
    let rules = "tables: {T: {path: y, primary_key: {name: wished, columns: a}, unique: {name: u, columns: b, rely: no}}}";
    let found = summary(&load(&[("r.yaml", rules), ("s.sql", ddl)], None));
    let keys =
        "primary_key: {columns: [a], rely: false} unique: - {name: held, columns: [b], rely: true}";
    assert_eq!(found, format!("s.t: path: \"y\" columns: a: INT b: INT {keys}"));
}

const SAMPLES: [(&str, &str, Dialect); 7] = [
    ("rules.yaml", include_str!("../../fixtures/rules/every-key.yaml"), Dialect::Databricks),
    ("databricks.sql", include_str!("../../fixtures/ddl/databricks.sql"), Dialect::Databricks),
    ("snowflake.sql", include_str!("../../fixtures/ddl/snowflake.sql"), Dialect::Snowflake),
    ("oracle.sql", include_str!("../../fixtures/ddl/oracle.sql"), Dialect::Oracle),
    ("bigquery.sql", include_str!("../../fixtures/ddl/bigquery.sql"), Dialect::BigQuery),
    ("redshift.sql", include_str!("../../fixtures/ddl/redshift.sql"), Dialect::Redshift),
    ("postgres.sql", include_str!("../../fixtures/ddl/postgres.sql"), Dialect::Postgres),
];

#[test]
fn each_sample_is_understood_and_reads_back_from_a_rules_file() {
    for (name, text, dialect) in SAMPLES {
        let schema = load(&[(name, text)], Some(dialect));
        let written = rules::write(&schema.tables);
        insta::assert_snapshot!(name, written);
        assert_eq!(summary(&load(&[("again.yaml", &written)], None)), summary(&schema), "{name}");
    }
}

macro_rules! imports {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../fixtures/imports/", $name)))),*] };
}

const IMPORTS: [(&str, &str); 8] = imports![
    "library/manifest.json",
    "library/schema.yml",
    "library/library.odcs.yaml",
    "exports/table_constraints.csv",
    "exports/key_column_usage.csv",
    "exports/referential_constraints.csv",
    "exports/describe.csv",
    "exports/describe.json"
];

#[test]
fn imported_constraints_read_back_from_a_rules_file() {
    for files in [&IMPORTS[..1], &IMPORTS[1..2], &IMPORTS[2..3], &IMPORTS[3..7], &IMPORTS[7..]] {
        let schema = load(files, None);
        let again = load(&[("again.yaml", &rules::write(&schema.tables))], None);
        assert_eq!(summary(&again), summary(&schema));
    }
}

/// Cuts, repeats or replaces pieces of a text, which is split at its spaces and punctuation.
fn mutated(text: &str, edits: &[(Index, Index, u8)]) -> String {
    const ODD: &[&str] = &[
        "(",
        ")",
        "'",
        "\"",
        "`",
        ";",
        "\n",
        "é",
        "{",
        "[",
        "*a",
        "&a ",
        "$$",
        "/*",
        ".",
        "<",
        "- ",
        ": ",
        "99999999999999999999",
    ];
    let mut pieces: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    for (place, other, kind) in edits {
        let at = place.index(pieces.len());
        match kind {
            0 => pieces[at] = "",
            1 => pieces[at] = *other.get(&pieces),
            2 => pieces.insert(at, *other.get(&pieces)),
            3 => pieces.truncate(at + 1),
            _ => pieces.insert(at, *other.get(ODD)),
        }
    }
    pieces.concat()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_mutated_sample_never_panics_and_its_problems_have_a_place(
        edits in prop::collection::vec((any::<Index>(), any::<Index>(), 0..6_u8), 1..8),
    ) {
        for (name, text, dialect) in SAMPLES {
            let document = Document::new(name, &mutated(text, &edits));
            let language = Language::of(Path::new(name)).unwrap();
            let schemas = read_documents([Ok((document, language))].into_iter(), Some(dialect));
            for problem in schemas.iter().flat_map(|schema| &schema.problems) {
                prop_assert!(problem.starts_with(name) && problem.ends_with('^'), "{problem}");
            }
            settle(schemas);
        }
    }

    #[test]
    fn mutated_imports_never_panic_and_their_problems_have_a_place(
        edits in prop::collection::vec((any::<Index>(), any::<Index>(), 0..6_u8), 1..4),
    ) {
        let mutants = IMPORTS.map(|(name, text)| (name, mutated(text, &edits)));
        // The views make sense only together, so each also meets the others intact.
        let groups = (0..IMPORTS.len()).map(|at| {
            let others = (3..6).filter(|other| (3..6).contains(&at) && *other != at);
            others.map(|other| IMPORTS[other]).chain([(mutants[at].0, mutants[at].1.as_str())]).collect_vec()
        });
        for files in groups {
            let documents = files.iter().map(|(name, text)| {
                Ok((Document::new(name, text), Language::of(Path::new(name)).unwrap()))
            });
            let schemas = read_documents(documents, None);
            for problem in schemas.iter().flat_map(|schema| &schema.problems) {
                prop_assert!(problem.ends_with('^'), "{problem}");
            }
            settle(schemas);
        }
    }
}
