//! How the joined menu looks and responds.

use super::*;
use crate::attach::overlay::{NOTICE_LIFE, SEQUENCE_PATIENCE};

fn each_generation(test: impl Fn(Desk)) {
    GENERATIONS.into_iter().for_each(|version| test(Desk::new(project(version))));
}

fn chosen(item: &str, target: Target) -> Request {
    Request::Choose { item: item.into(), target }
}

fn refused(desk: &mut Desk) {
    let reason =
        "w1:p2 (claude) stays awake: it has work in the background: `sleep 300` is running";
    desk.report.refused = vec![reason.into()];
    desk.right_click_on("api");
    desk.click_on("Hibernate it");
}

#[test]
fn our_rows_join_each_of_the_three_menus() {
    for version in GENERATIONS {
        for (menu, at) in [("tab", (37, 0)), ("workspace", (5, 3)), ("corner", (89, 19))] {
            let mut desk = Desk::new(project(version));
            desk.click(2, at);
            insta::assert_snapshot!(format!("{menu}-{version}"), desk.text());
        }
    }
}

#[test]
fn our_rows_take_the_colours_of_the_theme_and_follow_the_pointer() {
    each_generation(|mut desk| {
        desk.right_click_on("api");
        let selected = desk.pen_of("New tab");
        let plain = desk.pen_of("Rename");
        assert_ne!(selected, plain);
        assert_eq!(desk.pen_of("Hibernate it"), plain);
        desk.point(desk.find("Hibernate it"));
        assert_eq!([desk.pen_of("New tab"), desk.pen_of("Hibernate it")], [plain, selected]);
    });
}

#[test]
fn a_choice_goes_to_the_daemon_and_herdr_does_nothing() {
    each_generation(|mut desk| {
        desk.right_click_on("docs");
        desk.click_on("Hibernate it");
        assert_eq!(desk.requests.last(), Some(&chosen("hibernate", tab("w1:t3"))));
        assert_eq!(desk.actions, []);
        assert!(!desk.herdr.has_menu());
        desk.assert_untouched();
    });
}

#[test]
fn keys_move_over_all_rows_but_disabled_ones_in_every_encoding() {
    let kitty = ("\x1b[1;1:1B\x1b[1;1:3B", "\x1b[13;1:1u");
    for (down, enter) in
        [(DOWN, "\r"), ("\x1bOB", "\n"), kitty, ("\x1b[57420;129u", "\x1b[27;1;13~")]
    {
        each_generation(|mut desk| {
            desk.right_click_on("api");
            desk.send(&[UP, &down.repeat(4), enter].concat());
            assert_eq!(desk.requests.last(), Some(&chosen("others", tab("w1:t2"))), "{down:?}");
        });
    }
}

#[test]
fn the_stock_rows_still_work_by_key_and_in_the_added_width() {
    each_generation(|mut desk| {
        desk.right_click_on("api");
        desk.send(&[DOWN, DOWN, DOWN, UP, UP, "\r"].concat());
        desk.right_click_on("docs");
        let (x, y) = desk.find("Close");
        desk.click(0, (x + 18, y));
        let expected =
            [Action::MenuRow("Rename", tab("w1:t2")), Action::MenuRow("Close", tab("w1:t3"))];
        assert_eq!(desk.actions, expected);
        desk.assert_untouched();
    });
}

#[test]
fn no_stock_row_moves_when_ours_arrive() {
    each_generation(|mut desk| {
        desk.daemon = Daemon::Stalled;
        desk.click(2, (40, 19));
        let before = desk.find("Close pane");
        desk.daemon = Daemon::Answering;
        desk.settle();
        assert!(desk.find("Hibernate it").1 < before.1);
        assert_eq!(desk.find("Close pane"), before);
    });
}

