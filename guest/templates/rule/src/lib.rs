// With this, `println!` writes to `herdr-hibernate log`.
#[macro_use]
extern crate hibernate_sdk;

use hibernate_sdk::{Pane, Rule, Verdict, settings};

#[settings]
struct MyRule {
    /// Tabs with this word in their label stay awake.
    #[setting(default = "keep")]
    word: String,
}

impl Rule for MyRule {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        let marked = pane.tab_label().contains(&self.word);
        Verdict::keep_awake_if(marked, format!("its tab's label has \"{}\" in it", self.word))
    }
}

export!(rule MyRule);

#[cfg(test)]
mod tests {
    use hibernate_sdk::fake::{self, Agent};

    use super::*;

    #[test]
    fn only_a_marked_tab_is_kept_awake() {
        let mut rule: MyRule = fake::configure(r#"word = "prod""#).unwrap();
        let marked = fake::add(Agent { tab_label: "prod logs".into(), ..Agent::default() });
        let other = fake::add(Agent::default());
        assert!(matches!(rule.judge(&marked), Verdict::KeepAwake(_)));
        assert_eq!(rule.judge(&other), Verdict::NoOpinion);
    }
}
