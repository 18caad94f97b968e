//! Passes that work out, from a plan's outputs back to its sources, how little has to be read.

pub mod prune_columns;
