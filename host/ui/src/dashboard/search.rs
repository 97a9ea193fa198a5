//! Fuzzy search over titles, directories and last screens.

use hibernate_protocol::status::PaneStatus;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};

pub struct Search {
    pattern: Pattern,
    matcher: Matcher,
}

impl Search {
    pub fn new(query: &str) -> Self {
        let pattern =
            Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        Self { pattern, matcher: Matcher::default() }
    }

    /// Higher is better. Every word of the query must be found somewhere.
    pub fn score(&mut self, pane: &PaneStatus, screen: &[String]) -> Option<u32> {
        let name = pane.name.as_deref().unwrap_or_default();
        let fields = [&pane.label, name, pane.agent.as_str(), pane.state.as_str()];
        let long_texts = [&pane.directory].into_iter().chain(screen);
        let mut buffer = Vec::new();
        let mut places = Vec::new();
        let mut total = 0;
        for word in &self.pattern.atoms {
            let mut find = |text: &str| {
                places.clear();
                let text = Utf32Str::new(text, &mut buffer);
                let score = word.indices(text, &mut self.matcher, &mut places)?;
                let spread = places.last()? - places.first()? + 1;
                Some((u32::from(score), spread as usize <= 2 * places.len()))
            };
            let in_fields =
                fields.iter().filter_map(|field| find(field)).map(|(score, _)| 2 * score);
            let in_fields = in_fields.max();
            // Any few letters can be found somewhere in a long text, so there they must be close.
            let close =
                long_texts.clone().filter_map(|line| find(line)).filter(|&(_, close)| close);
            total += in_fields.max(close.map(|(score, _)| score).max())?;
        }
        Some(total)
    }
}
