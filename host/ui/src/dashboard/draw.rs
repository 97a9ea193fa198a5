//! Draws the dashboard. Colour only repeats what the words say, so `NO_COLOR` loses nothing.

use std::path::Path;
use std::time::Duration;

use hibernate_protocol::control::Sample;
use hibernate_protocol::panes_view::State;
use hibernate_protocol::status::PaneStatus;
use hibernate_protocol::text::{fit, plain};
use hibernate_protocol::units;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row, Sparkline, Table, Wrap};

use super::{Action, Dashboard, is_running};

const IN_USE: Color = Color::Yellow;
const FREED: Color = Color::Green;
const BAR_WIDTH: u64 = 8;

pub fn dashboard(dashboard: &mut Dashboard, frame: &mut Frame) {
    let area = frame.area().inner(Margin::new(1, 0));
    let alerts = alerts(dashboard);
    let alert_rows = wrapped_height(&alerts, area.width).min(4);
    let chart_rows = if area.height >= 20 { 4 } else { 1 };
    let table_rows = (dashboard.panes().len().clamp(1, 500) as u16 + 2).min(area.height * 2 / 5);
    let parts =
        [Length(chart_rows), Length(table_rows.max(3)), Fill(1), Length(alert_rows), Length(1)];
    let [charts_area, table_area, detail_area, alerts_area, footer_area] =
        Layout::vertical(parts).areas(area);

    charts(dashboard, frame, charts_area);
    table(dashboard, frame, table_area);
    detail(dashboard, frame, detail_area);
    frame.render_widget(Paragraph::new(alerts).wrap(Wrap { trim: true }), alerts_area);
    footer(dashboard, frame, footer_area);
}

/// Enough rows for `lines`, though words are moved whole to the next row.
fn wrapped_height(lines: &[Line], width: u16) -> u16 {
    let width = usize::from(width.max(1));
    let rows = |line: &Line| match line.width() {
        cells if cells <= width => 1,
        cells => (cells + cells / 5).div_ceil(width),
    };
    lines.iter().map(rows).sum::<usize>().try_into().unwrap_or(u16::MAX)
}

fn alerts(dashboard: &Dashboard) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let message = &dashboard.message;
    for line in message.text.lines().map(|line| Line::from(line.to_owned())) {
        lines.push(if message.urgent { line.red().bold() } else { line });
    }
    let problems = dashboard.status.iter().flat_map(|status| &status.problems);
    lines.extend(dashboard.trouble.iter().chain(problems).map(|it| Line::from(plain(it)).red()));
    if dashboard.status.as_ref().is_some_and(|status| status.paused) {
        lines.push("Automatic hibernation is paused; `herdr-hibernate unpause` resumes it.".into());
    }
    lines
}

fn charts(dashboard: &Dashboard, frame: &mut Frame, area: Rect) {
    let samples = &dashboard.samples;
    let peak = samples.iter().map(|it| it.in_use_bytes.max(it.freed_bytes)).max().unwrap_or(0);
    let span = samples.iter().map(|sample| sample.ago_ms).max().unwrap_or(0);
    let halves: [Rect; 2] = Layout::horizontal([Fill(1); 2]).spacing(2).areas(area);
    for (half, running) in halves.into_iter().zip([true, false]) {
        let (what, who, color) =
            if running { ("in use", "awake", IN_USE) } else { ("freed", "asleep", FREED) };
        let open = dashboard
            .panes()
            .iter()
            .filter(|it| !matches!(it.state, State::Parked | State::Detached));
        let panes = open.filter(|pane| is_running(pane) == running);
        let total: u64 = panes.clone().map(|pane| pane.memory_bytes).sum();
        let mut title = Line::from(vec![
            format!("{} {what}", units::size(total)).fg(color).bold(),
            format!(" · {} {who}", panes.count()).into(),
        ]);
        if span > 0 && half.height > 1 {
            title.push_span(format!(" · last {}", milliseconds(span)).dim());
        }
        let value = |it: &Sample| if running { it.in_use_bytes } else { it.freed_bytes };
        let columns = timeline(samples, span, half.width).map(|sample| sample.map_or(0, value));
        let chart = Sparkline::default().data(columns).max(peak.max(1)).style(color);
        frame.render_widget(chart.block(Block::new().title(title).fg(Color::Reset)), half);
    }
}

