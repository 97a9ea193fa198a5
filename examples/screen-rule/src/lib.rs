//! Keeps an agent awake while its screen shows one of some phrases. Add it with `--allow-screen`.

use hibernate_sdk::{Pane, Rule, Verdict, export, settings};

#[settings]
struct ScreenRule {
    /// What to look for, in any case.
    #[setting(default = ["usage limit"])]
    phrases: Vec<String>,
}

impl Rule for ScreenRule {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        let Ok(screen) = pane.screen().map(|screen| screen.to_lowercase()) else {
            // The phrase may be there, so err toward staying awake.
            return Verdict::KeepAwake("its screen cannot be read".to_owned());
        };
        match self.phrases.iter().find(|phrase| screen.contains(&phrase.to_lowercase())) {
            Some(phrase) => Verdict::KeepAwake(format!("its screen shows \"{phrase}\"")),
            None => Verdict::NoOpinion,
        }
    }
}

export!(rule ScreenRule);

#[cfg(test)]
mod tests {
    use hibernate_sdk::fake::{self, Agent};

    use super::*;

    #[test]
    fn a_phrase_or_an_unreadable_screen_keeps_it_awake() {
        let mut rule: ScreenRule = fake::configure("phrases = ['usage limit']").unwrap();
        let kept = [Some("Usage limit reached"), None, Some("All done")].map(|screen| {
            let pane = fake::add(Agent { screen: screen.map(String::from), ..Agent::default() });
            rule.judge(&pane) != Verdict::NoOpinion
        });
        assert_eq!(kept, [true, true, false]);
    }
}
