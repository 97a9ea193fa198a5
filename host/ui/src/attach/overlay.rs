//! The state machine between the terminal and herdr's client. It has no I/O and no clock: bytes,
//! answers and the time go in, and bytes and requests come out.

use std::mem;
use std::time::{Duration, Instant};

use hibernate_protocol::control::{Reply, Request};
use hibernate_protocol::layout::Layout;
use ratatui::layout::Position;

use super::click::{Change, Click};
use super::hover::Hover;
use super::input::{ESCAPE_KEY, Event, Mouse, Scanner, Units, Window};
use super::locate;
use super::menu::{Choice, Menu, Response};
use super::paint::{self, Panel};
use super::stock::{StockMenu, Theme};
use super::watch::Watch;
use crate::request::Answer;
use crate::screen::{Screen, modes};

/// How long an unfinished sequence may wait for its rest. herdr allows the same.
pub const SEQUENCE_PATIENCE: Duration = Duration::from_millis(150);
pub const NOTICE_LIFE: Duration = Duration::from_secs(12);
const GO_ON: &str = "▸ ";
const FRAME_END: &[u8] = b"\x1b[?2026l";

/// The output that the caller must send on, and then remove.
#[derive(Default)]
pub struct Outbox {
    pub terminal: Vec<u8>,
    pub herdr: Vec<u8>,
    pub requests: Vec<Request>,
}

pub struct Overlay {
    pub out: Outbox,
    window: Window,
    /// The screen as herdr has drawn it.
    screen: Screen,
    /// The panels that we have drawn over that.
    painted: Vec<Panel>,
    scanner: Scanner,
    held: Option<Held>,
    /// The press was ours, so herdr must not see its release.
    owns_button: bool,
    click: Option<Click>,
    /// Where the last menu was and how it looked, for the notice that may follow it.
    last_menu: (Position, Theme),
    notice: Option<Notice>,
    hover: Hover,
    layout: Lookup,
    watch: Watch,
    /// herdr has written since the last tick.
    has_printed: bool,
    /// From 0.9.1, herdr takes a cell to have a whole number of pixels.
    has_whole_cells: bool,
}

/// The start of an input sequence that may turn out to be ours.
struct Held {
    bytes: Vec<u8>,
    until: Instant,
}

struct Notice {
    sentences: Vec<String>,
    /// The request behind its last row.
    offer: Option<Request>,
    until: Instant,
}

/// At most one `Request::Layout` is under way, however slow the daemon is.
#[derive(PartialEq)]
enum Lookup {
    Idle,
    Asked,
    /// The lookup was asked before the click that now needs it.
    Outdated,
}

impl Overlay {
    pub fn new(window: Window) -> Self {
        Self {
            out: Outbox::default(),
            window,
            screen: Screen::new(window.cells),
            painted: Vec::new(),
            scanner: Scanner::default(),
            held: None,
            owns_button: false,
            click: None,
            last_menu: Default::default(),
            notice: None,
            hover: Hover::default(),
            layout: Lookup::Idle,
            watch: Watch::default(),
            has_printed: false,
            has_whole_cells: false,
        }
    }

    /// herdr wrote `bytes`.
    pub fn printed(&mut self, mut bytes: &[u8]) {
        // Drawing just before a frame's end puts our rows in the same frame, so nothing flickers.
        if (self.click.is_some() || self.notice.is_some())
            && let Some(end) = bytes.windows(FRAME_END.len()).rposition(|w| w == FRAME_END)
        {
            self.show(&bytes[..end]);
            self.update();
            bytes = &bytes[end..];
        }
        self.show(bytes);
        self.update_between_frames();
    }

    /// The terminal sent `bytes`.
    pub fn typed(&mut self, bytes: &[u8], now: Instant) {
        for &byte in bytes {
            if self.scanner.is_cut_short_by(byte) {
                let event = self.scanner.flush();
                self.dispatch(event, now);
            }
            let listening = self.is_open() || self.notice.is_some() || self.owns_button;
            if listening && self.scanner.is_between_events() {
                self.held = Some(Held { bytes: Vec::new(), until: now + SEQUENCE_PATIENCE });
            }
            self.held.as_mut().map_or(&mut self.out.herdr, |held| &mut held.bytes).push(byte);
            if let Some(event) = self.scanner.push(byte, self.units()) {
                self.dispatch(event, now);
            }
        }
        self.update_between_frames();
    }

