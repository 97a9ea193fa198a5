//! Outside an open menu no byte changes, however the streams are cut up.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` try others.
pub fn seeded(cases: u32) -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(3);
        config.cases = cases;
    }
    config
}

const INPUT: [&str; 16] = [
    "héllo 日本\r",
    "\x1b",
    "\x1b\x1b[A",
    "\x1bOB",
    "\x1b[27u",
    "\x1b[97;5:3u",
    "\x1b[200~a\r\x1b[<2;38;1M\x1b[201~",
    "\x1b[200~",
    "\x1b[<0;38;1M",
    "\x1b[<2;38;1M\x1b[<2;38;1m",
    "\x1b[<35;38;1M",
    "\x1b[<2;4294967295;0M",
    "\x1b[I\x1b[O",
    "\x1b]11;rgb:1e1e/1e1e/2e2e\x1b\\",
    "\x1b_Gi=1;OK\x1b\\",
    "\x03\x1a\x1c\x11\x13",
];

const OUTPUT: [&str; 13] = [
    model::ENTER,
    model::LEAVE,
    "\x1b[?2026h",
    "\x1b[?2026l",
    "\x1b[?1016h",
    "\x1b[2J\x1b[65535;65535H日\x1b[1J",
    "\x1b[0;1;38;2;1;2;3;48:5:4m",
    "text ⚠️👨‍👩‍👧\r\n",
    "\x1b[1;38H┌────┐\x1b[2;38H│Menu│\x1b[3;38H└────┘",
    "\x1b]52;c;aGVsbG8=\x07",
    "\x1b]8;;https://example.com\x1b\\",
    "\x1b_Ga=T,f=100,m=1;iVBORw0KGgo\x1b\\",
    "\x1bPq#0;2;0;0;0~~\x1b\\",
];

fn stream(pieces: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![4 => select(pieces).prop_map(Vec::from), 1 => vec(any::<u8>(), 1..8)];
    vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_byte_passes_at_once_under_any_chunking(
        input in stream(&INPUT),
        output in stream(&OUTPUT),
        steps in vec((1..24usize, 1..48usize, 0..200u64), 1..20),
    ) {
let mut overlay = Overlay::new(WINDOW);
let mut now = Instant::now();
let mut typed = 0;
let mut printed = 0;
        for &(keys, bytes, pause) in steps.iter().cycle() {
let keys = (typed + keys).min(input.len());
let bytes = (printed + bytes).min(output.len());
            overlay.typed(&input[typed..keys], now);
            overlay.printed(&output[printed..bytes]);
            typed = keys;
            printed = bytes;
            prop_assert_eq!(&overlay.out.herdr, &input[..typed]);
            prop_assert_eq!(&overlay.out.terminal, &output[..printed]);
            if (typed, printed) == (input.len(), output.len()) {
                break;
            }
            now += Duration::from_millis(pause);
            overlay.tick(now);
            for request in mem::take(&mut overlay.out.requests) {
                let reply = Reply::Layout(project("0.8.2").layout);
                overlay.answered(Answer { request, reply }, now);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn drawing_never_lands_inside_one_of_the_clients_sequences(size in 1..40usize) {
        let mut desk = Desk::new(project("0.8.2"));
        desk.right_click_on("api");
        let output = "\x1b[0;31m\x1b[7;36Hé日本語 under the menu\x1b]8;;https://example.com\x1b\\, on and on\
            \x1b]8;;\x1b\\\x1b]52;c;aGVsbG8=\x07\x1b[?2026h\x1b[12;40Hin a frame\x1b[?2026l\x1b[0m";
        desk.bare_terminal.process(output.as_bytes());
        for (piece, key) in output.as_bytes().chunks(size).zip([DOWN, UP].into_iter().cycle()) {
            desk.overlay.printed(piece);
            desk.overlay.typed(key.as_bytes(), desk.now);
        }
        desk.send(ESCAPE);
        desk.assert_untouched();
    }
}
