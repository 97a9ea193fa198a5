//! Keeps the agents of some workspaces and directories awake.

use hibernate_sdk::settings::Directory;
use hibernate_sdk::{Pane, Rule, Verdict, export, settings};

#[settings]
struct KeepAwake {
    /// Workspaces, by their labels.
    #[setting(default = [])]
    workspaces: Vec<String>,
    /// Directories, with all below them.
    #[setting(default = [])]
    directories: Vec<Directory>,
}

impl Rule for KeepAwake {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        let workspace = pane.workspace_label();
        match self.directories.iter().find(|directory| directory.holds(pane)) {
            Some(directory) => Verdict::KeepAwake(format!("it runs in {}", directory.as_str())),
            None => Verdict::keep_awake_if(
                self.workspaces.contains(&workspace),
                format!("it is in the workspace {workspace}"),
            ),
        }
    }
}

export!(rule KeepAwake);

#[cfg(test)]
mod tests {
    use hibernate_sdk::fake::{self, Agent};

    use super::*;

    fn is_kept(settings: &str, agent: Agent) -> bool {
        fake::configure::<KeepAwake>(settings).unwrap().judge(&fake::add(agent))
            != Verdict::NoOpinion
    }

    #[test]
    fn a_directory_covers_those_below_it_but_not_those_beside_it() {
        let at = |directory: &str| Agent { directory: directory.into(), ..Agent::default() };
        assert!(is_kept("directories = ['~/prod/']", at("/home/me/prod/api")));
        assert!(!is_kept("directories = ['~/prod']", at("/home/me/product")));
    }

    #[test]
    fn a_workspace_goes_by_its_label() {
        let on_call = Agent { workspace_label: "on call".into(), ..Agent::default() };
        assert!(is_kept("workspaces = ['on call']", on_call));
        assert!(!is_kept("workspaces = ['on call']", Agent::default()));
    }
}
