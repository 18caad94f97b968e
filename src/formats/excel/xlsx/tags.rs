//! A minimal cursor over the XML of a sheet. Each method returns `None` on markup that it does not expect.

use std::borrow::Cow;

use quick_xml::escape::unescape;

pub struct Tags<'a> {
    xml: &'a str,
    offset: usize,
}

impl<'a> Tags<'a> {
    pub fn new(xml: &'a str) -> Self {
        Self { xml, offset: 0 }
    }

    pub fn rest(&self) -> &'a str {
        &self.xml[self.offset..]
    }

    #[inline(always)]
    fn bytes(&self) -> &'a [u8] {
        &self.xml.as_bytes()[self.offset..]
    }

    /// Consumes white space, and then `markup` if that comes next.
    #[inline(always)]
    pub fn eat(&mut self, markup: &str) -> bool {
        while self.bytes().first().is_some_and(u8::is_ascii_whitespace) {
            self.offset += 1;
        }
        let is_next = self.bytes().starts_with(markup.as_bytes());
        if is_next {
            self.offset += markup.len();
        }
        is_next
    }

    #[inline(always)]
    pub fn expect(&mut self, markup: &str) -> Option<()> {
        self.eat(markup).then_some(())
    }

    /// Consumes the start of a tag, such as `<row`, unless the name goes on.
    #[inline(always)]
    pub fn open(&mut self, opening: &str) -> bool {
        if !self.eat(opening) {
            return false;
        }
        let is_whole = matches!(self.bytes().first(), Some(b' ' | b'>' | b'/'));
        if !is_whole {
            self.offset -= opening.len();
        }
        is_whole
    }

    /// Consumes the bytes before the next `end`, which is usually near.
    #[inline(always)]
    fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let bytes = self.bytes();
        let length = bytes.iter().position(|byte| *byte == end)?;
        self.offset += length;
        Some(&bytes[..length])
    }

    /// Visits the attributes up to the end of a start tag. Returns whether the element has content.
    #[inline(always)]
    pub fn attributes(&mut self, mut visit: impl FnMut(&'a [u8], &'a [u8])) -> Option<bool> {
        loop {
            let name = match self.bytes() {
                [b'>', ..] => {
                    self.offset += 1;
                    return Some(true);
                }
                [b' ', b'a'..=b'z', b'=', b'"', ..] => {
                    let name = &self.bytes()[1..2];
                    self.offset += 4;
                    name
                }
                [b' ', b'a'..=b'z', ..] => {
                    self.offset += 1;
                    let name =
                        self.until(b'=').filter(|name| !name.iter().any(|byte| matches!(byte, 0..=b' ' | b'>')))?;
                    self.expect("=\"")?;
                    name
                }
                _ => return self.expect("/>").map(|()| false),
            };
            visit(name, self.until(b'"')?);
            self.offset += 1;
        }
    }

    /// Consumes a short text as it is written.
    #[inline(always)]
    pub fn raw_text(&mut self) -> Option<&'a str> {
        let start = self.offset;
        self.until(b'<')?;
        Some(&self.xml[start..self.offset])
    }

    /// Consumes a text of any length as it is written.
    pub fn long_text(&mut self) -> Option<&'a str> {
        let text = &self.rest()[..memchr::memchr(b'<', self.bytes())?];
        self.offset += text.len();
        Some(text)
    }

    /// Consumes the formatting of a run of text, which has only empty elements, up to and including `end`.
    pub fn skip_empty_elements(&mut self, end: &str) -> Option<()> {
        while !self.eat(end) {
            self.expect("<")?;
            self.offset += self.bytes().iter().position(|byte| !byte.is_ascii_alphabetic())?;
            if self.attributes(|_, _| {})? {
                return None;
            }
        }
        Some(())
    }
}

/// Normalizes a text's line ends and resolves its references.
pub fn resolved(written: &str) -> Option<Cow<'_, str>> {
    if memchr::memchr2(b'&', b'\r', written.as_bytes()).is_none() {
        return Some(written.into());
    }
    Some(unescape(&written.replace("\r\n", "\n").replace('\r', "\n")).ok()?.into_owned().into())
}

/// Appends a text, with each of Excel's escapes, such as `_x000D_`, replaced by its character.
pub fn push_unescaped(mut text: &str, out: &mut String) -> Option<()> {
    while let Some(start) = memchr::memchr(b'_', text.as_bytes()) {
        out.push_str(&text[..start]);
        text = &text[start..];
        match text.as_bytes().first_chunk::<7>() {
            Some([_, b'x', digits @ .., b'_']) if digits.iter().all(u8::is_ascii_hexdigit) => {
                out.push(char::from_u32(u32::from_str_radix(&text[2..6], 16).ok()?)?);
                text = &text[7..];
            }
            _ => {
                out.push('_');
                text = &text[1..];
            }
        }
    }
    out.push_str(text);
    Some(())
}
