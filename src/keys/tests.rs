//! Holds every strategy against a naive reference.

use super::*;
use itertools::Itertools;
use polars_arrow::array::BinaryViewArray;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rayon::prelude::*;
use std::collections::HashMap;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Narrow,
    Long,
    /// Spread over all 64 bits, the extremes included.
    Scattered,
    Wide,
    Text,
    /// Digests and UUIDs, which differ from their neighbours only in how they are spelt.
    Hex,
}

/// What the engine is told of a column's range.
#[derive(Clone, Copy, Debug)]
enum Hint {
    Absent,
    True,
    TooNarrow,
}

/// A key, as one serial number for each column; `None` if any part is NULL.
type Row = Option<Vec<i64>>;

#[derive(Clone, Debug)]
struct Setting {
    columns: Vec<(Kind, Hint)>,
    batch_rows: usize,
    threads: usize,
    memory: usize,
    expected_rows: u64,
}

impl Kind {
    fn number(self, serial: i64) -> i128 {
        match (self, serial) {
            (Self::Scattered, 1) => i64::MIN.into(),
            (Self::Scattered, 2) => i64::MAX.into(),
            (Self::Scattered, _) => serial.wrapping_mul(0x2545_F491_4F6C_DD1D).into(),
            // Half of these differ from a neighbour only above the low 64 bits.
            (Self::Wide, _) => i128::from(serial / 2) + (i128::from(serial % 2) << 64),
            _ => i128::from(serial) - 5,
        }
    }

    fn column(self, serials: impl Iterator<Item = i64>) -> KeyColumn {
        match self {
            Self::Narrow => KeyColumn::Narrow(serials.map(|n| self.number(n) as i32).collect()),
            Self::Long | Self::Scattered => {
                KeyColumn::Long(serials.map(|n| self.number(n) as i64).collect())
            }
            Self::Wide => KeyColumn::Wide(serials.map(|n| self.number(n)).collect()),
            Self::Hex => KeyColumn::Bytes(BinaryViewArray::from_slice_values(
                serials.map(hex_text).collect::<Vec<_>>(),
            )),
            Self::Text => KeyColumn::Bytes(BinaryViewArray::from_slice_values(
                serials.map(text).collect::<Vec<_>>(),
            )),
        }
    }
}

/// Strings of every length up to 40, some of which differ only in how many zero bytes end them.
fn text(serial: i64) -> Vec<u8> {
    let stem = if serial < 37 { String::new() } else { (serial / 37).to_string() };
    [stem.into_bytes(), vec![0; serial as usize % 37]].concat()
}

fn hex_text(serial: i64) -> Vec<u8> {
    let uuid = uuid::Uuid::from_u128(0xab << 120 | (serial / 6) as u128);
    let text = if serial % 2 == 0 { uuid.simple().to_string() } else { uuid.to_string() };
    match serial % 6 / 2 {
        0 => text,
        1 => text.to_uppercase(),
        _ => text.replacen('a', "A", 1),
    }
    .into_bytes()
}

impl Setting {
    fn batches(&self, rows: &[Row]) -> Vec<Keys> {
        let batch = |rows: &[Row]| {
            let serials = |column: usize| {
                rows.iter().map(move |row| row.as_ref().map_or(0, |key| key[column]))
            };
            let columns = self
                .columns
                .iter()
                .enumerate()
                .map(|(index, (kind, _))| kind.column(serials(index)));
            let present = rows.contains(&None).then(|| rows.iter().map(Option::is_some).collect());
            Keys { columns: columns.collect(), rows: rows.len(), present }
        };
        rows.chunks(self.batch_rows).map(batch).collect()
    }

    fn bounds(&self, rows: &[Row]) -> Vec<Option<RangeInclusive<i128>>> {
        let bounds = |(index, (kind, hint)): (usize, &(Kind, Hint))| {
            let values = rows.iter().flatten().map(|key| kind.number(key[index]));
            let (min, max) = (values.clone().min()?, values.max()?);
            match hint {
                Hint::Absent => None,
                Hint::True => Some(min..=max),
                Hint::TooNarrow => Some(min + (max - min) / 3..=max - (max - min) / 3),
            }
        };
        self.columns.iter().enumerate().map(bounds).collect()
    }