/// For each of `width` even steps from `span` ago until now, the sample that held then.
fn timeline(samples: &[Sample], span: u64, width: u16) -> impl Iterator<Item = Option<&Sample>> {
    (0..u64::from(width)).rev().map(move |steps_back| {
        let ago = span.saturating_mul(steps_back) / u64::from(width);
        samples.iter().filter(|sample| sample.ago_ms >= ago).min_by_key(|sample| sample.ago_ms)
    })
}

fn table(dashboard: &mut Dashboard, frame: &mut Frame, area: Rect) {
    let mut block = Block::new().borders(Borders::TOP).border_style(Style::new().dim());
    if dashboard.searching || !dashboard.query.is_empty() {
        let caret = if dashboard.searching { "▏" } else { " " };
        block = block.title(format!("Search: {}{caret}", dashboard.query).not_dim().bold());
    }
    let inner = block.inner(area);
    frame.render_widget(block, area);
    dashboard.rows_area = Rect { y: inner.y + 1, height: inner.height.saturating_sub(1), ..inner };
    if dashboard.listed.is_empty() {
        let why = match &dashboard.status {
            None => "Asking the daemon…",
            Some(status) if status.panes.is_empty() => "No agent is running in this herdr session.",
            Some(_) => "Nothing matches.",
        };
        return frame.render_widget(Line::from(why), inner);
    }

    let widest = |text: fn(&PaneStatus) -> String| {
        let widths = dashboard.panes().iter().map(|pane| Span::raw(text(pane)).width() as u16);
        widths.max().unwrap_or(0).min(inner.width / 6).max(6)
    };
    let mut widths = [widest(title), widest(agent), 8, 8 + BAR_WIDTH as u16, 6, 0];
    widths[5] = inner.width.saturating_sub(widths.iter().sum::<u16>() + 5);
    let largest = dashboard.panes().iter().map(|pane| pane.memory_bytes).max().unwrap_or(0);
    let row = |pane: &PaneStatus| {
        let color = if is_running(pane) { IN_USE } else { FREED };
        let size = format!("{:>7} ", units::size(pane.memory_bytes));
        let state = match pane.state {
            State::Failed => Color::Red,
            _ => color,
        };
        Row::new([
            Cell::from(fit(&title(pane), widths[0].into())),
            fit(&agent(pane), widths[1].into()).into(),
            if pane.closed { "closed" } else { pane.state.as_str() }.fg(state).into(),
            Line::from(vec![size.into(), bar(pane.memory_bytes, largest).fg(color)]).into(),
            pane.idle_ms.map(milliseconds).unwrap_or_default().into(),
            fit(&said(dashboard, pane).next().unwrap_or_else(|| outlook(pane)), widths[5].into())
                .into(),
        ])
    };
    let rows: Vec<_> = dashboard.listed.iter().map(row).collect();
    let table = Table::new(rows, widths)
        .header(Row::new(["Where", "Agent", "State", " Memory", "Idle", "Next"]).bold())
        .row_highlight_style(Style::new().reversed().fg(Color::Reset));
    frame.render_stateful_widget(table, inner, &mut dashboard.table);
}

fn title(pane: &PaneStatus) -> String {
    format!("{}{}", if pane.unread { "● " } else { "" }, pane.label)
}

fn agent(pane: &PaneStatus) -> String {
    pane.name.clone().unwrap_or_else(|| pane.agent.to_string())
}

/// Squares, since a solid bar would look like a gap in the reversed row.
fn bar(bytes: u64, largest: u64) -> String {
    "■".repeat(bytes.saturating_mul(BAR_WIDTH).div_ceil(largest.max(1)) as usize)
}

fn milliseconds(ms: u64) -> String {
    units::span(Duration::from_millis(ms))
}

fn said<'a>(dashboard: &'a Dashboard, pane: &PaneStatus) -> impl Iterator<Item = String> + use<'a> {
    dashboard.lines_said(pane).iter().map(|line| format!("> {}", plain(line)))
}

