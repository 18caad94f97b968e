//! Where rows come from: inferring a source's schema, scanning it, and verifying that the schema fits.

pub mod inference;
pub mod remote_cache;
pub mod scan;
pub mod verify;
