//! Joins pieces and literal text into the wanted values, by Dijkstra's algorithm over the positions in all the examples.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use super::search::{Candidate, Piece, as_text};
use crate::value::quote_text;

const JOIN_COST: u32 = 3;
const MAX_STATES: usize = 20_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// The index of a piece.
    Piece(usize),
    Literal(String),
}

/// Returns the cheapest expression that has at least one piece.
pub fn cheapest(pieces: &[Piece], wanted: &[&str]) -> Option<Candidate> {
    // Punctuation is usually typed, and letters usually come from the row. Examples that agree are evidence otherwise.
    let letter_cost = if wanted.iter().all(|other| *other == wanted[0]) { 24 } else { 11 };
    let mut queue = BinaryHeap::from([Reverse((0, vec![0; wanted.len()], Vec::<Part>::new()))]);
    let mut visited = HashSet::new();
    while let Some(Reverse((cost, offsets, parts))) = queue.pop()
        && visited.len() < MAX_STATES
    {
        let has_piece = parts.iter().any(|part| matches!(part, Part::Piece(_)));
        if !visited.insert((offsets.clone(), has_piece)) {
            continue;
        }
        let rests: Vec<&str> = wanted.iter().zip(&offsets).map(|(text, offset)| &text[*offset..]).collect();
        if has_piece && rests.iter().all(|rest| rest.is_empty()) {
            return Some(joined(pieces, &parts, cost));
        }
        for (index, piece) in pieces.iter().enumerate() {
            if rests.iter().enumerate().all(|(example, rest)| rest.starts_with(piece.value(example))) {
                let next = offsets.iter().enumerate().map(|(example, offset)| offset + piece.value(example).len());
                let parts = [&parts[..], &[Part::Piece(index)]].concat();
                queue.push(Reverse((cost + piece.cost() + JOIN_COST, next.collect(), parts)));
            }
        }
        if let Some(ch) = rests[0].chars().next()
            && rests.iter().all(|rest| rest.starts_with(ch))
        {
            let mut parts = parts;
            // Once a word is being typed, its other letters are no surprise.
            let mut step = if ch.is_alphanumeric() { letter_cost } else { 1 };
            if let Some(Part::Literal(text)) = parts.last_mut() {
                if ch.is_alphabetic() && text.chars().filter(|ch| ch.is_alphabetic()).count() > 1 {
                    step /= 2;
                }
                text.push(ch);
            } else {
                parts.push(Part::Literal(ch.into()));
            }
            queue.push(Reverse((cost + step, offsets.iter().map(|offset| offset + ch.len_utf8()).collect(), parts)));
        }
    }
    None
}

fn joined(pieces: &[Piece], parts: &[Part], cost: u32) -> Candidate {
    let mut texts = Vec::new();
    let mut guards = indexmap::IndexSet::new();
    for part in parts {
        match part {
            Part::Literal(text) => texts.push(quote_text(text)),
            Part::Piece(index) => {
                let piece = &pieces[*index];
                texts.push(as_text(&piece.candidate.expression, &piece.ty));
                guards.extend(piece.candidate.guards.iter().cloned());
                // A match that fails gives empty text, which the other parts would hide.
                if parts.len() > 1 && piece.candidate.expression.contains("regexExtract(") {
                    guards.insert(format!("{} != ''", as_text(&piece.candidate.expression, &piece.ty)));
                }
            }
        }
    }
    Candidate { expression: texts.join(" + "), cost, guards: guards.into_iter().collect() }
}
