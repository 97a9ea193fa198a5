//! A process that only has a command line and open files, for a recording of an agent to be replayed
//! on. It opens each path that it reads, says so, and ends with its input.

use std::fs::File;
use std::io::{self, Write};

fn main() -> io::Result<()> {
    let mut held = Vec::new();
    for path in io::stdin().lines() {
        held.push(File::open(path?)?);
        writeln!(io::stdout(), "{} open", held.len())?;
    }
    Ok(())
}
