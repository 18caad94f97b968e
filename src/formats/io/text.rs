//! Decodes bytes to UTF-8 text. `chardetng` detects the encoding and `encoding_rs` decodes it.

use std::collections::HashSet;
use std::io::{self, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, WINDOWS_1252};

use crate::diagnostics::{Error, Result};

const BLOCK_BYTES: usize = 1 << 16;

/// Replaces bytes that do not decode. It is never valid UTF-8, so its record is reported with its line.
const INVALID_BYTE: u8 = 0xff;

pub fn encoding_named(label: &str) -> Result<&'static Encoding> {
    let unknown =
        || Error::invalid(format!("no encoding \"{label}\"")).with_hint("Try utf-8, utf-16le or windows-1252");
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)
}

/// A reader that gives UTF-8, whatever the encoding of its input.
pub struct TextReader<R> {
    bytes: R,
    state: State,
    /// Text that has been decoded and not yet read.
    decoded: Cursor<Vec<u8>>,
    is_guess: bool,
    on_guess: Box<dyn Fn(&'static Encoding) + Send>,
}

enum State {
    /// Nothing has been read. This holds the encoding that was given, if any.
    Start(Option<&'static Encoding>),
    /// ASCII reads the same in every encoding, so the guess waits for the first other byte.
    Ascii,
    /// The bytes pass through unchecked, since the readers validate UTF-8 themselves, in parallel.
    Utf8,
    Decoding(Decoder),
    Ended,
}

impl<R: Read> TextReader<R> {
    /// A byte order mark wins over `encoding`.
    pub fn new(bytes: R, encoding: Option<&'static Encoding>) -> Self {
        Self {
            bytes,
            state: State::Start(encoding),
            decoded: Cursor::default(),
            is_guess: false,
            on_guess: Box::new(|_| {}),
        }
    }

    /// Calls `report` if the text turns out to be in an encoding other than UTF-8 that nothing named.
    pub fn on_guess(self, report: impl Fn(&'static Encoding) + Send + 'static) -> Self {
        Self { on_guess: Box::new(report), ..self }
    }

    /// Reads up to `count` more bytes into `block`, and returns whether the input has ended.
    fn extend(&mut self, block: &mut Vec<u8>, count: usize) -> io::Result<bool> {
        Ok(self.bytes.by_ref().take(count as u64).read_to_end(block)? < count)
    }

    fn decode_as(&mut self, encoding: &'static Encoding) {
        self.state =
            if encoding == UTF_8 { State::Utf8 } else { State::Decoding(encoding.new_decoder_without_bom_handling()) };
    }

    /// Decodes `block` and some more of the input.
    fn fill(&mut self, mut block: Vec<u8>) -> io::Result<()> {
        let mut is_last = self.extend(&mut block, BLOCK_BYTES)?;
        if let State::Start(given) = self.state {
            let mark = Encoding::for_bom(&block);
            block.drain(..mark.map_or(0, |(_, length)| length));
            match mark.map(|(encoding, _)| encoding).or(given) {
                Some(encoding) => self.decode_as(encoding),
                None => self.state = State::Ascii,
            }
        }
        if matches!(self.state, State::Ascii) && !block.is_ascii() {
            is_last = self.extend(&mut block, BLOCK_BYTES)?;
            let encoding = guess(&block);
            if encoding != UTF_8 {
                (self.on_guess)(encoding);
                self.is_guess = true;
            }
            self.decode_as(encoding);
        }
        if let State::Decoding(decoder) = &mut self.state {
            block = decode(decoder, &block, is_last);
            if self.is_guess {
                invalidate_controls(&mut block);
            }
        }
        self.decoded = Cursor::new(block);
        if is_last {
            self.state = State::Ended;
        }
        Ok(())
    }
}

impl<R: Read> Read for TextReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            match self.state {
                State::Ended => return Ok(0),
                State::Utf8 => return self.bytes.read(buffer),
                State::Ascii => {
                    let count = self.bytes.read(buffer)?;
                    if buffer[..count].is_ascii() {
                        return Ok(count);
                    }
                    self.fill(buffer[..count].to_vec())?;
                }
                State::Start(_) | State::Decoding(_) => self.fill(vec![])?,
            }
        }
    }
}

/// Guesses the encoding. The first line that is not ASCII decides whether the text is UTF-8. A damaged byte further on
/// is therefore an error, and does not turn every accent in the file into two other letters.
fn guess(block: &[u8]) -> &'static Encoding {
    const CONTEXT_BYTES: usize = 16;
    let first = Encoding::ascii_valid_up_to(block);
    let evidence = &block[first..block.len().min(first + BLOCK_BYTES)];
    let line = evidence.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let is_utf8 = match str::from_utf8(line) {
        Ok(_) => true,
        // The evidence may end in the middle of a character.
        Err(error) => error.error_len().is_none() && line.len() == BLOCK_BYTES,
    };
    if is_utf8 {
        return UTF_8;
    }
    let words = without_symbols(&block[first.saturating_sub(CONTEXT_BYTES)..first + evidence.len()]);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&words, false);
    // A few letters cannot distinguish Latin alphabets, so the detector is then given a Western top-level domain as a hint.
    let has_few_letters = words.iter().filter(|byte| !byte.is_ascii()).collect::<HashSet<_>>().len() <= 3;
    let encoding = detector.guess(has_few_letters.then_some(b"uk"), Utf8Detection::Deny);
    if has_few_letters && !encoding.is_single_byte() { WINDOWS_1252 } else { encoding }
}

/// Blanks out lone symbols. The detector is made for prose, and takes the £ of `£3.50` or the ° of `20°C` for a letter
/// of another language.
fn without_symbols(text: &[u8]) -> Vec<u8> {
    let mut text = text.to_vec();
    for word in text.split_mut(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic()) {
        if word.len() <= 2 && word.iter().filter(|byte| !byte.is_ascii()).count() == 1 {
            for byte in word.iter_mut().filter(|byte| !byte.is_ascii()) {
                *byte = b' ';
            }
        }
    }
    text
}

/// Makes C1 control characters invalid. The library gives one for a byte that a code page does not use, which shows
/// that a guess was wrong.
fn invalidate_controls(text: &mut [u8]) {
    for index in 1..text.len() {
        if matches!(text[index - 1..=index], [0xc2, 0x80..0xa0]) {
            text[index - 1] = INVALID_BYTE;
        }
    }
}

fn decode(decoder: &mut Decoder, mut bytes: &[u8], is_last: bool) -> Vec<u8> {
    // No byte takes more than three in UTF-8, and the decoder may hold the start of a character from the last block.
    let mut text = vec![0; bytes.len() * 3 + 16];
    let mut length = 0;
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut text[length..], is_last);
        bytes = &bytes[read..];
        length += written;
        if result == DecoderResult::InputEmpty {
            text.truncate(length);
            return text;
        }
        text[length] = INVALID_BYTE;
        length += 1;
    }
}
