//! The product, as a person meets it. One executable, with a module for each topic.

mod bed;
mod herdr;
