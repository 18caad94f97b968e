//! DEFLATE on several threads, in the way of pigz: each block of the input is compressed by itself and ends on a whole
//! byte, so the results join into one stream. The blocks have a fixed size, and so the bytes do not depend on the threads.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use flate2::Compression;
use flate2::write::DeflateEncoder;

const BLOCK_BYTES: usize = 1 << 20;

/// The CRC-32 and the length of the bytes before compression.
#[derive(Clone, Default)]
pub struct Checksum {
    pub crc: crc32fast::Hasher,
    pub length: u64,
}

impl Checksum {
    pub fn append(&mut self, later: &Self) {
        self.crc.combine(&later.crc);
        self.length += later.length;
    }
}

type CompressedBlock = (Vec<u8>, Checksum);

/// Compresses one block. Another may follow it, since it does not end the stream.
pub fn compress_block(bytes: &[u8], level: Compression) -> io::Result<CompressedBlock> {
    let mut encoder = DeflateEncoder::new(Vec::with_capacity(bytes.len() / 4), level);
    encoder.write_all(bytes)?;
    encoder.flush()?;
    let mut crc = crc32fast::Hasher::new();
    crc.update(bytes);
    Ok((std::mem::take(encoder.get_mut()), Checksum { crc, length: bytes.len() as u64 }))
}

pub struct ParallelDeflater<W> {
    out: W,
    level: Compression,
    threads: usize,
    block: Vec<u8>,
    running: VecDeque<JoinHandle<io::Result<CompressedBlock>>>,
    checksum: Checksum,
}

impl<W: Write> ParallelDeflater<W> {
    pub fn new(out: W, level: Compression, threads: usize) -> Self {
        Self { out, level, threads, block: Vec::new(), running: VecDeque::new(), checksum: Checksum::default() }
    }

    /// Writes all that is left. The caller has to end the stream with a final block.
    pub fn finish(mut self) -> io::Result<(W, Checksum)> {
        let last = compress_block(&self.block, self.level)?;
        self.wait_until_running(0)?;
        self.append(last)?;
        Ok((self.out, self.checksum))
    }

    fn wait_until_running(&mut self, count: usize) -> io::Result<()> {
        while self.running.len() > count
            && let Some(oldest) = self.running.pop_front()
        {
            self.append(oldest.join().map_err(|_| io::Error::other("compression stopped"))??)?;
        }
        Ok(())
    }

    fn append(&mut self, (compressed, checksum): CompressedBlock) -> io::Result<()> {
        self.checksum.append(&checksum);
        self.out.write_all(&compressed)
    }
}

impl<W: Write> Write for ParallelDeflater<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK_BYTES {
            let block = std::mem::replace(&mut self.block, Vec::with_capacity(BLOCK_BYTES));
            let level = self.level;
            self.running.push_back(thread::Builder::new().spawn(move || compress_block(&block, level))?);
            self.wait_until_running(self.threads)?;
        }
        let count = bytes.len().min(BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// A block is not cut short, since that would change the bytes.
    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Starts a gzip file of one member, without a name or a time (RFC 1952).
pub fn start_gzip<W: Write>(mut out: W, threads: usize) -> io::Result<ParallelDeflater<W>> {
    out.write_all(&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff])?;
    Ok(ParallelDeflater::new(out, Compression::default(), threads))
}

pub fn finish_gzip<W: Write>(deflater: ParallelDeflater<W>) -> io::Result<W> {
    const EMPTY_FINAL_BLOCK: [u8; 2] = [3, 0];
    let (mut out, Checksum { crc, length }) = deflater.finish()?;
    out.write_all(&[&EMPTY_FINAL_BLOCK[..], &crc.finalize().to_le_bytes(), &(length as u32).to_le_bytes()].concat())?;
    Ok(out)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn gzip_is_one_member_with_the_same_bytes_for_any_threads_and_writes() {
        for length in [0, 1, BLOCK_BYTES, 2 * BLOCK_BYTES + 7] {
            let text: Vec<u8> = (0..length).map(|index| (index / 5000) as u8).collect();
            let compress = |threads, step| {
                let mut gzip = start_gzip(Vec::new(), threads).unwrap();
                text.chunks(step).try_for_each(|part| gzip.write_all(part)).unwrap();
                finish_gzip(gzip).unwrap()
            };
            let compressed = compress(1, 100_000);
            assert_eq!(compressed, compress(4, 3 * BLOCK_BYTES));
            let mut read = Vec::new();
            flate2::read::GzDecoder::new(&compressed[..]).read_to_end(&mut read).unwrap();
            assert!(read == text, "{length} bytes");
        }
    }
}
