//! Guesses from some rows how many distinct keys a table has. It sizes tables, and decides no result.

/// How many distinct keys to make a table for, and how many if that one turns keys away. Without a
/// guess there is no table: runs are the better store unless keys mostly repeat.
pub(super) type Guesses = [Option<u64>; 2];

pub(super) const NO_GUESSES: Guesses = [None; 2];

/// The keys of some rows, how often they were met in all, and how many were met once and twice.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    rows: f64,
    keys: f64,
    times: f64,
    once: f64,
    twice: f64,
}

impl Seen {
    /// Each of `times` is how often a key was met. Rows that follow each other may count as once.
    /// Each key stands for `share` keys.
    pub fn new(rows: u64, times: impl Iterator<Item = u64>, share: u64) -> Self {
        let weight = |count: u64| (count * share) as f64;
        times.fold(Self { rows: weight(rows), ..Self::default() }, |seen, times| Self {
            keys: seen.keys + weight((times > 0).into()),
            times: seen.times + weight(times),
            once: seen.once + weight((times == 1).into()),
            twice: seen.twice + weight((times == 2).into()),
            ..seen
        })
    }

    /// How many all `rows` have if repeats are spread evenly, and how many if new keys keep coming.
    pub fn keys_among(self, rows: u64) -> Guesses {
        let Self { keys, times, once, twice, .. } = self;
        let high = (rows as f64 * (keys / self.rows).max(1.0 / 16.0)) as u64;
        // Chao's estimate, with a margin of two. It is far too low where a few keys have most rows,
        // which shows in a mean that the rare keys do not explain.
        let if_even = 2.0 * keys + once * once / twice.max(1.0);
        let is_skewed = times / keys > 2.0 * (1.0 + 2.0 * twice / once);
        let low = if once == keys || is_skewed { high } else { high.min(if_even as u64) };
        // After a low guess that was nearly as high, few keys are left.
        [Some(low), (high > low * 2).then_some(high)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::encode::scramble;
    use itertools::Itertools;

    fn low_guess(key_of: impl Fn(u64) -> u64) -> u64 {
        let times = (0..20_000).map(key_of).dedup().counts().into_values();
        Seen::new(20_000, times.map(|times| times as u64), 1).keys_among(10_000_000)[0].unwrap()
    }

    #[test]
    fn the_low_guess_has_room_for_keys_that_are_even_or_in_runs_or_skewed() {
        assert_eq!(low_guess(|row| row % 300), 600);
        assert!((200_000..600_000).contains(&low_guess(|row| (scramble(row) >> 20) % 200_000)));
        assert_eq!(low_guess(|row| row / 4), 2_500_000);
        assert!(low_guess(|row| if row % 4 == 0 { row } else { row % 100 }) >= 2_500_000);
    }
}
