//! A file for each kind of node: its config struct, its example and the operators that it lowers to.

pub mod aggregate;
pub mod alter_row;
pub mod assert;
pub mod cache;
pub mod cast;
pub mod derive;
pub mod exists;
pub mod filter;
pub mod flatten;
pub mod join;
pub mod lookup;
pub mod parse;
pub mod pivot;
pub mod rank;
pub mod select;
pub mod sink;
pub mod sort;
pub mod source;
pub mod split;
pub mod stringify;
pub mod surrogate_key;
pub mod union;
pub mod unpivot;
pub mod unsupported;
pub mod window;

use super::Kind;

/// The palette's groups, in order. The first is what most flows are made of.
pub const GROUPS: &[(&str, &[&Kind])] = &[
    ("", &[&source::KIND, &flatten::KIND, &parse::KIND, &stringify::KIND, &aggregate::KIND, &sink::KIND]),
    (
        "Columns",
        &[
            &select::KIND,
            &derive::KIND,
            &cast::KIND,
            &surrogate_key::KIND,
            &rank::KIND,
            &window::KIND,
            &pivot::KIND,
            &unpivot::KIND,
        ],
    ),
    ("Rows", &[&filter::KIND, &sort::KIND, &assert::KIND, &alter_row::KIND]),
    ("Several streams", &[&join::KIND, &lookup::KIND, &exists::KIND, &union::KIND, &split::KIND, &cache::KIND]),
];
