//! Whether an agent and its transcript still agree on where the conversation stands.

use std::path::Path;

use hibernate_protocol::Refusal;
use hibernate_protocol::text::letters;
use jiff::{SignedDuration, Timestamp};

use crate::messages::Message;

/// How far a file's time can lag behind the clock, and how far where only seconds are kept.
const CLOCK_TICK: SignedDuration = SignedDuration::from_millis(20);
const COARSE_TICK: SignedDuration = SignedDuration::from_secs(2);
/// How many letters and digits of a message are looked for on the screen, and the fewest that tell.
const PROOF: usize = 40;
const SHORTEST_PROOF: usize = 6;

/// The latest time at which it may have been written.
pub fn written_at(transcript: &Path) -> Option<Timestamp> {
    let at: Timestamp = transcript.metadata().ok()?.modified().ok()?.try_into().ok()?;
    at.checked_add(if at.subsec_nanosecond() == 0 { COARSE_TICK } else { CLOCK_TICK }).ok()
}

/// Refuses an agent that has had a prompt and has written nothing since.
pub fn check_saved(transcript: &Path, prompted_at: Timestamp) -> Result<(), Refusal> {
    if written_at(transcript).is_some_and(|at| at < prompted_at) {
        return Err(Refusal::NotResumable("its last prompt is not in its transcript".into()));
    }
    Ok(())
}

/// Refuses an agent whose screen ends in an earlier turn than its transcript does.
pub fn check_position(messages: &[Message], screen: &[String]) -> Result<(), Refusal> {
    let screen = letters(&screen.concat());
    let last_turn = messages.iter().rposition(|message| message.is_prompt).unwrap_or(0);
    let (earlier, last) = messages.split_at(last_turn);
    let is_shown = |message: &Message| screen.contains(&proof(message));
    let is_telling = |message: &&Message| proof(message).len() >= SHORTEST_PROOF;
    if !last.iter().any(is_shown) && earlier.iter().filter(is_telling).any(is_shown) {
        let why = "it has gone back in its conversation, which would be lost until its next turn";
        return Err(Refusal::NotResumable(why.into()));
    }
    Ok(())
}

/// Whether the end of the last turn's prompt and of its reply are both on the screen.
pub fn shows_last_turn(messages: &[Message], screen: &[String]) -> bool {
    let screen = letters(&screen.concat());
    let is_shown = |is_prompt| {
        let last = messages.iter().rfind(|message| message.is_prompt == is_prompt);
        last.map(proof).filter(|proof| screen.contains(proof))
    };
    // A long reply may have pushed its prompt off the screen, and tells enough by itself.
    is_shown(false).is_some_and(|reply| reply.chars().count() >= PROOF || is_shown(true).is_some())
}

/// The last letters of a message, which survive however Markdown is drawn.
fn proof(message: &Message) -> String {
    let letters = letters(&message.text);
    letters.chars().skip(letters.chars().count().saturating_sub(PROOF)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages() -> Vec<Message> {
        let texts = ["first words", "An **early** reply.", "a wrong idea", "The last reply."];
        let message =
            |(at, text): (usize, &str)| Message { is_prompt: at % 2 == 0, text: text.into() };
        texts.into_iter().enumerate().map(message).collect()
    }

    #[test]
    fn only_an_earlier_turn_without_the_last_is_a_rewind() {
        let check = |screen: &str| check_position(&messages(), &[screen.into()]).is_ok();
        assert!(!check("> first words ● An early reply."));
        assert!(check("● An early reply. > a wrong idea"));
        assert!(check("a long page of help"));
    }

    #[test]
    fn a_short_reply_tells_a_conversation_only_with_its_prompt() {
        let shows = |screen: &str| shows_last_turn(&messages(), &[screen.into()]);
        assert!(shows("> a wrong idea ● The last reply."));
        assert!(!shows("> another idea ● The last reply."));
    }
}
