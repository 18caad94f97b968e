//! The fast path for simple records: checks one and puts it on a [`Tape`], without building anything.
//!
//! A simple record is well formed, and has no mixed content, comment, instruction, namespace declaration or declared
//! entity. The scanner gives up on any other, and [`super::parser`] then reads it and reports what is wrong with it.
//!
//! Each path of names is resolved once, and kept in a trie. A name nearly always follows the same one as last time, so
//! it is first matched as raw bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use quick_xml::escape::unescape;
use quick_xml::name::QName;

use super::names::Namespaces;
use super::tape::{Entry, Tape};
use crate::formats::infer::XML_TEXT;
use crate::value::bytes::{Block, Prefix};

/// Names past this many are probably data, and their records are left to the parser.
const MAX_NODES: usize = 1 << 13;
pub const MAX_DEPTH: usize = 64;

/// What the meaning of a record's names depends on: the prefixes in scope with their namespaces, and the namespace of
/// the record's parent.
pub type Scope = (Vec<(String, String)>, Option<usize>);

/// An element or an attribute at one path.
#[derive(Default)]
struct Node {
    /// `<name` for an element, and `name` for an attribute.
    opening: Prefix,
    end_tag: Prefix,
    is_simple: bool,
    /// Whether this is the attribute `xsi:nil`.
    is_nil: bool,
    /// The nodes of its attributes and children, by their openings.
    members: HashMap<Box<[u8]>, usize, foldhash::fast::RandomState>,
    /// The nodes that last came first inside it, and next after it.
    first_member: usize,
    successor: usize,
    /// The serial number of the element that it was last seen in, and its entry there.
    last_parent: u64,
    last_entry: usize,
}

#[derive(Default)]
pub struct Scanner {
    nodes: Vec<Node>,
    /// The key of each node in JSON.
    keys: Vec<Arc<str>>,
    /// The node of the records' parent in each scope.
    roots: HashMap<Scope, usize>,
    element_count: u64,
    tape: Tape,
    /// The nodes in the last record whose children alternate between different names.
    interleaved: Vec<usize>,
}

/// Where a record is: the names around it, and the last step of the path, which it has to match.
pub struct Context<'a> {
    pub namespaces: &'a Namespaces,
    pub step: &'a str,
    pub parent_namespace: Option<usize>,
}

/// An element whose members are being scanned.
struct Parent {
    node: usize,
    serial: u64,
    depth: usize,
    last_member: Option<usize>,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b':' | 0x80..)
}

/// The offset of the first byte from `offset` on that is not white space.
#[inline]
pub fn skip_space(bytes: &[u8], mut offset: usize) -> usize {
    while matches!(bytes.get(offset), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        offset += 1;
    }
    offset
}

/// The offset of the first `end` from `offset` on, and whether an ampersand or a control character comes before it.
#[inline(always)]
fn find_end(bytes: &[u8], mut offset: usize, end: u8) -> Option<(usize, bool)> {
    let mut has_special = false;
    while offset < bytes.len() {
        let block = Block::<32>::at(bytes, offset);
        let ends = block.find(end);
        has_special |= (block.find(b'&') | block.find_controls()) & ends.wrapping_sub(1) & !ends != 0;
        if ends != 0 {
            return Some((offset + ends.trailing_zeros() as usize, has_special));
        }
        offset += 32;
    }
    None
}

impl Scanner {
    /// The node under which the records of a scope are scanned.
    pub fn root(&mut self, scope: Scope) -> Option<usize> {
        if !self.roots.contains_key(&scope) {
            let root = self.add_node(Node::default(), "")?;
            self.roots.insert(scope.clone(), root);
        }
        self.roots.get(&scope).copied()
    }

    /// Scans the record that `bytes` start with. Returns its length and its entry, if it is complete and simple.
    pub fn record(&mut self, bytes: &[u8], root: usize, context: &Context) -> Option<(usize, usize)> {
        let entry = self.tape.entries.len();
        self.interleaved.clear();
        let mut parent = self.open(root, 0);
        let length = if bytes.first() == Some(&b'<') { self.element(bytes, 0, &mut parent, context) } else { None };
        let length = length.filter(|length| simdutf8::basic::from_utf8(&bytes[..*length]).is_ok());
        if length.is_none() {
            self.tape.entries.truncate(entry);
        }
        Some((length?, entry))
    }

    /// The names of the last record's elements whose children alternate between different names.
    pub fn interleaved(&self) -> impl Iterator<Item = &str> {
        self.interleaved.iter().map(|node| &*self.keys[*node])
    }

