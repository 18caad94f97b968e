//! An element of the record being read, and the JSON that it becomes.

use std::collections::HashMap;

use super::names::ElementName;
use crate::diagnostics::messages;
use crate::formats::infer::XML_TEXT;
use crate::value::number::Number;
use crate::value::print::json_string;

/// Marks where an empty element, such as `<br/>`, separates two words in a record's mixed text.
pub const BREAK: char = '\0';

/// This many members are searched linearly, which is quicker than hashing their names.
const UNHASHED_MEMBERS: usize = 16;

#[derive(Default)]
pub struct Element {
    /// The attributes and children, grouped by name.
    members: Vec<Member>,
    /// The index of each member after the first [`UNHASHED_MEMBERS`].
    later_members: Option<HashMap<String, usize, foldhash::fast::RandomState>>,
    /// The element's own text, without that of its children.
    text: String,
    /// How many line breaks in `text` are written as character references, which indentation never is.
    pub escaped_line_breaks: usize,
    /// Where its content starts in the record's mixed text.
    pub start: usize,
    /// Whether it has `xsi:nil`.
    pub is_nil: bool,
    /// The index of the member that the last child belongs to.
    last_child: Option<usize>,
    /// Whether a name came again after a different one.
    pub is_interleaved: bool,
    /// The length of `text` when the last child ended.
    text_before_last_child: usize,
    /// Whether words share a line with a child, or stand on both sides of one.
    has_inline_children: bool,
}

/// The values of one name as JSON, separated by commas.
struct Member {
    name: String,
    json: Vec<u8>,
    count: usize,
    namespace: usize,
}

/// What ends a run of text inside an element.
#[derive(PartialEq)]
enum Boundary {
    NextChild,
    End,
}

impl Element {
    pub fn new(start: usize) -> Self {
        Self { start, ..Self::default() }
    }

    pub fn add_text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn add_attribute(&mut self, name: String, value: &str) {
        let index = self.member(ElementName { text: name, namespace: 0 });
        json_string(value, &mut self.members[index].json);
    }

    /// Adds a finished child. `mixed_text` is all the text inside it.
    pub fn add_child(&mut self, name: ElementName, child: Self, mixed_text: &str) {
        self.note_text_since_child(Boundary::NextChild);
        let index = self.member(name);
        self.is_interleaved |= self.members[index].count > 1 && self.last_child != Some(index);
        self.last_child = Some(index);
        self.text_before_last_child = self.text.len();
        child.write(mixed_text, &mut self.members[index].json);
    }

    /// Checks whether the text since the last child makes this element mixed content.
    fn note_text_since_child(&mut self, up_to: Boundary) {
        let (earlier, recent) = self.text.split_at(self.text_before_last_child);
        if self.has_inline_children || recent.trim_ascii().is_empty() {
            return;
        }
        let space_before = &recent[..recent.len() - recent.trim_ascii_start().len()];
        let space_after = &recent[recent.trim_ascii_end().len()..];
        self.has_inline_children = !earlier.trim_ascii().is_empty()
            || self.last_child.is_some() && !space_before.contains('\n')
            || up_to == Boundary::NextChild && !space_after.contains('\n');
    }

    /// Makes room for one more value of a name, and returns the index of its member. If two namespaces have the same
    /// name, the later one gets a number.
    fn member(&mut self, name: ElementName) -> usize {
        let ElementName { mut text, namespace } = name;
        let is_foreign = |index: usize| self.members[index].namespace != namespace;
        let mut found = self.find(&text);
        if found.is_some_and(is_foreign) {
            text = messages::unused_name(&text, |text| self.find(text).is_some_and(is_foreign));
            found = self.find(&text);
        }
        if let Some(index) = found {
            self.members[index].json.push(b',');
            self.members[index].count += 1;
            return index;
        }
        let index = self.members.len();
        if index >= UNHASHED_MEMBERS {
            self.later_members.get_or_insert_default().insert(text.clone(), index);
        }
        self.members.push(Member { name: text, json: Vec::with_capacity(64), count: 1, namespace });
        index
    }

    fn find(&self, name: &str) -> Option<usize> {
        let among_first = self.members.iter().take(UNHASHED_MEMBERS).position(|member| member.name == name);
        among_first.or_else(|| self.later_members.as_ref()?.get(name).copied())
    }

    /// Returns the element's text. Mixed content, as in `Take <b>2</b> tablets`, includes the words of the children, in
    /// order.
    fn value(&mut self, mixed_text: &str) -> String {
        let has_children = self.last_child.is_some();
        let is_indented = || self.text.matches('\n').count() > self.escaped_line_breaks;
        if self.text.trim_ascii().is_empty() && (has_children || is_indented()) {
            return String::new();
        }
        self.note_text_since_child(Boundary::End);
        let is_lone_number = || Number::parse(self.text.trim_ascii()).is_some() && mixed_text.starts_with(&self.text);
        if !has_children || !self.has_inline_children || is_lone_number() {
            return std::mem::take(&mut self.text);
        }
        let mut text = String::with_capacity(mixed_text.len());
        for piece in mixed_text.split(BREAK).filter(|piece| !piece.is_empty()) {
            if !text.is_empty() && !text.ends_with(char::is_whitespace) && !piece.starts_with(char::is_whitespace) {
                text.push(' ');
            }
            text.push_str(piece);
        }
        text
    }

    pub fn is_mixed_content(&self) -> bool {
        self.has_inline_children
    }

    /// Writes the element as a JSON string, or as an object if it has attributes or children.
    pub fn write(mut self, mixed_text: &str, out: &mut Vec<u8>) {
        let text = self.value(mixed_text);
        match (self.members.is_empty(), text.is_empty()) {
            (true, true) if self.is_nil => return out.extend_from_slice(b"null"),
            (true, _) => return json_string(&text, out),
            (false, false) => self.add_attribute(XML_TEXT.into(), &text),
            (false, true) => {}
        }
        for (index, Member { name, json, count, .. }) in self.members.iter().enumerate() {
            out.push(if index == 0 { b'{' } else { b',' });
            json_string(name, out);
            out.extend_from_slice(if *count > 1 { b":[" } else { b":" });
            out.extend_from_slice(json);
            if *count > 1 {
                out.push(b']');
            }
        }
        out.push(b'}');
    }
}
