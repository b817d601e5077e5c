//! The Level Zero backend of anyspv.
