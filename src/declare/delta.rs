//! The constraints that a Delta table keeps in its own metadata.

use crate::schema::{ColumnPath, Constraint, Dialect, Identity, Origin, Rule, Source, Sql};
use anyhow::{Context, Result, ensure};
use delta_kernel::schema::{DataType, StructField, StructType};
use itertools::Itertools;
use std::collections::HashMap;

/// Each constraint, or why one could not be understood.
pub fn constraints(
    schema: &StructType,
    configuration: &HashMap<String, String>,
    location: &str,
) -> Vec<Result<Constraint>> {
    let origin = Origin { source: Source::TableMetadata, file: location.to_owned(), line: None };
    let mut found = Vec::new();
    visit_fields(schema, &ColumnPath(Vec::new()), &mut |field, column| {
        let readers = [not_null, invariant, identity, generated];
        for rule in readers.iter().filter_map(|read| read(field, column).transpose()) {
            let rule =
                rule.with_context(|| format!("{location}: the metadata of column `{column}`"));
            found.push(rule.map(|rule| {
                let name =
                    matches!(rule, Rule::Check { .. }).then(|| format!("{column}_invariant"));
                Constraint { name, ..Constraint::new(rule, origin.clone()) }
            }));
        }
    });
    for (property, text) in configuration.iter().sorted() {
        let prefix = "delta.constraints.";
        if let Some((start, name)) = property.split_at_checked(prefix.len())
            && start.eq_ignore_ascii_case(prefix)
        {
            found.push(Ok(Constraint {
                name: Some(name.to_owned()),
                ..Constraint::new(check(text), origin.clone())
            }));
        }
    }
    found
}

/// Fields under arrays and maps are left out, as Delta does not enforce them.
fn visit_fields(
    fields: &StructType,
    parent: &ColumnPath,
    visit: &mut impl FnMut(&StructField, &ColumnPath),
) {
    for field in fields.fields() {
        let column = parent.child(&field.name);
        visit(field, &column);
        if let DataType::Struct(members) = &field.data_type {
            visit_fields(members, &column, visit);
        }
    }
}

fn spark_sql(text: &str) -> Sql {
    Sql { text: text.to_owned(), dialect: Dialect::Databricks }
}

fn check(text: &str) -> Rule {
    Rule::Check { predicate: spark_sql(text), null_passes: false }
}

fn not_null(field: &StructField, column: &ColumnPath) -> Result<Option<Rule>> {
    Ok((!field.nullable).then(|| Rule::NotNull(column.clone())))
}

fn invariant(field: &StructField, _: &ColumnPath) -> Result<Option<Rule>> {
    let Some(json) = field.metadata.get("delta.invariants") else { return Ok(None) };
    let parsed: serde_json::Value =
        serde_json::from_str(&json.to_string()).context("its invariant is not JSON")?;
    let text =
        parsed["expression"]["expression"].as_str().context("its invariant has no expression")?;
    Ok(Some(check(text)))
}

fn identity(field: &StructField, column: &ColumnPath) -> Result<Option<Rule>> {
    let setting =
        |name: &str| field.metadata.get(&format!("delta.identity.{name}")).map(ToString::to_string);
    let number = |name: &str| {
        setting(name)
            .map(|text| {
                text.parse::<i64>().with_context(|| format!("its identity {name} is not a BIGINT"))
            })
            .transpose()
    };
    let Some(start) = number("start")? else { return Ok(None) };
    let step = number("step")?.unwrap_or(1);
    ensure!(step != 0, "its identity step is zero");
    let always = setting("allowExplicitInsert").is_none_or(|allowed| allowed != "true");
    let high_water_mark = number("highWaterMark")?;
    Ok(Some(Rule::Identity(Identity {
        column: column.clone(),
        start,
        step,
        always,
        high_water_mark,
    })))
}

fn generated(field: &StructField, column: &ColumnPath) -> Result<Option<Rule>> {
    let text = field.metadata.get("delta.generationExpression");
    Ok(text.map(|text| Rule::Generated {
        column: column.clone(),
        expression: spark_sql(&text.to_string()),
    }))
}
