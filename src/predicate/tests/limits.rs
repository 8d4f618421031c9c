//! Large, deep and damaged predicates. These run on a test thread's small stack.

use super::{AWKWARD, recorded};
use crate::predicate::functions;
use crate::predicate::syntax::{MAX_BYTES, MAX_DEPTH};
use crate::schema::Dialect;
use chrono_tz::Tz;
use clap::ValueEnum;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.to_owned(), close.repeat(depth)].concat()
}

#[test]
fn long_lists_and_chains_work() {
    let wanted = AWKWARD.answers("big BETWEEN 0 AND 9999");
    assert_eq!(AWKWARD.answers(&format!("big IN ({})", (0..10_000).join(", "))), wanted);
    let quoted = (0..10_000).map(|n| format!("'{n}'")).join(", ");
    assert_eq!(AWKWARD.answers(&format!("string(big) IN ({quoted})")), wanted);
    let chain = (0..3000).map(|n| format!("i = {n}")).join(" OR ");
    assert_eq!(AWKWARD.answers(&chain), AWKWARD.answers("i BETWEEN 0 AND 2999"));
}

#[test]
fn deep_trees_work() {
    let wanted = AWKWARD.answers("i > 0");
    for text in [
        nested("(", "i > 0", " OR false)", 2000),
        nested("(false OR ", "i > 0", ")", 1000),
        nested("NOT NOT ", "i > 0", "", 1000),
        format!("i{} > 0", " + 0".repeat(2000)),
    ] {
        assert_eq!(AWKWARD.answers(&text), wanted);
    }
}

#[test]
fn an_operand_that_is_used_twice_is_computed_once() {
    let wanted = AWKWARD.answers("b");
    assert_eq!(AWKWARD.answers(&nested("(", "b", " BETWEEN true AND true)", 200)), wanted);
    assert_eq!(AWKWARD.answers(&nested("nullif(", "b", ", NULL)", 200)), wanted);
    assert_eq!(AWKWARD.answers(&nested("try_cast(", "b", " AS BOOLEAN)", 200)), wanted);
}

#[test]
fn excess_is_refused() {
    for text in [
        nested("(", "b", ")", 100_000),
        nested("NOT ", "b", "", MAX_DEPTH),
        nested("", "i", " + 1", 100_000),
        nested("", "i", "::int", 100_000),
        nested("array(", "i", ")", 1000),
        nested("st.", "a", "", 100_000),
        nested("transform(array(named_struct('a', i, 'b', i)), i -> ", "i", ")", 100),
        format!("repeat(s, {}) = s", i32::MAX),
        format!("s = '{}'", "a".repeat(MAX_BYTES)),
    ] {
        assert!(AWKWARD.refusal(&text).contains("the limit of"), "{text:.60}");
    }
}

const OPERANDS: &str = "ti i big f d amt wide b s num_s date_s js d1 ts ntz bin arr tags m st NULL 0 -1 \
    2147483647 -9223372036854775808 1e308 0.00000000000000000000000000000000000001 '' 'é' 'day' '$.a' \
    'yyyy' '(.)' DATE'9999-12-31' INTERVAL'1'MONTH INTERVAL'106751991'DAY array() x->x";
const GLUE: &str =
    r"( ) , ' ` \ % [ ] . :: + - * / div || = <=> NOT IN LIKE RLIKE CASE END AS /* { é";

fn token() -> impl Strategy<Value = &'static str> {
    let words = |list: &'static str| select(list.split(' ').collect_vec());
    prop_oneof![3 => words(OPERANDS), 1 => words(GLUE), 1 => select(functions::names().collect_vec())]
}

fn dialect() -> impl Strategy<Value = Dialect> {
    prop_oneof![2 => Just(Dialect::Databricks), 1 => select(Dialect::value_variants())]
}

/// Whatever the text, there is an answer for each row or a message, and never a panic.
fn assert_survives(text: &str, dialect: Dialect) {
    match AWKWARD.answers_in(text, dialect, Tz::Europe__Berlin) {
        Ok(letters) => assert_eq!(letters.len(), 32),
        Err(why) => assert!(!why.to_string().contains("unlike its type"), "{text}: {why}"),
    }
}

proptest! {
    #![proptest_config(Config {
        cases: Config::default().cases * 10,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn mutated_predicates_never_panic(
        text in select(recorded::predicates()),
        edits in prop::collection::vec((any::<Index>(), token()), 1..3),
        dialect in dialect(),
    ) {
        let is_word = |c: &char| c.is_alphanumeric() || *c == '_';
        let runs = text.chars().chunk_by(is_word);
        let mut pieces = runs.into_iter().map(|(_, run)| run.collect::<String>()).collect_vec();
        for (place, token) in edits {
            *place.get_mut(&mut pieces) = token.to_owned();
        }
        assert_survives(&pieces.concat(), dialect);
    }

    #[test]
    fn no_function_panics_on_any_arguments(
        name in select(functions::names().collect_vec()),
        arguments in prop::collection::vec(select(OPERANDS.split(' ').collect_vec()), 0..4),
        dialect in dialect(),
    ) {
        assert_survives(&format!("{name}({}) IS NULL", arguments.join(", ")), dialect);
    }

    #[test]
    fn no_operator_or_cast_panics_on_any_operands(
        [left, right] in prop::array::uniform2(select(OPERANDS.split(' ').collect_vec())),
        operator in select(&["+", "-", "*", "/", "%", "div", "||", "&", "<", "<=>", "LIKE", "RLIKE"][..]),
        target in select(&["STRING", "INT", "DECIMAL(38,37)", "DOUBLE", "DATE", "TIMESTAMP", "ARRAY<DATE>"][..]),
        dialect in dialect(),
    ) {
        assert_survives(&format!("({left} {operator} {right}) IS NULL"), dialect);
        assert_survives(&format!("CAST({left} AS {target}) IN ({right})"), dialect);
    }
}
