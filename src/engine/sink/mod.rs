//! Where rows go: each sink's rows are staged, and then all of them are committed.

pub mod commit;
pub mod earlier_files;
pub mod workbooks;
pub mod write;
