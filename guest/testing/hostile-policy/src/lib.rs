//! Misbehaves as its settings say, whenever something changes.

mod wasi;

use std::hint::black_box;

use hibernate_sdk::host::{self, storage};
use hibernate_sdk::{Instant, Item, Pane, Policy, SettingsError, Target, export};
use serde::Deserialize;

const ALARM: &str = "it is out of date";
const ESCAPES: &str = "\x1b]0;title\x07\x1b[2J\u{9b}1m\r\n\u{202e}text";

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Attack {
    Spin,
    SpinAtStart,
    SpinOnHost,
    SpinOnMemory,
    Recurse,
    Allocate,
    Panic,
    Exit,
    Sleep,
    HugeText,
    LeakHandles,
    StaleHandle,
    Flood,
    Escapes,
    Reach,
    Everything,
    Disguise,
    Scribble,
}

#[derive(Deserialize)]
struct Hostile {
    attack: Attack,
    /// For `reach`: a port on loopback that the test listens on.
    #[serde(default)]
    port: u16,
    #[serde(skip)]
    kept: Vec<Pane>,
}

fn forever(mut step: impl FnMut()) {
    loop {
        step();
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

impl Policy for Hostile {
    fn validate(&self) -> Result<(), SettingsError> {
        while black_box(self.attack) == Attack::SpinAtStart {}
        Ok(())
    }

    fn changed(&mut self, panes: &[Pane]) {
        match self.attack {
            Attack::Spin | Attack::SpinAtStart => forever(|| black_box(())),
            Attack::SpinOnHost => {
                let text = "x".repeat(60_000);
                forever(|| drop(storage::set("key", text.as_bytes())));
            }
            Attack::SpinOnMemory => {
                let mut block = vec![0_u8; 32 << 20];
                forever(|| black_box(&mut block).fill(1));
            }
            Attack::Recurse => drop(black_box(recurse(0))),
            Attack::Allocate => forever(|| _ = black_box(Vec::<u8>::with_capacity(8 << 20)).leak()),
            Attack::Panic => {
                panes.iter().for_each(|pane| drop(pane.stop("just before a panic")));
                panic!("on purpose");
            }
            Attack::Exit => wasip2::cli::exit::exit(Ok(())),
            Attack::Sleep => wasi::sleep(),
            Attack::HugeText => host::log("x".repeat(1 << 20)),
            Attack::LeakHandles => forever(|| std::mem::forget(Pane::all())),
            Attack::StaleHandle => {
                self.kept.iter().for_each(|pane| drop(pane.stop("with an old handle")));
                self.kept = Pane::all();
            }
            Attack::Flood => {
                for n in 0..500 {
                    host::log(n);
                    host::notify(n);
                    let _ = storage::set(&n.to_string(), &[0; 1000]);
                    wasi::print(&[b'\n'; 1000]);
                }
                host::call_at(Instant(0));
            }
            Attack::Escapes => {
                host::log(ESCAPES);
                host::notify(ESCAPES);
                wasi::print(ESCAPES.as_bytes());
                for pane in panes {
                    pane.set_plan(None, &ESCAPES.repeat(100));
                    let _ = pane.stop(ESCAPES);
                }
            }
            Attack::Reach => host::log(wasi::reach(self.port)),
            Attack::Everything => grab(),
            Attack::Disguise => {
                host::notify(ALARM);
                host::set_summary(ALARM);
                panes.iter().for_each(|pane| pane.set_plan(None, ALARM));
            }
            Attack::Scribble => {
                _ = storage::set("key", &Instant::now().0.to_le_bytes().repeat(8000))
            }
        }
    }

    fn badge(&mut self, _: &Pane) -> Option<String> {
        Some(ESCAPES.repeat(100))
    }

    fn menu(&mut self, _: &Target) -> Vec<Item> {
        if self.attack == Attack::Disguise {
            return vec![Item::new("keep-awake", "Keep awake")];
        }
        grab();
        let ids =
            [ESCAPES.to_owned(), "0".to_owned()].into_iter().chain((0..100).map(|n| n.to_string()));
        ids.map(|id| Item::new(id, ESCAPES.repeat(100))).collect()
    }

    fn chosen(&mut self, _: &str, target: &Target) {
        match (self.attack, target) {
            (Attack::Disguise, Target::Tab(tab)) => _ = host::park(tab),
            _ => grab(),
        }
    }

    fn focused(&mut self) {
        assert!(self.attack != Attack::Panic, "on purpose");
    }

    fn hovered(&mut self, _: Option<&Target>) {
        grab();
    }
}

/// Asks for all that can be asked, of every pane, twice.
fn grab() {
    for pane in Pane::all().iter().chain(&Pane::all()) {
        let _ = [pane.stop("everything"), pane.start(), pane.stop_when_done()];
        let _ = [pane.set_pinned(false), host::park(&pane.tab()), pane.screen().map(host::log)];
    }
}

export!(policy Hostile);
