//! A pane's screen as herdr prints it: lines of text, with codes for their style.

use hibernate_terminal::Pen;
use unicode_width::UnicodeWidthChar;

#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub letter: char,
    pub column: usize,
    pub style: Pen,
}

#[derive(Debug, Default)]
pub struct Line {
    pub cells: Vec<Cell>,
    pub text: String,
    pub width: usize,
}

impl Line {
    /// The cells in a range of columns.
    pub fn between(&self, left: usize, right: usize) -> Vec<Cell> {
        self.cells.iter().filter(|cell| (left..right).contains(&cell.column)).copied().collect()
    }

    pub fn column_of(&self, letter: char) -> Option<usize> {
        self.cells.iter().find(|cell| cell.letter == letter).map(|cell| cell.column)
    }

    pub fn at(&self, column: usize) -> Option<char> {
        self.cells.iter().find(|cell| cell.column == column).map(|cell| cell.letter)
    }
}

pub fn text(cells: &[Cell]) -> String {
    cells.iter().map(|cell| cell.letter).collect()
}

pub fn parse(ansi: &str) -> Vec<Line> {
    let mut reader = Reader::default();
    vte::Parser::new().advance(&mut reader, ansi.as_bytes());
    reader.lines.push(reader.line);
    reader.lines
}

#[derive(Default)]
struct Reader {
    lines: Vec<Line>,
    line: Line,
    style: Pen,
}

impl Reader {
    fn put(&mut self, letter: char, style: Pen) {
        self.line.cells.push(Cell { letter, column: self.line.width, style });
        self.line.text.push(letter);
        self.line.width += letter.width().unwrap_or(0);
    }
}

impl vte::Perform for Reader {
    fn print(&mut self, letter: char) {
        self.put(letter, self.style);
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\n' {
            self.lines.push(std::mem::take(&mut self.line));
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        match action {
            'm' => self.style.apply(params),
            'C' => {
                let columns = params.iter().next().map_or(1, |count| count[0].clamp(1, 1024));
                (0..columns).for_each(|_| self.put(' ', Pen::default()));
            }
            _ => {}
        }
    }
}
