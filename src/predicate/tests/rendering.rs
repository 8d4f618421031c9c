use crate::predicate::{for_spark, mentions_in, spark_name};
use crate::schema::{Dialect, Field, Sql, SqlType};

fn rendered(text: &str, dialect: Dialect) -> String {
    let place = SqlType::Struct(vec![Field::new("City", SqlType::STRING)]);
    let fields =
        [("n", SqlType::Int), ("s", SqlType::STRING), ("a`b", SqlType::Int), ("place", place)];
    let fields = fields.map(|(name, sql_type)| Field::new(name, sql_type));
    let sql = Sql { text: text.into(), dialect };
    for_spark(&sql, &fields, &|path| spark_name(&path.0))
        .map_or_else(|error| error.to_string(), |done| done.text)
}

#[test]
fn the_tree_is_written_and_never_the_text() {
    for (text, expected) in [
        ("N>0 -- ) ; DROP TABLE t", "(`n` > 0)"),
        ("`a``b` - -1 /* x */ != 2", "((`a``b` - -1) <> 2)"),
        (r#"s = "'; DROP\\" '${env:KEY}'"#, r"(`s` = '\'; DROP\\$\u007Benv:KEY}')"),
        ("place.city not like any ('a%')", "(NOT (`place`.`City` LIKE ALL ('a%')))"),
        ("n::decimal(5, 1) > 1", "(CAST(`n` AS DECIMAL(5,1)) > 1)"),
        ("exists(array(1), s -> s = n)", "exists(array(1), `s` -> (`s` = `n`))"),
        ("extract(year from current_date) > 0", "(extract(YEAR FROM current_date()) > 0)"),
        ("`select`(s) = main.f(n)", "(`select`(`s`) = `main`.`f`(`n`))"),
    ] {
        assert_eq!(rendered(text, Dialect::Databricks), expected);
    }
}

#[test]
fn what_could_leave_the_row_is_refused() {
    for (text, reason) in [
        ("n > 0; DROP TABLE t", "expected an operator"),
        ("n > 0) OR (true", "expected an operator"),
        ("n IN (SELECT 1)", "subquery"),
        ("max(n) > 0", "aggregate"),
        ("java_method('a', 'b') = s", "beyond the row"),
        ("system.builtin.`Reflect`('a', 'b') = s", "beyond the row"),
        ("exists(array(1), `${x}` -> true)", "variable"),
        ("cast(n AS `int) FROM t --`) > 0", "type"),
    ] {
        let error = rendered(text, Dialect::Databricks);
        assert!(error.starts_with("position") && error.contains(reason), "{text}: {error}");
    }
}

#[test]
fn another_dialect_gets_only_what_spark_evaluates_alike() {
    assert_eq!(
        rendered(r#""n" > 0 or s = 'a\'"#, Dialect::Postgres),
        r"((`n` > 0) OR (`s` = 'a\\'))"
    );
    assert!(rendered("n / 2 = 1", Dialect::Postgres).contains("may not evaluate `/`"));
    assert!(rendered("s is null", Dialect::Oracle).contains("does not compare `s`"));
}

#[test]
fn names_are_found_without_a_table() {
    let text = "a.b > 0 and exists(c, x -> x > extract(year from current_date))".into();
    let mentions = mentions_in(&Sql { text, dialect: Dialect::Databricks });
    let names: Vec<_> = mentions.into_iter().map(|mention| mention.path.0).collect();
    assert_eq!(names, [vec!["a", "b"], vec!["c"]]);
}
