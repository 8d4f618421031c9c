//! Spark's `hash` and `xxhash64`, with which generated columns often pick a bucket.

use super::signature::Kind::*;
use super::signature::*;
use crate::predicate::coerce::ensure_ordered;
use crate::predicate::engine::{Node, Value};
use crate::schema::SqlType;
use anyhow::Result;
use itertools::Itertools;
use twox_hash::XxHash64;

pub static FUNCTIONS: &[Function] = &[
    built("hash", SPARK, &[Any], |call| hash(call, SqlType::Int, murmur3)).repeating(),
    built("xxhash64", SPARK, &[Any], |call| {
        hash(call, SqlType::BigInt, |seed, bytes| XxHash64::oneshot(seed as u64, bytes) as i64)
    })
    .repeating(),
];

const SEED: i64 = 42;

type Hasher = fn(i64, &[u8]) -> i64;

/// Each value's hash seeds the next, and a NULL leaves it as it is.
fn hash(call: Call, result: SqlType, hasher: Hasher) -> Result<Node> {
    let types = call.arguments.iter().map(|node| node.sql_type.clone()).collect_vec();
    types.iter().try_for_each(ensure_ordered)?;
    Node::rows_with_nulls(result, call.arguments, move |all| {
        Ok(all
            .iter()
            .zip(&types)
            .fold(SEED, |seed, (value, of)| add(seed, value, of, hasher))
            .into())
    })
}

fn add(seed: i64, value: &Value, of: &SqlType, hasher: Hasher) -> i64 {
    let canonical = |x: f64| if x.is_nan() { f64::NAN } else { x + 0.0 };
    match (value, of) {
        (Value::Null, _) => seed,
        (Value::Bool(flag), _) => hasher(seed, &i32::from(*flag).to_le_bytes()),
        (_, SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::Date) => {
            hasher(seed, &(value.int() as i32).to_le_bytes())
        }
        (Value::Float(x), SqlType::Float) => hasher(seed, &(canonical(*x) as f32).to_le_bytes()),
        (Value::Float(x), _) => hasher(seed, &canonical(*x).to_le_bytes()),
        (Value::Decimal(n), SqlType::Decimal { precision: 19.., .. }) => {
            // Java's `BigInteger.toByteArray`: the fewest bytes that keep the sign.
            let spare_bits = if *n < 0 { n.leading_ones() } else { n.leading_zeros() } - 1;
            hasher(seed, &n.to_be_bytes()[spare_bits as usize / 8..])
        }
        (Value::Int(_) | Value::Decimal(_), _) => {
            hasher(seed, &(value.unscaled() as i64).to_le_bytes())
        }
        (Value::List(items), SqlType::Array(element)) => {
            items.iter().fold(seed, |seed, item| add(seed, item, element, hasher))
        }
        (Value::List(items), SqlType::Struct(fields)) => items
            .iter()
            .zip(fields)
            .fold(seed, |seed, (item, f)| add(seed, item, &f.sql_type, hasher)),
        _ => hasher(seed, value.bytes()),
    }
}

/// Spark's variant of MurmurHash3, which mixes in each trailing byte as a whole signed word.
fn murmur3(seed: i64, bytes: &[u8]) -> i64 {
    let (words, tail) = bytes.as_chunks::<4>();
    let words = words.iter().map(|word| u32::from_le_bytes(*word));
    let mixed =
        words.chain(tail.iter().map(|byte| *byte as i8 as u32)).fold(seed as u32, |state, word| {
            let word = word.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593);
            (state ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64)
        });
    let state = mixed ^ bytes.len() as u32;
    let state = (state ^ state >> 16).wrapping_mul(0x85EB_CA6B);
    let state = (state ^ state >> 13).wrapping_mul(0xC2B2_AE35);
    i64::from((state ^ state >> 16) as i32)
}