    /// Returns the tape of the records so far, and starts another.
    pub fn take_tape(&mut self) -> Tape {
        let entries = Vec::with_capacity(self.tape.entries.len() * 9 / 8);
        Tape { keys: self.keys.clone(), ..std::mem::replace(&mut self.tape, Tape { entries, ..Tape::default() }) }
    }

    fn open(&mut self, node: usize, depth: usize) -> Parent {
        self.element_count += 1;
        Parent { node, serial: self.element_count, depth, last_member: None }
    }

    /// Scans the element at `offset`, and returns the offset after it.
    fn element(&mut self, bytes: &[u8], offset: usize, parent: &mut Parent, context: &Context) -> Option<usize> {
        let (node, mut offset) = self.member(bytes, offset, parent, context)?;
        let entry = self.push_entry(node, parent);
        let mut own = self.open(node, parent.depth + 1);
        while !matches!(bytes.get(offset)?, b'>' | b'/') {
            let start = skip_space(bytes, offset);
            offset = match bytes.get(start)? {
                b'>' | b'/' => start,
                byte if start > offset && *byte != b'<' => self.attribute(bytes, start, entry, &mut own, context)?,
                _ => return None,
            };
        }
        let end = if bytes[offset] == b'>' {
            self.content(bytes, offset + 1, entry, &mut own, context)?
        } else {
            bytes[offset..].starts_with(b"/>").then_some(offset + 2)?
        };
        self.tape.entries[entry].end = self.tape.entries.len() as u32;
        Some(end)
    }

    /// Scans an element's text or children, and returns the offset after its end tag.
    #[inline(always)]
    fn content(
        &mut self,
        bytes: &[u8],
        start: usize,
        entry: usize,
        own: &mut Parent,
        context: &Context,
    ) -> Option<usize> {
        let (mut offset, has_special) = find_end(bytes, start, b'<')?;
        match bytes.get(offset + 1)? {
            b'/' => self.set_text(entry, bytes, start..offset, has_special, true)?,
            b'!' if offset == start => {
                let data = bytes[start..].strip_prefix(b"<![CDATA[")?;
                let first = bytes.len() - data.len();
                let last = first + memchr::memmem::find(data, b"]]>")?;
                self.set_text(entry, bytes, first..last, true, false)?;
                offset = last + 3;
            }
            _ => {
                offset = skip_space(bytes, start);
                while *bytes.get(offset)? == b'<' && *bytes.get(offset + 1)? != b'/' {
                    offset = skip_space(bytes, self.element(bytes, offset, own, context)?);
                }
            }
        }
        let end_tag = &self.nodes[own.node].end_tag;
        end_tag.is_prefix_of(&bytes[offset..]).then_some(offset + end_tag.length())
    }

    /// Scans the attribute at `offset`, and returns the offset after it.
    fn attribute(
        &mut self,
        bytes: &[u8],
        offset: usize,
        element: usize,
        parent: &mut Parent,
        context: &Context,
    ) -> Option<usize> {
        let (node, offset) = self.member(bytes, offset, parent, context)?;
        let [b'=', quote @ (b'"' | b'\''), ..] = bytes[offset..] else { return None };
        let (end, has_special) = find_end(bytes, offset + 2, quote)?;
        let value = &bytes[offset + 2..end];
        let is_duplicate = self.nodes[node].last_parent == parent.serial;
        if is_duplicate || has_special && (self.nodes[node].is_nil || value.iter().any(|byte| *byte < b' ')) {
            return None;
        }
        if self.nodes[node].is_nil {
            self.nodes[node].last_parent = parent.serial;
            self.tape.entries[element].is_nil = matches!(str::from_utf8(value).ok()?.trim(), "true" | "1");
        } else {
            let entry = self.push_entry(node, parent);
            self.set_text(entry, bytes, offset + 2..end, has_special, true)?;
        }
        Some(end + 1)
    }

    #[inline(always)]
    fn set_text(
        &mut self,
        entry: usize,
        bytes: &[u8],
        text: Range<usize>,
        has_special: bool,
        has_references: bool,
    ) -> Option<()> {
        if has_special {
            return self.set_special_text(entry, str::from_utf8(&bytes[text]).ok()?, has_references);
        }
        self.tape.entries[entry].text = text.start as u32..text.end as u32;
        Some(())
    }

