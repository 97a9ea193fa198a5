//! Stops idle coding agents in herdr and brings the same conversation back.
