//! What a reply says of itself: that there are further pages, or that something went wrong.

use jiter::{Jiter, JiterResult, Peek};

use crate::words;

const DEEPEST: usize = 6;

/// Each is the path of the first key that says so.
#[derive(Default)]
pub struct Signs {
    /// A flag that there is more.
    pub more: Option<String>,
    /// A flag that there is not.
    pub end: Option<String>,
    /// A link, a cursor or a count that may mean more.
    pub hint: Option<String>,
    pub complaint: Option<String>,
}

impl Signs {
    /// What is not a JSON object has none.
    pub fn of(body: &[u8]) -> Self {
        let mut signs = Self::default();
        _ = signs.look(&mut Jiter::new(body), body, "", 1);
        signs
    }

    fn look(&mut self, reader: &mut Jiter, body: &[u8], above: &str, depth: usize) -> JiterResult<()> {
        let (mut key, mut total, mut size) = (reader.next_object()?.map(str::to_owned), None, None);
        while let Some(name) = key {
            let word: String = name.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect();
            let (path, peek, start) = (format!("{above}{name}"), reader.peek()?, reader.current_index());
            match peek {
                Peek::Object if depth < DEEPEST => self.look(reader, body, &format!("{path}."), depth + 1)?,
                _ => reader.known_skip(peek)?,
            }
            let json = &body[start..reader.current_index()];
            let is_told = ![&b"null"[..], b"[]", b"{}", b"false", b"\"\"", b"0"].contains(&json);
            let number = || str::from_utf8(json).ok()?.parse::<u64>().ok();
            let is_pointer =
                word.starts_with("next") || ["nextlink", "cursor", "pagetoken"].iter().any(|it| word.ends_with(it));
            match word.as_str() {
                "error" | "errors" if depth == 1 && is_told => {
                    self.complaint = Some(words::one_line(&String::from_utf8_lossy(json), 200))
                }
                "hasmore" | "hasnext" | "hasnextpage" => {
                    _ = if is_told { &mut self.more } else { &mut self.end }.get_or_insert(path)
                }
                "total" | "totalcount" | "totalresults" => total = number().zip(Some(path)),
                "limit" | "perpage" | "pagesize" | "maxresults" => size = number(),
                "totalpages" | "pagecount" | "lastpage" if number() > Some(1) => _ = self.hint.get_or_insert(path),
                _ if is_pointer && is_told => _ = self.hint.get_or_insert(path),
                _ => {}
            }
            key = reader.next_key()?.map(str::to_owned);
        }
        if let Some((_, path)) = total.filter(|(total, _)| size.is_some_and(|size| *total > size)) {
            self.hint.get_or_insert(path);
        }
        Ok(())
    }
}
