//! Finds the columns in an expression's text, which is otherwise kept as it was written.

use super::names::same;
use crate::schema::tokens::{Cursor, Lexeme, Mistake, Parsed, lex_all};
use crate::schema::{ColumnPath, Sql};
use sqlparser::tokenizer::Token;
use std::ops::Range;

/// All that is left of `sql`.
pub fn capture(sql: Cursor) -> Parsed<Sql> {
    if sql.is_done() {
        return Err(Mistake::new(sql.at(), "expected an expression"));
    }
    Ok(Sql { text: sql.source().to_owned(), dialect: sql.dialect })
}

pub fn mentions(sql: &Sql, column: &ColumnPath) -> bool {
    !places(sql, column).is_empty()
}

/// Puts `spelling` for the last part of each mention of `column`.
pub fn rename(sql: &mut Sql, column: &ColumnPath, spelling: &str) {
    for place in places(sql, column).into_iter().rev() {
        sql.text.replace_range(place, spelling);
    }
}

/// Where the last part of each mention is.
fn places(sql: &Sql, column: &ColumnPath) -> Vec<Range<usize>> {
    let tokens = lex_all(&sql.text, sql.dialect).unwrap_or_default();
    let spells = |lexeme: &Lexeme, part: &String| match &lexeme.token {
        Token::Word(word) if word.quote_style.is_some() => same(sql.dialect, &word.value, part),
        Token::Word(word) => same(sql.dialect, &sql.dialect.folded(&word.value), part),
        _ => false,
    };
    let length = (column.0.len() * 2).max(2) - 1;
    let mentions = tokens.windows(length).enumerate().filter(|(at, window)| {
        window.iter().step_by(2).zip(&column.0).all(|(lexeme, part)| spells(lexeme, part))
            && window.iter().skip(1).step_by(2).all(|lexeme| lexeme.token == Token::Period)
            && can_be_column(&tokens[..*at], tokens.get(at + length))
    });
    mentions.filter_map(|(_, window)| Some(window.last()?.range.clone())).collect()
}

/// A column called `date` or `day` is not the function, type, literal or unit of that name.
fn can_be_column(before: &[Lexeme], after: Option<&Lexeme>) -> bool {
    const TAKE_A_UNIT: &[&str] = &["EXTRACT", "DATEADD", "TIMESTAMPADD", "TIMESTAMPDIFF"];
    let is_literal =
        |lexeme: &Lexeme| lexeme.string().is_some() || matches!(lexeme.token, Token::Number(..));
    let follows_other = match before {
        [.., function, open] if open.token == Token::LParen => function.is_any(TAKE_A_UNIT),
        [.., last] => {
            matches!(last.token, Token::Period | Token::DoubleColon | Token::Colon)
                || last.is_any(&["AS", "TO", "COLLATE"])
                || is_literal(last)
        }
        [] => false,
    };
    !follows_other
        && !after.is_some_and(|next| next.token == Token::LParen || next.string().is_some())
}