    fn build<'m>(&self, rows: &[Row], purpose: Purpose, memory: &'m Memory) -> Box<KeySet<'m>> {
        self.build_with(rows, purpose, memory, |_| {})
    }

    /// `more` is called between the first insertion of `rows` and the finish.
    fn build_with<'m>(
        &self,
        rows: &[Row],
        purpose: Purpose,
        memory: &'m Memory,
        more: impl FnOnce(&KeySetBuilder),
    ) -> Box<KeySet<'m>> {
        let mut more = Some(more);
        let expected = Expected {
            rows: self.expected_rows,
            is_slow_to_read: self.threads == 3,
            bounds: self.bounds(rows),
        };
        let (batches, mut builder) =
            (self.batches(rows), KeySetBuilder::new(&expected, purpose, memory));
        loop {
            batches
                .par_iter()
                .enumerate()
                .for_each(|(part, keys)| builder.insert(keys, part).unwrap());
            more.take().into_iter().for_each(|more| more(&builder));
            match builder.finish().unwrap() {
                Outcome::Finished(set) => return set,
                Outcome::Again(next) => builder = *next,
            }
        }
    }

    fn run<T: Send>(&self, test: impl FnOnce(&Memory) -> T + Send) -> T {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build().unwrap();
        pool.install(|| test(&Memory::new(self.memory, std::env::temp_dir())))
    }
}