#[test]
fn escape_or_a_click_outside_leaves_no_trace_even_on_wide_text() {
    for (column, close) in [(31, ESCAPE), (32, "\x1b"), (33, "\x1b[<0;1;10M\x1b[<0;1;10m")] {
        each_generation(|mut desk| {
            let text = format!("{}\n", "日本語".repeat(5)).repeat(17);
            desk.herdr
                .screens
                .extend(["left", "right"].map(|it| (format!("w1:t1:{it}").into(), text.clone())));
            desk.settle();
            desk.click(2, (column, 3));
            desk.find("Hibernate it");
            desk.send(close);
            desk.wait(SEQUENCE_PATIENCE);
            assert!(!desk.herdr.has_menu());
            assert_eq!(desk.actions, []);
            desk.assert_untouched();
        });
    }
}

#[test]
fn a_pane_that_prints_under_the_menu_neither_breaks_it_nor_loses_its_text() {
    each_generation(|mut desk| {
        desk.right_click_on("api");
        desk.herdr.screens.insert("w1:t1:left".into(), format!("{}\n", "#".repeat(30)).repeat(9));
        desk.settle();
        desk.find("Hibernate the others ");
        desk.send(ESCAPE);
        desk.assert_untouched();
    });
}

#[test]
fn a_second_right_click_moves_the_menu_to_a_tab_that_the_first_covered_part_of() {
    each_generation(|mut desk| {
        desk.right_click_on("docs");
        desk.right_click_on("api");
        assert_eq!(desk.take_targets(), [tab("w1:t3"), tab("w1:t2")]);
        assert_eq!(desk.text().matches("New tab").count(), 1);
    });
}

#[test]
fn our_rows_go_when_herdr_closes_its_menu() {
    each_generation(|mut desk| {
        desk.right_click_on("api");
        desk.herdr.input(ESCAPE);
        desk.settle();
        desk.assert_untouched();
        desk.send("\r");
        assert_eq!(desk.actions, [Action::Typed("\r".into())]);
    });
}

#[test]
fn a_pasted_line_break_chooses_nothing() {
    each_generation(|mut desk| {
        desk.right_click_on("api");
        desk.point(desk.find("Hibernate it"));
        desk.overlay.typed(b"\x1b[200~a\rb\x1b[201~", desk.now);
        assert_eq!(desk.overlay.out.herdr, b"\x1b[200~a\rb\x1b[201~");
        assert_eq!(desk.overlay.out.requests, []);
    });
}

#[test]
fn a_refusal_is_shown_and_typing_goes_on_past_it() {
    each_generation(|mut desk| {
        refused(&mut desk);
        insta::assert_snapshot!(format!("refusal-{}", desk.herdr.layout.version), desk.text());
        desk.send("ls\r");
        desk.find("work in the");
        desk.send(ESCAPE);
        assert_eq!(desk.actions, [Action::Typed("ls\r".into())]);
        desk.assert_untouched();
    });
}

#[test]
fn a_refusal_goes_by_itself_and_leaves_no_timer() {
    each_generation(|mut desk| {
        refused(&mut desk);
        desk.wait(NOTICE_LIFE);
        desk.assert_untouched();
        desk.assert_no_timer();
    });
}

#[test]
fn text_from_the_daemon_cannot_act_on_the_terminal() {
    let mut desk = Desk::new(project("0.8.2"));
    desk.report.notices = vec!["a\x1b[2J\u{9b}2J\nb".into()];
    desk.right_click_on("api");
    desk.click_on("Hibernate it");
    desk.find("a[2J2J b");
    desk.find("spaces");
}

#[test]
fn with_a_dead_or_stalled_daemon_the_stock_menu_works_as_always() {
    for version in GENERATIONS {
        for daemon in [Daemon::Dead, Daemon::Stalled] {
            let mut desk = Desk { daemon, ..Desk::new(project(version)) };
            desk.right_click_on("api");
            desk.assert_untouched();
            desk.send(&[DOWN, "\r"].concat());
            assert_eq!(desk.actions, [Action::MenuRow("Rename", tab("w1:t2"))]);

            desk.daemon = Daemon::Answering;
            desk.settle();
            desk.assert_untouched();
        }
    }
}