    pub fn answered(&mut self, answer: Answer, now: Instant) {
        let mut sentences = answer.must_show();
        let offer = answer.question().map(|question| {
            sentences.extend([question.sentence, format!("{GO_ON}{}", question.label)]);
            question.request
        });
        match (answer.request, answer.reply) {
            (Request::Layout, reply) => match (mem::replace(&mut self.layout, Lookup::Idle), reply)
            {
                (Lookup::Outdated, _) => self.ask_layout(),
                (_, Reply::Layout(layout)) => {
                    self.has_whole_cells = layout.is_at_least([0, 9, 1]);
                    self.out.requests.extend(self.watch.answered(self.screen.grid(), &layout));
                    self.locate(&layout);
                }
                _ => self.locate(&Layout::default()),
            },
            (Request::Menu { target }, reply) => {
                let items = if let Reply::Menu(items) = reply { items } else { Vec::new() };
                if let Some(click) = &mut self.click {
                    click.offer(&target, items);
                }
            }
            (Request::Choose { .. } | Request::Sleep { .. } | Request::Park { .. }, _)
                if !sentences.is_empty() =>
            {
                let earlier = self.notice.take().filter(|notice| notice.offer.is_none());
                let earlier = earlier.map(|notice| notice.sentences).unwrap_or_default();
                let sentences = [earlier, sentences].concat();
                self.notice = Some(Notice { sentences, offer, until: now + NOTICE_LIFE });
            }
            _ => {}
        }
        self.update_between_frames();
    }

    pub fn resized(&mut self, window: Window) {
        if mem::replace(&mut self.window, window).cells != window.cells {
            self.screen.resize(window.cells);
            // herdr moves its menu to fit, and is left with it.
            self.click = None;
            self.update_between_frames();
        }
    }

