//! What operators apply to: literals, names, calls, CASE and casts, and what may follow them.

use super::operators::{Level, Parsed};
use super::tokens::{Kind, Parser, Token};
use super::{Form, Literal, Mistake, Syntax};
use crate::schema::Dialect;

const RESERVED: &str = "and or when then else between in is like from";
const TYPED_LITERALS: &str =
    "date timestamp timestamp_ntz timestamp_ltz timestamptz datetime numeric";
const INTERVAL_UNITS: &str =
    "year quarter month week day hour minute second millisecond microsecond";
const MAX_NAME_PARTS: usize = 100;
const MAX_TYPE_TOKENS: usize = 1000;

impl Parser<'_> {
    pub fn operand(&mut self) -> Parsed {
        let mut operand = self.primary()?;
        loop {
            let at = self.peek().at;
            operand = if self.accept("::") {
                self.cast_to(at, operand, false)?
            } else if self.accept("? ::") {
                self.cast_to(at, operand, true)?
            } else if self.accept("[") {
                let index = self.expression()?;
                self.require("]")?;
                Syntax::operator(at, "[]", vec![operand, index])?
            } else if self.accept(".") {
                Syntax::operator(at, ".", vec![operand, Syntax::text(at, self.name()?)])?
            } else if self.accept("collate") {
                let name = self.dotted_name()?.join(".");
                Syntax::operator(at, "collate", vec![operand, Syntax::text(at, name)])?
            } else if self.accept("at time zone") {
                Syntax::operator(at, "at time zone", vec![operand, self.above(Level::Unary)?])?
            } else if self.peek().is_among(": ->> #> #>> @> <@ && ?") {
                let symbol = self.peek().source;
                return Err(Mistake::new(at, format!("the operator `{symbol}` is not supported")));
            } else {
                return Ok(operand);
            };
        }
    }

    /// Comma-separated expressions, up to and including `close`.
    pub fn list(&mut self, close: &str) -> Result<Vec<Syntax>, Mistake> {
        if self.accept(close) {
            return Ok(Vec::new());
        }
        let mut list = vec![self.expression()?];
        while self.accept(",") {
            list.push(self.expression()?);
        }
        self.require(close)?;
        Ok(list)
    }

    fn primary(&mut self) -> Parsed {
        let at = self.peek().at;
        if let Some(parameters) = self.lambda_parameters()? {
            let body = Box::new(self.expression()?);
            return Syntax::new(at, Form::Lambda { parameters, body });
        }
        if let Some(literal) = self.literal()? {
            return Ok(Syntax::literal(at, literal));
        }
        if self.peek().is("select") || (self.peek().is("with") && self.ahead(2).is("as")) {
            return Err(Mistake::new(at, "a subquery cannot be used in a check of single rows"));
        }
        if self.peek().is(")") || self.sees("( )") || self.peek().is_among(RESERVED) {
            return if self.ahead(1).is("(") && self.peek().is("like") {
                self.named()
            } else {
                Err(self.expected("a value"))
            };
        }
        if self.accept("(") {
            return match <[Syntax; 1]>::try_from(self.list(")")?) {
                Ok([inner]) => Ok(inner),
                Err(several) => Syntax::operator(at, "row", several),
            };
        }
        if self.accept("array [") || self.accept("[") {
            return Syntax::new(at, Form::Call("array".to_owned(), self.list("]")?));
        }
        if self.accept("case") {
            return self.case(at);
        }
        match self.peek().kind {
            Kind::Word | Kind::QuotedName(_) => self.named(),
            _ => Err(self.expected("a value")),
        }
    }

    fn lambda_parameters(&mut self) -> Result<Option<Vec<String>>, Mistake> {
        let is_name = |token: &Token| matches!(token.kind, Kind::Word | Kind::QuotedName(_));
        let enclosed = self.peek().is("(");
        let mut last = usize::from(enclosed);
        while enclosed && is_name(self.ahead(last)) && self.ahead(last + 1).is(",") {
            last += 2;
        }
        let arrow = self.ahead(last + 1 + usize::from(enclosed));
        if !arrow.is("->") || !is_name(self.ahead(last)) || self.dialect != Dialect::Databricks {
            return Ok(None);
        }
        self.accept("(");
        let mut parameters = vec![self.name()?];
        while self.accept(",") {
            parameters.push(self.name()?);
        }
        self.require(if enclosed { ") ->" } else { "->" })?;
        Ok(Some(parameters))
    }

    fn literal(&mut self) -> Result<Option<Literal>, Mistake> {
        let is_text = |token: &Token| matches!(token.kind, Kind::Text(_));
        let token = self.peek().clone();
        if token.is("interval") && self.interval_follows() {
            self.take();
            return self.interval().map(Some);
        }
        let literal = match token.kind {
            Kind::Text(_) => return Ok(Some(Literal::Text(self.adjacent_strings()))),
            Kind::Word if is_text(self.ahead(1)) && token.is_among(TYPED_LITERALS) => {
                let type_name = self.take().source.to_owned();
                return Ok(Some(Literal::Typed { type_name, text: self.adjacent_strings() }));
            }
            Kind::Bytes(bytes) => Literal::Bytes(bytes),
            Kind::Number => Literal::Number(token.source.to_owned()),
            _ if token.is("-") => {
                self.take();
                Literal::Number(format!("-{}", self.peek().source))
            }
            _ if token.is("null") => Literal::Null,
            _ if token.is_among("true false") => Literal::Boolean(token.is("true")),
            _ => return Ok(None),
        };
        self.take();
        Ok(Some(literal))
    }

    fn adjacent_strings(&mut self) -> String {
        let mut joined = String::new();
        while let Kind::Text(text) = &self.peek().kind {
            joined += text;
            self.take();
        }
        joined
    }

    /// Tells the keyword from a column named `interval`.
    fn interval_follows(&self) -> bool {
        matches!(self.ahead(1).kind, Kind::Text(_)) || self.sees_amount_and_unit(1)
    }

    fn sees_amount_and_unit(&self, distance: usize) -> bool {
        let amount = distance + usize::from(self.ahead(distance).is_among("- +"));
        matches!(self.ahead(amount).kind, Kind::Number | Kind::Text(_))
            && interval_unit(self.ahead(amount + 1)).is_some()
    }

    fn interval(&mut self) -> Result<Literal, Mistake> {
        if !self.sees_amount_and_unit(0) {
            return Ok(Literal::Interval { text: self.adjacent_strings(), range: None });
        }
        let mut parts = Vec::new();
        while self.sees_amount_and_unit(0) {
            let negated = !self.accept("+") && self.accept("-");
            let token = self.take();
            let amount =
                if let Kind::Text(text) = &token.kind { text.trim() } else { token.source };
            let amount = match (negated, amount.strip_prefix('-')) {
                (true, Some(magnitude)) => magnitude.to_owned(),
                (true, None) => format!("-{amount}"),
                (false, _) => amount.to_owned(),
            };
            let unit = interval_unit(&self.take()).unwrap_or_default();
            if parts.is_empty() && self.accept("to") {
                let last = interval_unit(self.peek()).ok_or_else(|| self.expected("a unit"))?;
                self.take();
                return Ok(Literal::Interval { text: amount, range: Some((unit, last)) });
            }
            parts.push(format!("{amount} {unit}"));
        }
        Ok(Literal::Interval { text: parts.join(" "), range: None })
    }

    fn case(&mut self, at: usize) -> Parsed {
        let mut operands = Vec::new();
        let has_subject = !self.peek().is("when");
        if has_subject {
            operands.push(self.expression()?);
        }
        self.require("when")?;
        loop {
            operands.push(self.expression()?);
            self.require("then")?;
            operands.push(self.expression()?);
            if !self.accept("when") {
                break;
            }
        }
        if self.accept("else") {
            operands.push(self.expression()?);
        }
        self.require("end")?;
        Syntax::operator(at, if has_subject { "case of" } else { "case" }, operands)
    }

    fn dotted_name(&mut self) -> Result<Vec<String>, Mistake> {
        let mut parts = vec![self.name()?];
        while self.accept(".") {
            if parts.len() == MAX_NAME_PARTS {
                let message = format!("a name has more than the limit of {MAX_NAME_PARTS} parts");
                return Err(Mistake::new(self.peek().at, message));
            }
            parts.push(self.name()?);
        }
        Ok(parts)
    }

    fn named(&mut self) -> Parsed {
        let at = self.peek().at;
        let parts = self.dotted_name()?;
        if !self.accept("(") {
            return Syntax::new(at, Form::Name(parts));
        }
        let name = parts.join(".").to_lowercase();
        let name = name.strip_prefix("pg_catalog.").unwrap_or(&name);
        if self.peek().is("distinct") || self.sees("* )") {
            return Err(Mistake::new(
                at,
                format!("`{name}` is an aggregate; a check sees one row"),
            ));
        }
        let call = match name {
            "cast" | "try_cast" | "safe_cast" => {
                let operand = self.expression()?;
                self.require("as")?;
                self.cast_to(at, operand, name != "cast")?
            }
            "trim" => self.trim(at)?,
            _ => Syntax::new(at, Form::Call(name.to_owned(), self.arguments(name)?))?,
        };
        self.require(")")?;
        if self.peek().is("over") {
            let message = format!("`{name}` is used as a window function; a check sees one row");
            return Err(Mistake::new(at, message));
        }
        Ok(call)
    }

    /// The arguments of a call. A few functions may separate them with keywords.
    fn arguments(&mut self, function: &str) -> Result<Vec<Syntax>, Mistake> {
        let keywords: &[&str] = match function {
            "extract" => &["from"],
            "position" => &["in"],
            "substring" | "substr" => &["from", "for"],
            "overlay" => &["placing", "from", "for"],
            _ => &[],
        };
        if self.peek().is(")") {
            return Ok(Vec::new());
        }
        let floor = if function == "position" { Level::Range } else { Level::Whole };
        let mut arguments = vec![self.above(floor)?];
        while self.accept(",") || keywords.get(arguments.len() - 1).is_some_and(|k| self.accept(k))
        {
            arguments.push(self.expression()?);
        }
        Ok(arguments)
    }

    /// `trim([side] [characters] FROM text)` becomes an operator on the text, then the characters.
    fn trim(&mut self, at: usize) -> Parsed {
        let sides =
            [("both", "trim both"), ("leading", "trim leading"), ("trailing", "trim trailing")];
        let is_column = self.ahead(1).is_among(") ,");
        let side = sides.into_iter().find(|(word, _)| !is_column && self.accept(word));
        let mut operands =
            if self.peek().is("from") { Vec::new() } else { self.arguments("trim")? };
        if self.accept("from") {
            operands.insert(0, self.expression()?);
        } else if side.is_none() {
            return Syntax::new(at, Form::Call("trim".to_owned(), operands));
        }
        Syntax::operator(at, side.map_or("trim both", |(_, name)| name), operands)
    }

    fn cast_to(&mut self, at: usize, operand: Syntax, or_null: bool) -> Parsed {
        let target = self.type_text()?;
        Syntax::new(at, Form::Cast { operand: Box::new(operand), target, or_null })
    }

    /// Finds where a type ends, and returns it as written.
    fn type_text(&mut self) -> Result<String, Mistake> {
        let first = self.peek().clone();
        self.name().map_err(|_| self.expected("a type"))?;
        let is_generic = first.is_among("array map struct");
        let (mut end, mut open) = (first.end(), 0_usize);
        for _ in 0..MAX_TYPE_TOKENS {
            let token = self.peek();
            let continues = token.is_among("( varying precision with without local time zone")
                || (is_generic && token.is("<") && end == first.end())
                || self.sees("[ ]")
                || (self.dialect == Dialect::Postgres
                    && (token.is(".") || self.text[..end].ends_with('.')));
            if token.kind == Kind::End || (open == 0 && !continues) {
                return Ok(self.text[first.at..end].to_owned());
            }
            if token.kind == Kind::Symbol {
                open += token.source.matches(['(', '<', '[']).count();
                open = open.saturating_sub(token.source.matches([')', '>', ']']).count());
            }
            end = self.take().end();
        }
        Err(Mistake::new(first.at, "this type is too long"))
    }
}

fn interval_unit(token: &Token) -> Option<String> {
    let word = token.source.to_ascii_lowercase();
    let singular = word.strip_suffix('s').unwrap_or(&word);
    INTERVAL_UNITS.split(' ').find(|unit| *unit == singular).map(str::to_owned)
}
