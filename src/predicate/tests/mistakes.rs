//! Messages name what is wrong, and point at it.

use super::AWKWARD;

#[test]
fn each_mistake_is_named_at_its_position() {
    for (text, start) in [
        ("emial <> ''", "position 1: there is no column `emial`; did you mean `email`?"),
        ("code = US", "position 8: there is no column `US`; a string is written 'US'"),
        ("st.z IS NULL", "position 1: there is no field `z`"),
        (
            "unit price > 0",
            "position 6: expected an operator or the end of the expression, found `price`; a name with a space needs backticks",
        ),
        ("i + 1", "position 3: a condition must be BOOLEAN, but this is INT"),
        ("1 < max(i)", "position 5: `max` is an aggregate"),
        ("rank() OVER (ORDER BY i) = 1", "position 1: `rank` is used as a window function"),
        ("i IN (SELECT 1)", "position 7: a subquery cannot be used"),
        ("rand() < 1", "position 1: `rand` gives a different answer each time"),
        ("i > 0 OR", "position 9: expected a value, found the end"),
        ("", "position 1: expected a value"),
        ("i > 0; DROP TABLE t", "position 6: expected an operator or the end"),
        ("s = 'é", "position 5: unterminated string"),
        (
            "'é' = lenght(s)",
            "position 7: the function `lenght` is unknown or not supported; did you mean `length`?",
        ),
        ("lower(s, 1) = s", "position 1: `lower` takes 1 argument, not 2"),
        ("d1 > 1", "position 4: DATE and INT cannot be compared"),
        ("i AND b", "position 3: `and` needs a boolean, not INT"),
        ("d1 > DATE '2023-02-29'", "position 6: '2023-02-29' is not a valid DATE"),
        ("s RLIKE '('", "position 3: the regular expression cannot be used: a `(` is not closed"),
        (r"s LIKE 'a\\b'", r"position 3: in a LIKE pattern, `\` cannot come before `b`"),
        ("date_format(d1, 'YYYY') = s", "position 1: `YYYY` in a datetime pattern"),
        ("exists(arr, x -> y > 0)", "position 18: there is no column `y`"),
        ("js:a = 1", "position 3: the operator `:` is not supported"),
    ] {
        let message = AWKWARD.refusal(text);
        assert!(message.starts_with(start), "{text}: {message}");
    }
}

#[test]
fn the_excerpt_is_the_line_at_fault_with_a_caret() {
    assert_eq!(
        AWKWARD.refusal("i > 0\n\tAND q > 0\nAND b"),
        "line 2, position 6: there is no column `q`\n   AND q > 0\n       ^"
    );
}

#[test]
fn a_long_line_is_cut_around_the_place() {
    let message = AWKWARD.refusal(&format!("{0} q {1}", "b OR ".repeat(100), " OR b".repeat(100)));
    let [_, excerpt, caret] = message.lines().collect::<Vec<_>>()[..] else { panic!("{message}") };
    assert!(excerpt.starts_with("  ...") && excerpt.ends_with("...") && excerpt.len() < 90);
    assert_eq!(excerpt.find('q'), caret.find('^'));
}