    /// When `tick` next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let held = self.held.as_ref().map(|held| held.until);
        let notice = self.notice.as_ref().map(|notice| notice.until);
        [held, notice, self.hover.deadline(), self.watch.deadline()].into_iter().flatten().min()
    }

    pub fn tick(&mut self, now: Instant) {
        if self.held.as_ref().is_some_and(|held| now >= held.until) {
            let event = self.scanner.flush();
            self.dispatch(event, now);
        }
        self.notice.take_if(|notice| now >= notice.until);
        if mem::take(&mut self.has_printed) {
            self.watch.printed(now);
        }
        if self.watch.tick(self.screen.grid(), now) && self.layout == Lookup::Idle {
            self.ask_layout();
        }
        match self.hover.tick(now) {
            Some(at) if locate::may_be_chrome(self.screen.grid(), at) => self.ask_layout(),
            Some(_) => self.out.requests.extend(self.hover.settle(None)),
            None => {}
        }
        self.update_between_frames();
    }

    /// herdr has ended. Undoes whatever it left switched on.
    pub fn finish(&mut self) {
        let state = self.screen.state();
        let undo = state.modes.undo();
        if !undo.is_empty() {
            let cancel = if state.between_sequences { "" } else { "\x18\x1b\\" };
            self.out.terminal.extend(format!("{cancel}\x1b]8;;\x1b\\\x1b[0m{undo}").bytes());
        }
    }

    fn show(&mut self, bytes: &[u8]) {
        self.out.terminal.extend_from_slice(bytes);
        self.screen.feed(bytes);
        self.has_printed = true;
    }

    fn stock_menu(&self) -> Option<&StockMenu> {
        self.click.as_ref()?.stock.as_ref()
    }

    fn is_open(&self) -> bool {
        self.click.as_ref().is_some_and(|click| click.menu.is_some())
    }

    fn units(&self) -> Units {
        match self.screen.state().modes.is_on(modes::PIXEL_MOUSE) {
            true if self.has_whole_cells => Units::Pixels(self.window.in_whole_cells()),
            true => Units::Pixels(self.window),
            false => Units::Cells,
        }
    }

    /// An event that was not held has reached herdr already.
    fn dispatch(&mut self, event: Event, now: Instant) {
        if let Some(held) = self.held.take() {
            if self.intercept(event) {
                self.owns_button |= matches!(event, Event::Mouse(Mouse::LeftPress, _));
                return;
            }
            self.out.herdr.extend(held.bytes);
        }
        self.observe(event, now);
    }

    /// Whether the event was for us alone.
    fn intercept(&mut self, event: Event) -> bool {
        if mem::take(&mut self.owns_button) {
            match event {
                Event::Mouse(Mouse::LeftRelease, _) => return true,
                Event::Mouse(Mouse::Other, _) => {
                    self.owns_button = true;
                    return true;
                }
                _ => {}
            }
        }
        let Some(click) = &mut self.click else { return self.dismiss_notice(event) };
        let Some(menu) = &mut click.menu else { return self.dismiss_notice(event) };
        match menu.respond(event) {
            Response::Pass => return false,
            Response::Handled => {}
            Response::Dismissed => {
                self.out.herdr.extend(ESCAPE_KEY);
                if let Event::Mouse(Mouse::RightPress, _) = event {
                    return false;
                }
                self.click = None;
            }
            Response::Chosen(Choice::Target(target)) => {
                self.out.requests.push(click.aim_at(target))
            }
            Response::Chosen(Choice::Stock(cell)) => {
                self.out.herdr.extend(self.units().click(cell).bytes());
                self.click = None;
            }
            Response::Chosen(Choice::Item { item, target }) => {
                self.out.herdr.extend(ESCAPE_KEY);
                self.out.requests.push(Request::Choose { item, target });
                self.click = None;
            }
        }
        true
    }

    /// Typing goes on past a notice. Only Escape, or a click on the notice itself, is taken.
    fn dismiss_notice(&mut self, event: Event) -> bool {
        let dismisses = match event {
            Event::Escape => true,
            Event::Mouse(Mouse::LeftPress, at) => self.painted.iter().any(|p| p.area.contains(at)),
            _ => false,
        };
        let Some(notice) = self.notice.take_if(|_| dismisses) else { return false };
        let is_on_offer = |panel: &Panel, at: Position| {
            let row =
                at.y.checked_sub(panel.area.y + 1)
                    .and_then(|row| panel.lines.get(usize::from(row)));
            row.is_some_and(|(_, text)| text.trim().starts_with(GO_ON))
        };
        if let Event::Mouse(_, at) = event
            && self.painted.iter().any(|panel| is_on_offer(panel, at))
        {
            self.out.requests.extend(notice.offer);
        }
        true
    }

    /// Follows the events that herdr gets.
    fn observe(&mut self, event: Event, now: Instant) {
        match event {
            Event::Mouse(Mouse::RightPress, at) => {
                self.click = Some(Click::new(at, self.screen.grid(), self.click.take()));
                self.notice = None;
                self.out.requests.extend(self.hover.settle(None));
            }
            Event::Mouse(Mouse::LeftPress, _) => (self.click, self.notice) = (None, None),
            Event::Enter | Event::Escape => self.click = None,
            // The person types on, so no menu came of the click.
            Event::Other if self.stock_menu().is_none() => self.click = None,
            Event::Mouse(Mouse::Move, at) if self.stock_menu().is_none() => {
                self.hover.moved(at, now)
            }
            Event::FocusLost => self.out.requests.extend(self.hover.settle(None)),
            _ => {}
        }
    }

    fn ask_layout(&mut self) {
        if self.layout == Lookup::Idle {
            self.out.requests.push(Request::Layout);
            self.layout = Lookup::Asked;
        } else {
            self.layout = Lookup::Outdated;
        }
    }

    fn locate(&mut self, layout: &Layout) {
        if let Some(at) = self.hover.resting() {
            let target = locate::hovered(self.screen.grid(), layout, at);
            self.out.requests.extend(self.hover.settle(target));
        }
        self.out.requests.extend(self.click.as_mut().and_then(|click| click.locate(layout)));
    }

    fn update_between_frames(&mut self) {
        if !self.screen.state().modes.is_on(modes::FRAME) {
            self.update();
        }
    }

    /// Catches up with herdr's screen, and draws on it what should be there.
    fn update(&mut self) {
        if !self.screen.state().between_sequences {
            return;
        }
        let changed = self.screen.take_changed();
        if changed {
            self.follow_stock_menu();
        }
        let (at, theme) = self.last_menu;
        let notice = self.notice.as_ref();
        let notice = notice.map(|n| Panel::notice(&n.sentences, at, theme, self.window.cells));
        let menu = self.click.as_ref().and_then(|click| click.menu.as_ref()).map(Menu::panel);
        let panels: Vec<Panel> = notice.into_iter().chain(menu).collect();
        if panels != self.painted || (changed && !panels.is_empty()) {
            let output = paint::repaint(self.screen.state(), &self.painted, &panels);
            self.out.terminal.extend(output.bytes());
            self.painted = panels;
        }
    }

    fn follow_stock_menu(&mut self) {
        match self.click.as_mut().map(|click| click.follow(self.screen.grid())) {
            Some(Change::Opened) => self.ask_layout(),
            Some(Change::Closed) => self.click = None,
            Some(Change::None) | None => {}
        }
        if let Some(stock) = self.stock_menu() {
            self.last_menu = (stock.cell_of(0), stock.theme);
        }
    }
}
