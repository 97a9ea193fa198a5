//! Processes and memory, on Linux and macOS.
