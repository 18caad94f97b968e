//! Notices a reply that speaks of further pages when no setting says how to get them.

use jiter::{Jiter, JiterResult, Peek};

/// APIs that page keep their pages well below this.
pub const LARGEST_PAGE: u64 = 64 << 20;
const DEEPEST: usize = 3;
/// How such a key ends, in small letters and without signs.
const ENDINGS: [&str; 9] =
    ["next", "nextlink", "nexturl", "nextpage", "nextpageurl", "cursor", "pagetoken", "nexttoken", "hasmore"];

pub fn note(body: &[u8]) -> Option<String> {
    let path = sign_of_more(&mut Jiter::new(body), 1).ok()??;
    Some(format!("only one page was read, but its {path} points to more. Set next, cursor or page_parameter"))
}

fn sign_of_more(reader: &mut Jiter, depth: usize) -> JiterResult<Option<String>> {
    let mut key = reader.next_object()?.map(str::to_owned);
    while let Some(name) = key {
        let letters: String = name.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect();
        let is_telling = ENDINGS.iter().any(|ending| letters.ends_with(ending));
        match reader.peek()? {
            Peek::Object | Peek::True if is_telling => return Ok(Some(name)),
            Peek::String if is_telling => {
                if !reader.known_str()?.is_empty() {
                    return Ok(Some(name));
                }
            }
            Peek::Object if depth < DEEPEST => {
                if let Some(below) = sign_of_more(reader, depth + 1)? {
                    return Ok(Some(format!("{name}.{below}")));
                }
            }
            number if is_telling && number.is_num() => return Ok(Some(name)),
            other => reader.known_skip(other)?,
        }
        key = reader.next_key()?.map(str::to_owned);
    }
    Ok(None)
}
