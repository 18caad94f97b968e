//! Rewrites loosely written JSON as strict JSON while it is read, keeping every line where it is. A state machine
//! handles comments, single quotes, bare keys and trailing commas.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use crate::formats::io::input::Reader;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Outside strings and comments.
    #[default]
    Between,
    Text {
        quote: u8,
    },
    Escape {
        quote: u8,
    },
    /// After a slash, which may start a comment.
    Slash,
    LineComment,
    BlockComment,
    /// After a star in a block comment, which may end it.
    BlockCommentStar,
}

pub struct LenientReader {
    loose: BufReader<Reader>,
    rewriter: Rewriter,
}

#[derive(Default)]
struct Rewriter {
    state: State,
    /// A comma or a bare word, and the space after it, held back until the next token shows what it is.
    pending: Vec<u8>,
    strict: VecDeque<u8>,
}

impl LenientReader {
    pub fn new(loose: Reader) -> Self {
        Self { loose: BufReader::new(loose), rewriter: Rewriter::default() }
    }
}

impl Read for LenientReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rewriter.strict.is_empty() {
            let block = self.loose.fill_buf()?;
            let length = block.len();
            for byte in block {
                self.rewriter.push(*byte);
            }
            self.loose.consume(length);
            if length == 0 {
                self.rewriter.end();
                break;
            }
        }
        self.rewriter.strict.read(buffer)
    }
}

fn is_word_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'-' | b'+' | b'.' | 0x80..)
}

impl Rewriter {
    fn push(&mut self, byte: u8) {
        use State::*;
        self.state = match (self.state, byte) {
            (Between, b'/') => Slash,
            (Between, b'"' | b'\'') => self.emit(b"\"", Text { quote: byte }),
            (Between, _) => {
                self.push_between_tokens(byte);
                Between
            }
            (Text { quote }, _) if byte == quote => self.emit(b"\"", Between),
            (Text { quote }, b'\\') => Escape { quote },
            (Text { .. }, b'"') => self.emit(b"\\\"", self.state),
            (Text { .. }, _) => self.emit(&[byte], self.state),
            (Escape { quote }, b'\'') => self.emit(b"'", Text { quote }),
            (Escape { quote }, _) => self.emit(&[b'\\', byte], Text { quote }),
            (Slash, b'/') => LineComment,
            (Slash, b'*') => {
                self.push_between_tokens(b' ');
                BlockComment
            }
            (Slash, _) => self.emit(&[b'/', byte], Between),
            (LineComment | BlockComment | BlockCommentStar, b'\n') => {
                self.push_between_tokens(byte);
                if self.state == LineComment { Between } else { BlockComment }
            }
            (LineComment, _) => LineComment,
            (BlockComment | BlockCommentStar, b'*') => BlockCommentStar,
            (BlockCommentStar, b'/') => Between,
            (BlockComment | BlockCommentStar, _) => BlockComment,
        };
    }

    /// Outputs what is pending and then `bytes`, and returns `next`.
    fn emit(&mut self, bytes: &[u8], next: State) -> State {
        self.strict.extend(self.pending.drain(..));
        self.strict.extend(bytes);
        next
    }

    fn push_between_tokens(&mut self, byte: u8) {
        let holds_word = self.pending.first().is_some_and(|first| is_word_part(*first));
        let continues_word = is_word_part(byte) && self.pending.last().is_some_and(|last| is_word_part(*last));
        if continues_word || byte.is_ascii_whitespace() && !self.pending.is_empty() {
            return self.pending.push(byte);
        }
        if holds_word && byte == b':' {
            self.pending.insert(self.pending.trim_ascii_end().len(), b'"');
            self.pending.insert(0, b'"');
        } else if self.pending.first() == Some(&b',') && matches!(byte, b']' | b'}') {
            self.pending[0] = b' ';
        }
        self.strict.extend(self.pending.drain(..));
        if is_word_part(byte) || byte == b',' { self.pending.push(byte) } else { self.strict.push_back(byte) }
    }

    /// Ends the input. A comment that is never closed may have swallowed records, so it is left in to cause an error.
    fn end(&mut self) {
        let is_unclosed = matches!(self.state, State::Slash | State::BlockComment | State::BlockCommentStar);
        self.state = self.emit(if is_unclosed { b"/*" } else { b"" }, State::Between);
    }
}