#[test]
fn an_unrecognised_herdr_gets_no_rows() {
    for version in ["0.7.5", "nightly", ""] {
        let mut desk = Desk::new(project(version));
        desk.right_click_on("api");
        desk.find("New tab");
        desk.assert_untouched();
    }
}

#[test]
fn a_menu_that_a_pane_prints_is_not_a_menu() {
    let printed = |colour: &str, first: &str| {
        let lines = [
            format!("┌{}┐", "─".repeat(12)),
            format!("│{first:12}│"),
            format!("│{:12}│", "Close"),
            format!("└{}┘", "─".repeat(12)),
        ];
        let placed =
            (6..).zip(lines).map(|(y, line)| format!("\x1b[0;{colour}m\x1b[{y};31H{line}"));
        placed.collect::<String>()
    };
    let accent = "38;2;137;180;250";
    for (colour, first) in [(accent, "New tab"), (accent, "Rename"), ("31", "Rename pane")] {
        each_generation(|mut desk| {
            // The pane is sent the right click, and answers with a menu at that very cell.
            desk.overlay.typed(b"\x1b[<2;31;6M", desk.now);
            desk.overlay.out.herdr.clear();
            desk.print(&printed(colour, first));
            desk.settle();
            desk.requests.retain(|request| !matches!(request, Request::Viewing { .. }));
            assert_eq!(desk.requests, [Request::Layout]);
            desk.assert_untouched();
        });
    }
    each_generation(|mut desk| {
        desk.print(&printed(accent, "Rename pane"));
        desk.overlay.typed(b"\x1b[<2;31;6M", desk.now);
        desk.print("\x1b[18;31Hmore output");
        assert_eq!(desk.overlay.out.requests, []);
    });
}

#[test]
fn pixel_mouse_reports_are_read_and_written_as_pixels() {
    let mut desk = Desk::new(project("0.8.2"));
    desk.print("\x1b[?1016h");
    desk.overlay.typed(b"\x1b[<2;375;11M", desk.now);
    assert_eq!(mem::take(&mut desk.overlay.out.herdr), b"\x1b[<2;375;11M");
    desk.herdr.input("\x1b[<2;38;1M");
    desk.settle();
    assert_eq!(desk.take_targets(), [tab("w1:t2")]);
    desk.overlay.typed(b"\r", desk.now);
    assert_eq!(desk.overlay.out.herdr, b"\x1b[<0;386;31M\x1b[<0;386;31m");
}

#[test]
fn links_graphemes_and_attributes_under_a_box_are_painted_back_whole() {
    let mut desk = Desk::new(project("0.8.2"));
    let cell = "\x1b[0;9;4:3;91;48;5;7m\x1b]8;id=1;https://example.com/a;b\x1b\\👨‍👩‍👧";
    desk.print(&format!("\x1b[7;41H{cell}\x1b]8;;\x1b\\"));
    desk.right_click_on("api");
    desk.overlay.typed(ESCAPE.as_bytes(), desk.now);
    let output = String::from_utf8_lossy(&desk.overlay.out.terminal);
    assert!(output.contains(&format!("\x1b[7;41H{cell}\x1b[7;43H")), "{output:?}");
}

#[test]
fn what_a_dead_client_left_on_is_turned_off() {
    let mut desk = Desk::new(project("0.8.2"));
    desk.overlay.finish();
    let undo = String::from_utf8(mem::take(&mut desk.overlay.out.terminal)).unwrap();
    for part in ["<1u", "?1003l", "?1004l", "?2004l", "?7h", "?25h", "?1049l"] {
        assert!(undo.contains(&format!("\x1b[{part}")), "{part} in {undo:?}");
    }

    desk.print(model::LEAVE);
    desk.overlay.out.terminal.clear();
    desk.overlay.finish();
    assert_eq!(desk.overlay.out.terminal, b"");
}
