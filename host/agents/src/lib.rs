//! What each coding agent is doing, and how to bring it back.