    /// Normalizes a text's line ends and resolves its references. Indentation alone is no text.
    fn set_special_text(&mut self, entry: usize, written: &str, has_references: bool) -> Option<()> {
        if written.trim_ascii().is_empty() && written.contains(['\r', '\n']) {
            return Some(());
        }
        let normalized;
        let mut text = written;
        if written.contains('\r') {
            normalized = written.replace("\r\n", "\n").replace('\r', "\n");
            text = &normalized;
        }
        let text = if has_references { unescape(text).ok()? } else { text.into() };
        if text.trim_ascii().is_empty() && text.contains('\n') {
            return None;
        }
        let start = self.tape.unescaped.len() as u32;
        self.tape.unescaped.push_str(&text);
        self.tape.entries[entry].text = start..self.tape.unescaped.len() as u32;
        self.tape.entries[entry].is_unescaped = true;
        Some(())
    }

    /// Adds the entry of a member, and links it to the last sibling of its name.
    #[inline(always)]
    fn push_entry(&mut self, node: usize, parent: &mut Parent) -> usize {
        let entry = self.tape.entries.len();
        let known = &mut self.nodes[node];
        let is_repeat = known.last_parent == parent.serial;
        if is_repeat {
            self.tape.entries[known.last_entry].next_alike = entry as u32;
            if parent.last_member != Some(node) && self.interleaved.last() != Some(&parent.node) {
                self.interleaved.push(parent.node);
            }
        }
        known.last_parent = parent.serial;
        known.last_entry = entry;
        parent.last_member = Some(node);
        self.tape.entries.push(Entry { key: node as u32, end: entry as u32 + 1, is_repeat, ..Entry::default() });
        entry
    }

    /// Returns the node of the start tag or the attribute at `offset`, and the offset after its name.
    #[inline(always)]
    fn member(&mut self, bytes: &[u8], offset: usize, parent: &Parent, context: &Context) -> Option<(usize, usize)> {
        let rest = &bytes[offset..];
        let guess = match parent.last_member {
            Some(last) => self.nodes[last].successor,
            None => self.nodes[parent.node].first_member,
        };
        let Node { opening, is_simple, .. } = &self.nodes[guess];
        if *is_simple && opening.is_prefix_of(rest) && matches!(rest.get(opening.length())?, b'>' | b' ' | b'=' | b'/')
        {
            return Some((guess, offset + opening.length()));
        }
        let length = 1 + rest[1..].iter().position(|byte| !is_name_byte(*byte))?;
        let node = match self.nodes[parent.node].members.get(&rest[..length]) {
            Some(node) => *node,
            None => self.add_member(&rest[..length], parent, context)?,
        };
        match parent.last_member {
            Some(last) => self.nodes[last].successor = node,
            None => self.nodes[parent.node].first_member = node,
        }
        self.nodes[node].is_simple.then_some((node, offset + length))
    }

    #[cold]
    fn add_member(&mut self, opening: &[u8], parent: &Parent, context: &Context) -> Option<usize> {
        let written = str::from_utf8(opening).ok()?;
        let name = written.strip_prefix('<').unwrap_or(written);
        if name.is_empty() || !name.bytes().all(is_name_byte) || self.nodes.len() == MAX_NODES {
            return None;
        }
        let mut node = Node { opening: Prefix::new(opening.to_vec()), ..Node::default() };
        let namespaces = context.namespaces;
        // A declaration later in the tag could change what a name means, so only a namespace that has been met is safe.
        let key = if written.starts_with('<') {
            let resolved = namespaces.known_element(QName(name))?;
            node.end_tag = Prefix::new(format!("</{name}>").into_bytes());
            node.is_simple = match parent.depth {
                0 => namespaces.matches_step(context.step, QName(name), &resolved, context.parent_namespace),
                depth => depth < MAX_DEPTH,
            };
            resolved.text
        } else {
            node.is_nil = namespaces.is_nil(QName(name));
            node.is_simple = QName(name).as_namespace_binding().is_none();
            if node.is_nil || !node.is_simple { name.to_owned() } else { namespaces.known_attribute(QName(name))? }
        };
        let is_taken = self.nodes[parent.node].members.values().any(|other| *self.keys[*other] == key);
        node.is_simple &= !is_taken && key != XML_TEXT && key.bytes().all(|byte| byte == b'@' || is_name_byte(byte));
        let index = self.add_node(node, &key)?;
        self.nodes[parent.node].members.insert(opening.into(), index);
        Some(index)
    }

    fn add_node(&mut self, node: Node, key: &str) -> Option<usize> {
        if self.nodes.len() == MAX_NODES {
            return None;
        }
        self.nodes.push(node);
        self.keys.push(key.into());
        Some(self.nodes.len() - 1)
    }
}
