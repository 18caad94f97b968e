//! Guesses which of a table's columns is a missing one under a new name, from its name, its position and its type.

use super::aliases::folded;
use super::survey::Layout;
use crate::value::Type;

/// A column of a table that may be one that the table lacks.
struct Candidate<'a> {
    name: &'a str,
    missing: &'a str,
    score: f64,
}

/// Pairs of a name in a table and the column that it would be read as.
pub type Renames = Vec<(String, String)>;

/// Proposes ways to read `table` so that it has the `missing` columns, the likeliest first. The first covers as many of
/// them as it can, and the others are alternatives for the first column.
///
/// A candidate is a column that no table in `others` has beside the missing one. A `required` column is in use under its
/// own name, and so is none.
pub fn propose(table: &Layout, missing: &[&str], others: &[&Layout], required: &[String]) -> Vec<Renames> {
    const MAX_ALTERNATIVES: usize = 2;
    // A candidate that is further than this behind the best one would only distract from it.
    const MAX_LEAD: f64 = 2.0;
    // Every pair is compared, and a table that differs in more columns than this is another table.
    const MAX_COLUMNS: usize = 50;
    let mut candidates = Vec::new();
    for missing in missing.iter().take(MAX_COLUMNS) {
        let holders: Vec<&Layout> = others.iter().copied().filter(|other| other.contains_key(*missing)).collect();
        let own = table.keys().filter(|name| holders.iter().all(|holder| !holder.contains_key(*name)));
        for name in own.take(MAX_COLUMNS) {
            let score = score(table, name, missing, holders.first().copied());
            if score > 0.0 && (!required.contains(name) || folded(name) == folded(missing)) {
                candidates.push(Candidate { name, missing, score });
            }
        }
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut best: Vec<&Candidate> = Vec::new();
    let mut spare = Vec::new();
    for candidate in &candidates {
        if best.iter().all(|taken| taken.name != candidate.name && taken.missing != candidate.missing) {
            best.push(candidate);
        } else if missing.first() == Some(&candidate.missing)
            && best.iter().all(|taken| taken.missing != candidate.missing || taken.score - candidate.score <= MAX_LEAD)
        {
            spare.push(vec![candidate]);
        }
    }
    if best.is_empty() {
        return vec![];
    }
    best.sort_by_key(|candidate| table.get_index_of(candidate.name));
    let pair = |candidate: &Candidate| {
        // Where the flow's name fits both spellings, the more common one stays.
        let count = |name: &str| others.iter().filter(|other| other.contains_key(name)).count();
        let Candidate { name, missing, .. } = *candidate;
        let keeps_own = required.iter().any(|column| column == name) && count(name) >= count(missing);
        if keeps_own { (missing.to_owned(), name.to_owned()) } else { (name.to_owned(), missing.to_owned()) }
    };
    let proposals = [best].into_iter().chain(spare.into_iter().take(MAX_ALTERNATIVES));
    proposals.map(|proposal| proposal.into_iter().map(pair).collect()).collect()
}

/// The evidence that `name` is `missing`, which `holder` has. It is positive if the two are worth proposing.
fn score(table: &Layout, name: &str, missing: &str, holder: Option<&Layout>) -> f64 {
    let mut score = 4.0 * name_similarity(name, missing);
    let Some(holder) = holder else { return score };
    let (index, _, ty) = table.get_full(name).expect("a candidate is a column of the table");
    let (held_index, _, held_type) = holder.get_full(missing).expect("a holder has the column");
    // A neighbour in common shows the position even where another column was added before both.
    let has_same_neighbour = [-1, 1].into_iter().any(|offset| {
        let neighbour = column_beside(table, index, offset);
        neighbour.is_some() && neighbour == column_beside(holder, held_index, offset)
    });
    if index == held_index || has_same_neighbour {
        score += 2.0;
    }
    if *ty != Type::Null && *held_type != Type::Null {
        let are_alike =
            ty == held_type || ty.is_number() && held_type.is_number() || ty.is_datetime() && held_type.is_datetime();
        score += if are_alike { 1.0 } else { -1.0 };
    }
    score
}

fn column_beside(table: &Layout, index: usize, offset: isize) -> Option<&String> {
    Some(table.get_index(index.checked_add_signed(offset)?)?.0)
}

/// 1 for names that differ only in case, spaces or punctuation, less for an abbreviation, a shared word or a typo, and 0
/// for unrelated names.
pub fn name_similarity(a: &str, b: &str) -> f64 {
    let words = |name: &str| -> Vec<String> {
        name.split(|ch: char| !ch.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let mut both = [words(a), words(b)];
    both.sort_by_key(|words| words.concat().len());
    let [short_words, long_words] = &both;
    let short = short_words.concat();
    let long = long_words.concat();
    if short == long {
        return 1.0;
    }
    let mut letters = long.chars();
    let is_abbreviation =
        short.chars().next() == long.chars().next() && short.chars().all(|ch| letters.any(|letter| letter == ch));
    if is_abbreviation || strsim::normalized_damerau_levenshtein(&short, &long) >= 0.75 {
        0.75
    } else if short_words.iter().any(|word| word.len() > 2 && long_words.contains(word)) {
        0.6
    } else {
        0.0
    }
}
