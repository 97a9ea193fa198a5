//! A process that only has a command line and open files, for a recording of an agent to be replayed
//! on. It opens each path that it reads, says so, and ends with its input.
//! For the line `job` it starts a command in the background, which ends with it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

fn main() -> io::Result<()> {
    // An agent's own output goes to a terminal.
    let mut answers = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let terminal = File::options().read(true).write(true).open("/dev/ptmx")?;
    rustix::stdio::dup2_stdout(&terminal)?;
    rustix::stdio::dup2_stderr(&terminal)?;
    let mut held = Vec::new();
    let mut jobs = Vec::new();
    for line in io::stdin().lines() {
        match line?.as_str() {
            "job" => {
                let mut job = Command::new("/bin/sh");
                job.arg0("sh").args(["-c", "read -r line <&1"]).stdin(Stdio::null());
                let (output, input) = io::pipe()?;
                jobs.push((job.stdout(output).spawn()?, input));
            }
            path => held.push(File::open(path)?),
        }
        writeln!(answers, "{} open", held.len())?;
    }
    Ok(())
}
