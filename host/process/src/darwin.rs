//! The data that macOS's kernel hands out. It is compiled on Linux too, and tested there on bytes.

use std::ffi::OsString;
use std::time::Duration;

use crate::nul_terminated;

/// A process's strings, from `KERN_PROCARGS2`.
#[derive(Debug, PartialEq)]
pub struct Strings {
    pub argv: Vec<OsString>,
    /// Empty for a protected program, such as the system's shells.
    pub environment: Vec<OsString>,
}

impl Strings {
    /// The block holds the count of arguments, the program's path, padding, the arguments, the
    /// environment, an empty string, and the kernel's own notes.
    pub fn parse(block: &[u8]) -> Option<Self> {
        let (count, block) = block.split_first_chunk()?;
        let count = i32::from_ne_bytes(*count).try_into().ok()?;
        let strings = nul_terminated(block).skip(1).skip_while(|string| string.is_empty());
        let mut strings = strings.peekable();
        let mut argv: Vec<_> = strings.by_ref().take(count).collect();
        // A title leaves zeros in the rest of the arguments' room. They are kept, as on Linux, since
        // they tell how long the command line was.
        argv.extend(std::iter::from_fn(|| strings.next_if(|string| string.is_empty())));
        let environment: Vec<_> = strings.take_while(|string| !string.is_empty()).collect();
        if environment.is_empty() {
            argv.truncate(count);
        }
        Some(Self { argv, environment })
    }
}

/// The counts of `vm_statistics64` that tell what memory can be had.
pub struct Pages {
    /// This count includes the speculative pages, and so does `file_backed`.
    pub free: u32,
    pub speculative: u32,
    pub file_backed: u32,
    pub purgeable: u32,
}

impl Pages {
    /// The memory to be had with no compressing or swapping, which Linux calls available.
    pub fn available(&self) -> u64 {
        let unused = self.free.saturating_sub(self.speculative);
        [unused, self.file_backed, self.purgeable].into_iter().map(u64::from).sum()
    }
}

/// Processor time, from ticks of a clock with this many a second.
pub fn from_ticks(ticks: u64, frequency: u64) -> Duration {
    Duration::from_secs_f64(ticks as f64 / frequency.max(1) as f64)
}

/// The file of a pseudo-terminal, by its device number.
pub fn pseudo_terminal(device: u32) -> String {
    format!("/dev/ttys{:03}", device & 0x00ff_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(count: i32, strings: &[u8]) -> (Vec<OsString>, Vec<OsString>) {
        let block = [&count.to_ne_bytes()[..], b"/bin/node\0\0\0\0", strings].concat();
        let Strings { argv, environment } = Strings::parse(&block).unwrap();
        (argv, environment)
    }

    #[test]
    fn arguments_and_environment_are_told_apart() {
        let (argv, environment) = parse(3, b"node\0\0a b\0A=1\0B=\0\0\0ptr_munge=\0");
        assert_eq!(argv, ["node", "", "a b"]);
        assert_eq!(environment, ["A=1", "B="]);
    }

    #[test]
    fn a_title_keeps_the_length_of_the_command_line() {
        let before = b"node\0/bin/pi\0";
        let (argv, environment) = parse(2, b"pi\0\0\0\0\0\0\0\0\0\0\0A=1\0\0");
        assert_eq!(argv.iter().map(|word| word.len() + 1).sum::<usize>(), before.len());
        assert_eq!((&argv[0], &environment[..]), (&"pi".into(), &["A=1".into()][..]));
    }

    #[test]
    fn a_protected_program_has_only_its_arguments() {
        assert_eq!(parse(1, b"-zsh\0\0\0\0"), (vec!["-zsh".into()], Vec::new()));
    }

    #[test]
    fn a_block_with_no_count_is_none() {
        assert_eq!(Strings::parse(b"\x01"), None);
        assert_eq!(Strings::parse(&(-1_i32).to_ne_bytes()), None);
    }

    #[test]
    fn pages_of_running_programs_are_not_available() {
        let pages = Pages { free: 120, speculative: 20, file_backed: 500, purgeable: 7 };
        assert_eq!(pages.available(), 607);
    }

    #[test]
    fn ticks_and_devices_are_read_as_apple_silicon_gives_them() {
        assert_eq!(from_ticks(36_000_000, 24_000_000), Duration::from_millis(1500));
        assert_eq!(pseudo_terminal(16 << 24 | 7), "/dev/ttys007");
    }
}