fn counts(rows: &[Row]) -> HashMap<&Vec<i64>, u64> {
    let mut counts = HashMap::new();
    rows.iter().flatten().for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

fn naive_duplicates(rows: &[Row]) -> Duplicates {
    let repeated = counts(rows).into_values().filter(|count| *count > 1);
    repeated.fold(Duplicates::default(), |sum, rows| sum + Duplicates { keys: 1, rows })
}

fn naive_orphans(parents: &[Row], children: &[Row], batch_rows: usize) -> Found {
    let (counts, mut orphans) = (counts(parents), Found::default());
    for (row, key) in children.iter().enumerate() {
        match key.as_ref().map(|key| counts.get(key)) {
            Some(None) => {
                orphans.rows.add_one(Position::new(row / batch_rows, row % batch_rows), Keep::All)
            }
            Some(Some(matches)) => orphans.extra_matches += matches - 1,
            None => {}
        }
    }
    orphans
}

fn settings() -> impl Strategy<Value = Setting> {
    use prop::sample::select;
    let kinds =
        select(vec![Kind::Narrow, Kind::Long, Kind::Scattered, Kind::Wide, Kind::Text, Kind::Hex]);
    let hints = select(vec![Hint::Absent, Hint::True, Hint::True, Hint::TooNarrow]);
    (
        prop::collection::vec((kinds, hints), 1..=3),
        select(vec![7, 64, 2047, 2048, 2049, 10_000]),
        1..=4usize,
        select(vec![0, 20_000, 200_000, 1 << 30]),
        select(vec![0, 3000, 400_000]),
    )
        .prop_map(|(columns, batch_rows, threads, memory, expected_rows)| Setting {
            columns,
            batch_rows,
            threads,
            memory,
            expected_rows,
        })
}

fn rows(width: usize, range: i64) -> impl Strategy<Value = Vec<Row>> {
    let shape = (prop_oneof![0..20usize, 2000..5000usize], any::<[bool; 3]>());
    (shape, any::<u64>()).prop_map(move |((count, [nulls, sorted, distinct]), mut seed)| {
        let mut below = |limit: i64| {
            seed = encode::scramble(seed.wrapping_add(1));
            (seed >> 8) as i64 % limit
        };
        let mut row =
            |_| (!nulls || below(10) > 0).then(|| (0..width).map(|_| below(range)).collect());
        let mut rows: Vec<Row> = (0..count).map(&mut row).collect();
        if sorted {
            rows.sort();
            rows.dedup_by(|a, b| distinct && a == b);
            // The same rows loaded again: every tile rises, yet keys repeat.
            rows.extend_from_within(..below(3) as usize * rows.len() / 2);
        }
        rows
    })
}

fn cases() -> impl Strategy<Value = (Setting, Vec<Row>, Vec<Row>)> {
    (settings(), prop::sample::select(vec![3, 40, 5000, 1_000_000])).prop_flat_map(
        |(setting, range)| {
            let width = setting.columns.len();
            (Just(setting), rows(width, range), rows(width, range + 2))
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 64,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn duplicates_match_the_reference((setting, rows, _) in cases()) {
        setting.run(|memory| {
            let set = setting.build(&rows, Purpose::Uniqueness, memory);
            assert_eq!(set.duplicates, naive_duplicates(&rows));

            let (counts, mut shown) = (counts(&rows), 0);
            for (part, keys) in setting.batches(&rows).iter().enumerate() {
                for (offset, _) in set.repeated_rows(keys, SAMPLES).unwrap() {
                    assert!(counts[rows[part * setting.batch_rows + offset].as_ref().unwrap()] > 1);
                    shown += 1;
                }
            }
            let repeats = rows.iter().positions(|key| key.as_ref().is_some_and(|key| counts[key] > 1));
            assert!(repeats.into_iter().all(|row| set.may_have_repeats_in(row / setting.batch_rows)));
            assert_eq!(shown >= 2, set.duplicates.keys > 0);
        });
    }

    #[test]
    fn counted_parts_add_up_with_the_others((setting, rows, more) in cases()) {
        let times = |row: usize| [0, 1, 2, 5][row % 4];
        let repeated = more.iter().enumerate().flat_map(|(row, key)| vec![key.clone(); times(row)]);
        let all = rows.iter().cloned().chain(repeated).collect_vec();
        setting.run(|memory| {
            let counted = Setting { batch_rows: usize::MAX, ..setting.clone() }.batches(&more);
            let counts = (0..more.len()).map(|row| times(row) as u32).collect_vec();
            let insert = |builder: &KeySetBuilder| {
                counted.iter().for_each(|keys| builder.insert_counted(keys, &counts).unwrap());
            };
            let set = setting.build_with(&rows, Purpose::Uniqueness, memory, insert);
            assert_eq!(set.duplicates, naive_duplicates(&all));

            let set = setting.build_with(&rows, Purpose::Parent, memory, insert);
            assert_eq!(set.duplicates, naive_duplicates(&all));
            let probe = Probe::for_orphans(&set, Keep::All);
            counted.iter().for_each(|keys| probe.look_up(keys, 0).unwrap());
            assert_eq!(probe.finish().unwrap(), naive_orphans(&all, &more, usize::MAX));
        });
    }

    #[test]
    fn orphans_match_the_reference((setting, parents, mut children) in cases()) {
        children.extend(parents.iter().step_by(3).cloned());
        setting.run(|memory| {
            let set = setting.build(&parents, Purpose::Parent, memory);
            assert_eq!(set.duplicates, naive_duplicates(&parents));

            let probe = Probe::for_orphans(&set, Keep::All);
            let batches = setting.batches(&children);
            batches.par_iter().enumerate().for_each(|(part, keys)| probe.look_up(keys, part).unwrap());
            assert_eq!(probe.finish().unwrap(), naive_orphans(&parents, &children, setting.batch_rows));

            let (probe, counts) = (Probe::for_orphans(&set, Keep::All), counts(&parents));
            for (keys, rows) in batches.iter().zip(children.chunks(setting.batch_rows)) {
                let mut matches = vec![1; rows.len()];
                if probe.count_matches(keys, |row, count| matches[row] = count).is_some() {
                    let count = |row: &Row| row.as_ref().map_or(1, |key| *counts.get(key).unwrap_or(&0));
                    assert_eq!(matches, rows.iter().map(count).collect_vec());
                }
            }

            let probe = Probe::for_repeats(&set, Keep::All);
            let batches = setting.batches(&parents);
            batches.par_iter().enumerate().for_each(|(part, keys)| probe.look_up(keys, part).unwrap());
            let repeats = parents.iter().positions(|key| key.as_ref().is_some_and(|key| counts[key] > 1));
            let repeats = repeats.map(|row| Position::new(row / setting.batch_rows, row % setting.batch_rows).0);
            assert!(probe.finish().unwrap().rows.all.iter().eq(repeats));
        });
    }
}

fn serial_text_keys(memory: usize) -> (Setting, Vec<Row>) {
    let columns = vec![(Kind::Text, Hint::Absent)];
    let setting = Setting { columns, batch_rows: 1000, threads: 2, memory, expected_rows: 400_000 };
    (setting, (0..20_000).chain([17]).map(|serial| Some(vec![serial])).collect())
}

#[test]
fn keys_spill_only_past_the_limit() {
    for (limit, spills) in [(1 << 30, false), (50_000, true)] {
        let (setting, rows) = serial_text_keys(limit);
        setting.run(|memory| {
            let set = setting.build(&rows, Purpose::Uniqueness, memory);
            assert_eq!(set.duplicates, Duplicates { keys: 1, rows: 2 });
            assert_eq!(memory.spilled_bytes() > 0, spills);
        });
    }
}

#[test]
fn the_further_rows_of_a_parent_in_a_bitmap_spill_too() {
    let setting =
        Setting { columns: vec![(Kind::Long, Hint::True)], ..serial_text_keys(200_000).0 };
    let rows = |count| (0..count).map(|row| Some(vec![row % 20_000])).collect_vec();
    setting.run(|memory| {
        let set = setting.build(&rows(90_000), Purpose::Parent, memory);
        assert!(set.dense.is_some() && memory.spilled_bytes() > 0);
        let probe = Probe::for_orphans(&set, Keep::All);
        setting.batches(&rows(20_000)).iter().for_each(|keys| probe.look_up(keys, 0).unwrap());
        assert_eq!(probe.finish().unwrap(), Found { extra_matches: 70_000, ..Found::default() });
    });
}

#[test]
fn a_spill_folder_that_cannot_be_written_is_named() {
    let (setting, rows) = serial_text_keys(0);
    let memory = Memory::new(0, "no-such-folder".into());
    let builder = KeySetBuilder::new(
        &Expected { rows: 0, is_slow_to_read: false, bounds: vec![None] },
        Purpose::Parent,
        &memory,
    );
    let inserted = setting
        .batches(&rows)
        .iter()
        .enumerate()
        .try_for_each(|(part, keys)| builder.insert(keys, part));
    assert!(inserted.unwrap_err().to_string().contains("no-such-folder"));
}

#[test]
fn common_words_are_counted_across_the_point_where_they_stop_being_few() {
    let (setting, _) = serial_text_keys(1 << 30);
    let setting = Setting { columns: vec![(Kind::Scattered, Hint::Absent)], ..setting };
    let few = || (0..9000).map(|serial| serial % 7);
    let rows: Vec<Row> =
        few().chain(0..60_000).chain(few()).map(|serial| Some(vec![serial])).collect();
    let found = setting.run(|memory| setting.build(&rows, Purpose::Uniqueness, memory).duplicates);
    assert_eq!(found, Duplicates { keys: 7, rows: 18_007 });
}

/// More of them than the threads' tallies hold, so that they reach the shared table. That runs out
/// of slots if too few rows were expected, and out of blocks if memory is short.
#[test]
fn long_keys_that_mostly_repeat_give_the_same_counts_and_examples_wherever_they_are_held() {
    let serials =
        (0..320_000).map(|row| row * 7919 % 160_000).chain((0..10_000).map(|row| row / 4));
    let rows: Vec<Row> = serials.map(|serial| Some(vec![serial])).collect();
    let settings = [
        (1 << 30, 400_000),
        (1 << 30, 100_001),
        (20 << 20, 400_000),
        (1 << 20, 400_000),
        (1 << 30, 0),
    ];
    let examples = settings.map(|(memory, expected_rows)| {
        let setting = Setting { expected_rows, threads: 4, ..serial_text_keys(memory).0 };
        setting.run(|memory| {
            let set = setting.build(&rows, Purpose::Uniqueness, memory);
            assert_eq!(set.duplicates, Duplicates { keys: 160_000, rows: 330_000 });
            let shown = set.repeated_rows(&setting.batches(&rows[..1000])[0], SAMPLES).unwrap();
            shown.into_iter().map(|(row, _)| row).collect_vec()
        })
    });
    assert!(!examples[0].is_empty() && examples.iter().all_equal());
}

#[test]
fn one_repeat_of_a_long_key_is_sought_only_near_the_parts_that_have_it() {
    let (setting, _) = serial_text_keys(1 << 30);
    let rows = (0..600_000).chain([300_500]).map(|serial| Some(vec![serial])).collect_vec();
    setting.run(|memory| {
        let set = setting.build(&rows, Purpose::Uniqueness, memory);
        assert_eq!(set.duplicates, Duplicates { keys: 1, rows: 2 });
        let parts = (0..=600).filter(|part| set.may_have_repeats_in(*part)).collect_vec();
        assert!(parts.contains(&300) && parts.contains(&600) && parts.len() < 150, "{parts:?}");
    });
}

#[test]
fn every_byte_of_a_text_key_counts() {
    let with_one_changed = |(length, at): (usize, usize)| {
        (0..length).map(|index| b'a' + u8::from(index == at)).collect_vec()
    };
    let places = (0..70).flat_map(|length| (0..=length).map(move |at| (length, at)));
    let texts = places.map(with_one_changed).collect_vec();
    let column = KeyColumn::Bytes(BinaryViewArray::from_slice_values(&texts));
    let memory = Memory::new(1 << 30, std::env::temp_dir());
    for columns in [vec![column.clone()], vec![column.clone(), column]] {
        let expected =
            Expected { rows: 0, is_slow_to_read: false, bounds: vec![None; columns.len()] };
        let builder = KeySetBuilder::new(&expected, Purpose::Parent, &memory);
        builder.insert(&Keys { columns, rows: texts.len(), present: None }, 0).unwrap();
        let Outcome::Finished(set) = builder.finish().unwrap() else { panic!("read twice") };
        assert_eq!(set.duplicates, Duplicates::default());
    }
}
