//! Runs policies and rules as WebAssembly guests.
