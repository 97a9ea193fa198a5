//! A pane's screen as herdr prints it: lines of text, with codes for their style.

use unicode_width::UnicodeWidthChar;

/// The style that tells typed text from a hint.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub dim: bool,
    pub italic: bool,
    pub inverse: bool,
    /// The numbers that set the colour of the text.
    pub colour: [u16; 5],
}

#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub letter: char,
    pub column: usize,
    pub style: Style,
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
    style: Style,
}

impl Reader {
    fn put(&mut self, letter: char, style: Style) {
        self.line.cells.push(Cell { letter, column: self.line.width, style });
        self.line.text.push(letter);
        self.line.width += letter.width().unwrap_or(0);
    }

    fn restyle(&mut self, mut codes: impl Iterator<Item = u16>) {
        while let Some(code) = codes.next() {
            let mut colour = [code, 0, 0, 0, 0];
            if matches!(code, 38 | 48 | 58) {
                colour[1] = codes.next().unwrap_or(0);
                let end = if colour[1] == 2 { 5 } else { 3 };
                colour[2..end].fill_with(|| codes.next().unwrap_or(0));
            }
            match code {
                0 => self.style = Style::default(),
                2 | 22 => self.style.dim = code == 2,
                3 | 23 => self.style.italic = code == 3,
                7 | 27 => self.style.inverse = code == 7,
                30..=38 | 90..=97 => self.style.colour = colour,
                39 => self.style.colour = Style::default().colour,
                _ => {}
            }
        }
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
            // A code with parts, such as `4:3` for a curly underline, sets nothing of ours.
            'm' => self.restyle(params.iter().filter(|code| code.len() == 1).map(|code| code[0])),
            'C' => {
                let columns = params.iter().next().map_or(1, |count| count[0].clamp(1, 1024));
                (0..columns).for_each(|_| self.put(' ', Style::default()));
            }
            _ => {}
        }
    }
}
