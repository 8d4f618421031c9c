//! Reads a stream ahead on a thread of its own. Only one core can decompress a file, so that one
//! must never wait for the parsing.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, Sender, channel};

const BLOCKS_AHEAD: usize = 8;

/// The thread ends with the stream, or after one more block once this is dropped.
pub struct Background {
    current: Cursor<Vec<u8>>,
    /// An empty block is the end. A thread that stops without one has failed.
    filled: Receiver<io::Result<Vec<u8>>>,
    spent: Sender<Vec<u8>>,
    is_at_end: bool,
}

impl Background {
    pub fn start(mut stream: impl Read + Send + 'static, block_size: usize) -> io::Result<Self> {
        let ((spent, recycled), (deliver, filled)) = (channel(), channel());
        std::thread::Builder::new().spawn(move || {
            for mut block in std::iter::repeat_n(Vec::new(), BLOCKS_AHEAD).chain(recycled) {
                block.resize(block_size, 0);
                let read = stream.read(&mut block).inspect(|length| block.truncate(*length));
                let is_last = !matches!(read, Ok(1..));
                if deliver.send(read.map(|_| block)).is_err() || is_last {
                    return;
                }
            }
        })?;
        Ok(Self { current: Cursor::default(), filled, spent, is_at_end: false })
    }
}

impl Read for Background {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() && !self.is_at_end {
            let block =
                self.filled.recv().map_err(|_| io::Error::other("decompressing failed"))??;
            self.is_at_end = block.is_empty();
            let spent = std::mem::replace(&mut self.current, Cursor::new(block));
            self.spent.send(spent.into_inner()).ok();
        }
        self.current.read(into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text() -> Cursor<Vec<u8>> {
        Cursor::new((0..=u8::MAX).cycle().take(5000).collect())
    }

    struct Broken(fn() -> io::Result<usize>);

    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            self.0()
        }
    }

    #[test]
    fn every_byte_arrives_in_order() {
        let mut read = Vec::new();
        Background::start(text(), 7).unwrap().read_to_end(&mut read).unwrap();
        assert_eq!(read, text().into_inner());
    }

    #[test]
    fn an_error_or_a_panic_is_never_taken_for_the_end() {
        for broken in [Broken(|| Err(io::Error::other("cut"))), Broken(|| panic!("cut"))] {
            let mut read = Vec::new();
            assert!(
                Background::start(text().chain(broken), 7).unwrap().read_to_end(&mut read).is_err()
            );
            assert_eq!(read, text().into_inner());
        }
    }
}
