//! The tag in a pane's label, by which a record finds its pane after a restart.
//!
//! A pane id proves nothing: herdr hands ids out again. Within one run of herdr the terminal id is
//! the proof. Across a restart only two things survive that could be: herdr's memory of the agent's
//! session, and the pane's label. So whenever the session is no proof, the label carries the tag.

use hibernate_protocol::{AgentKind, RecordId};

use crate::herdr::Pane;
use crate::record::{Phase, Record};

const ID_PREFIX: &str = "zz";
const ID_LENGTH: usize = 8;

pub fn new_id(random: u32) -> RecordId {
    format!("{ID_PREFIX}{:06x}", random % (1 << 24)).into()
}

pub fn tag_of(pane: &Pane) -> Option<&str> {
    untag(pane.label.as_deref()?).1
}

/// The label that `pane` should have, given the record that lives there, if any.
pub fn label(pane: &Pane, record: Option<&Record>) -> Option<String> {
    let own = pane.label.as_deref().and_then(|label| untag(label).0);
    let proven = |record: &&Record| {
        matches!(record.phase, Phase::Awake { .. }) && pane.session() == Some(&record.session)
    };
    match record.filter(|record| !proven(record)) {
        Some(record) => Some(tag(own, &record.agent, &record.id)),
        None => own.map(str::to_owned),
    }
}

/// The text for a pane's border, if `label` has a tag to hide.
pub fn border(label: &str) -> Option<&str> {
    let (own, tag) = untag(label);
    tag.and(own.or(label.split('[').next()))
}

/// With no label of the person's, the agent's kind stands there, as herdr would show it.
fn tag(own: Option<&str>, agent: &AgentKind, id: &RecordId) -> String {
    own.map_or_else(|| format!("{agent}[{id}]"), |own| format!("{own} [{id}]"))
}

/// The person's own label, and the tag.
pub fn untag(label: &str) -> (Option<&str>, Option<&str>) {
    let is_id = |id: &str| {
        let digits = id.strip_prefix(ID_PREFIX).filter(|_| id.len() == ID_LENGTH);
        digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
    };
    match label.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
        Some((head, id)) if is_id(id) => (head.strip_suffix(' '), Some(id)),
        _ => (Some(label), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_comes_off_and_leaves_the_persons_label() {
        let id = new_id(1);
        for own in [None, Some("claude"), Some("fix [deadbeef]"), Some("日本語")] {
            assert_eq!(untag(&tag(own, &"claude".into(), &id)), (own, Some(id.as_str())));
        }
    }

    #[test]
    fn brackets_of_the_persons_own_are_no_tag() {
        for label in ["fix [deadbeef]", "[zz]", "a [zzzzzzzz]", "]"] {
            assert_eq!(untag(label), (Some(label), None));
        }
    }
}
