//! Standard output and standard error, on which a failed write never panics and is never forgotten.
//!
//! A command goes on after one, so that it does not leave its work half done. It then ends with a failure.

use std::io::{self, Write};
use std::sync::OnceLock;

static FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn print(text: &str) {
    write(io::stdout().lock(), text);
}

pub fn warn(text: &str) {
    write(io::stderr().lock(), text);
}

/// Asks a question. No answer, as from a closed input, is a no.
pub fn confirm(question: &str) -> io::Result<bool> {
    print(&format!("{question} [y/N] "));
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        print("\n");
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// The first write that failed. A reader that has gone, as `head` does, is no failure.
pub fn failure() -> Option<&'static io::Error> {
    FAILURE.get()
}

fn write(mut stream: impl Write, text: &str) {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => _ = FAILURE.set(error),
        _ => {}
    }
}