/// The countdown, or else the reason for its state.
fn outlook(pane: &PaneStatus) -> String {
    match pane.sleeps_in_ms {
        Some(ms) => format!("sleeps in {}", milliseconds(ms)),
        None if pane.pinned && pane.state != State::Awake => "pinned".to_owned(),
        None => pane.reasons.join("; "),
    }
}

fn detail(dashboard: &Dashboard, frame: &mut Frame, area: Rect) {
    let block = Block::new().borders(Borders::TOP).border_style(Style::new().dim());
    let Some(pane) = dashboard.selected() else { return frame.render_widget(block, area) };
    let at_home =
        dashboard.home.as_ref().and_then(|it| Path::new(&pane.directory).strip_prefix(it).ok());
    let directory = at_home.map_or(pane.directory.clone(), |rest| format!("~/{}", rest.display()));
    let title = plain(&format!("{} · {} · {directory} ", pane.pane_id, pane.agent));
    let block = block.title(title.not_dim().bold());
    let inner = block.inner(area);
    frame.render_widget(block, area);

    let mut facts: Vec<Line> = pane.reasons.iter().map(|reason| plain(reason).into()).collect();
    facts.extend(said(dashboard, pane).map(|line| Line::from(line).bold()));
    if let Some(input) = &pane.kept_input {
        facts.push(format!("Kept input: {}", plain(input)).into());
    }
    if let (State::Failed | State::Detached, Some(command)) = (pane.state, &pane.resume_command) {
        facts.push(format!("By hand: {}", plain(command)).into());
    }
    let parts = [Length(wrapped_height(&facts, inner.width)), Fill(1)];
    let [facts_area, screen_area] = Layout::vertical(parts).areas(inner);
    frame.render_widget(Paragraph::new(facts).wrap(Wrap { trim: true }), facts_area);

    match dashboard.preview(pane).map(|preview| &preview.styled) {
        Some(lines) if lines.is_empty() => {
            frame.render_widget(Line::from("No screen was saved.").dim(), screen_area);
        }
        Some(lines) => {
            // The end of a conversation says most about it.
            let last = &lines[lines.len().saturating_sub(screen_area.height.into())..];
            let rule = Block::new().borders(Borders::LEFT).border_style(Style::new().dim());
            frame.render_widget(Paragraph::new(last.to_vec()).block(rule), screen_area);
        }
        None => {}
    }
}

fn footer(dashboard: &mut Dashboard, frame: &mut Frame, area: Rect) {
    let pane = dashboard.selected().cloned();
    let stored =
        pane.as_ref().is_some_and(|it| matches!(it.state, State::Detached | State::Parked));
    let pinned = pane.as_ref().is_some_and(|pane| pane.pinned);
    let buttons = [
        (Action::Open, "enter", if stored { "restore" } else { "jump" }),
        (Action::Hibernate, "h", "hibernate"),
        (Action::Wake, "w", "wake"),
        (Action::Pin, "p", if pinned { "unpin" } else { "pin" }),
        (Action::Search, "/", "search"),
        (Action::Quit, "q", "quit"),
    ];
    dashboard.buttons.clear();
    let mut rest = area;
    let mut put = |line: Line| {
        let [here, after] =
            Layout::horizontal([Length(line.width() as u16), Fill(1)]).spacing(2).areas(rest);
        frame.render_widget(line, here);
        rest = after;
        here
    };
    for (action, key, label) in buttons {
        // While a query is typed, letters are not commands.
        let key = if dashboard.searching && action != Action::Open { "" } else { key };
        let line = Line::from(vec![key.bold(), format!(" {label}").into()]);
        let applies = matches!(action, Action::Search | Action::Quit)
            || pane.as_ref().is_some_and(|pane| action.request(pane).is_some());
        dashboard.buttons.push((put(if applies { line } else { line.dim() }), action));
    }
    if dashboard.searching {
        put(Line::from(vec!["tab".bold(), " keys  ".into(), "esc".bold(), " clear".into()]));
    }
}
