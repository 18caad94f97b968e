//! The words of a column's name, from which new names are made.

/// The words of a name in lower case, without its namespace prefix or a leading `@` or `$`.
pub fn words(name: &str) -> Vec<String> {
    let name = name.trim_start_matches(['@', '$']);
    let local = match name.split_once(':') {
        Some((prefix, local)) if is_word(prefix) && local.starts_with(char::is_alphabetic) => local,
        _ => name,
    };
    let mut words = Vec::new();
    for part in local.split(|ch: char| ch.is_whitespace() || matches!(ch, '_' | '-' | '.')) {
        let chars: Vec<char> = part.chars().collect();
        let mut start = 0;
        for index in 1..=chars.len() {
            if index == chars.len() || starts_word(&chars, index) {
                words.push(chars[start..index].iter().collect::<String>().to_lowercase());
                start = index;
            }
        }
    }
    words
}

fn is_word(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.chars().all(char::is_alphanumeric)
}

/// Whether a word of camel case starts here, as at the `N` of `streetName` or the `V` of `UBLVersion`.
fn starts_word(chars: &[char], index: usize) -> bool {
    let rest = &chars[index + 1..];
    // The last letter of `IDs` is a plural, not the start of a word.
    let ends_acronym = rest.first().is_some_and(|next| next.is_lowercase()) && rest != ['s'];
    chars[index].is_uppercase()
        && (chars[index - 1].is_lowercase() || chars[index - 1].is_alphanumeric() && ends_acronym)
}

/// The singular of a name that ends in a regular English plural. Any other name is returned as it is.
pub fn singular(name: &str) -> String {
    const UNCHANGED: [&str; 9] = ["_s", "ss", "us", "sis", "ias", "ics", "news", "series", "species"];
    const ENDINGS: [(&str, &str); 10] = [
        ("movies", "movie"),
        ("cookies", "cookie"),
        ("statuses", "status"),
        ("aliases", "alias"),
        ("ies", "y"),
        ("sses", "ss"),
        ("xes", "x"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("s", ""),
    ];
    if name.len() < 3 || UNCHANGED.iter().any(|ending| name.ends_with(ending)) {
        return name.to_owned();
    }
    for (plural, single) in ENDINGS {
        if let Some(stem) = name.strip_suffix(plural) {
            return format!("{stem}{single}");
        }
    }
    name.to_owned()
}

pub fn plural(name: &str) -> String {
    if singular(name) != name {
        return name.to_owned();
    }
    match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if name.ends_with(['s', 'x']) || name.ends_with("ch") || name.ends_with("sh") => format!("{name}es"),
        _ => format!("{name}s"),
    }
}

/// What a column identifies, if it is named like an id: `order` for `Order ID`, and empty text for `id`.
pub fn identified_by(column: &str) -> Option<String> {
    const ID_WORDS: [&str; 9] = ["id", "uuid", "guid", "key", "number", "no", "nr", "ref", "#"];
    let mut words = words(column);
    let last = words.pop()?;
    ID_WORDS.contains(&last.as_str()).then(|| words.join("_"))
}
