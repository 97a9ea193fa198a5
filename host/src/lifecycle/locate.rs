//! Proves which pane is a record's. A pane id proves nothing: herdr hands ids out again.
//!
//! Within one run of herdr the terminal id is the proof. Across a restart only two things survive
//! that could be: herdr's memory of the agent's session, and the pane's label. So whenever herdr
//! does not know the session, the label carries the record's id as a tag.

use hibernate_process::ProcessId;
use hibernate_protocol::{AgentKind, RecordId};

use super::Whereabouts;
use crate::herdr::{Pane, Snapshot};
use crate::record::{Phase, Record};

const ID_PREFIX: &str = "zz";
const ID_LENGTH: usize = 8;

pub fn new_id(random: &mut fastrand::Rng) -> RecordId {
    format!("{ID_PREFIX}{:06x}", random.u32(..1 << 24)).into()
}

/// The record's pane, or what became of it.
pub fn locate<'a>(
    record: &Record,
    snapshot: &'a Snapshot,
    server: ProcessId,
) -> Result<&'a Pane, Whereabouts> {
    let (place, mut panes) = (&record.place, snapshot.panes.iter());
    if server == place.server {
        return panes.clone().find(|pane| pane.terminal_id == place.terminal).ok_or_else(|| {
            match panes.any(|pane| pane.tab_id == place.tab) {
                true => Whereabouts::PaneClosed,
                false => Whereabouts::TabClosed,
            }
        });
    }
    let tagged = |pane: &&Pane| tag_of(pane) == Some(record.id.as_str());
    let remembered = |pane: &&Pane| {
        pane.pane_id == place.pane
            && pane.session() == Some(&record.session)
            && tag_of(pane).is_none()
    };
    panes.clone().find(tagged).or_else(|| panes.find(remembered)).ok_or(Whereabouts::Unproven)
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
        let id = new_id(&mut fastrand::Rng::with_seed(1));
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
