//! Requests that make, close and move workspaces, tabs and panes.

use std::path::PathBuf;

use serde_json::json;

use super::{Answer, Params, ok, unknown, update_tokens};
use crate::layout::{Direction, Node};
use crate::pane::Saved;
use crate::session::{Place, Session};

impl Session {
    pub(super) fn arrange(&mut self, method: &str, params: Params) -> Answer {
        match method {
            "workspace.list" => {
                Ok(json!({"type": "workspace_list", "workspaces": self.workspace_list()}))
            }
            "tab.list" => Ok(json!({"type": "tab_list", "tabs": self.tab_list()})),
            "workspace.create" => {
                let cwd = params.get::<Option<PathBuf>>("cwd")?.unwrap_or(self.setup.home.clone());
                let folder = cwd.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let id = self.add_workspace(params.get::<Option<_>>("label")?.unwrap_or(folder));
                let place =
                    self.add_tab(&id, None, Params(&json!({"cwd": cwd})), params.flag("focus"))?;
                Ok(json!({
                    "type": "workspace_created", "workspace": self.workspace_info(&place),
                    "tab": self.tab_info(&place), "root_pane": self.pane_info(&place),
                }))
            }
            "tab.create" => {
                let workspace = self.find_workspace(params.get("workspace_id")?)?.workspace_id;
                let root = json!({"cwd": params.0["cwd"]});
                let place = self.add_tab(
                    &workspace,
                    params.get("label")?,
                    Params(&root),
                    params.flag("focus"),
                )?;
                let tab = self.tab_info(&place);
                let pane = self.pane_info(&place);
                Ok(json!({"type": "tab_created", "tab": tab, "root_pane": pane}))
            }
            "layout.apply" => {
                let workspace = self.find_workspace(params.get("workspace_id")?)?.workspace_id;
                let replaced = params.get::<Option<String>>("tab_id")?;
                let replaced = replaced.map(|id| self.find_tab(&id)).transpose()?;
                let workspace = replaced.as_ref().map_or(workspace, |old| old.workspace_id.clone());
                let root = Params(&params.0["root"]);
                let place = self.add_tab(&workspace, params.get("tab_label")?, root, false)?;
                if params.flag("focus") {
                    self.move_own_focus(&place);
                }
                if let Some(old) = replaced {
                    self.close("tab.closed", &old, |other| other.tab_id == old.tab_id);
                }
                Ok(json!({"type": "layout_apply", "layout": self.export(&place)}))
            }
            _ if method.starts_with("workspace.") => self.change_workspace(method, params),
            _ => self.change_tab(method, params),
        }
    }

    fn change_workspace(&mut self, method: &str, params: Params) -> Answer {
        let place = self.find_workspace(Some(params.text("workspace_id")?))?;
        let id = &place.workspace_id;
        match method {
            "workspace.get" => {}
            "workspace.focus" => self.focus(&place),
            "workspace.rename" => self.workspace_mut(id).label = params.text("label")?,
            "workspace.report_metadata" => {
                params.text("source")?;
                update_tokens(&mut self.workspace_mut(id).tokens, params);
                return Ok(ok());
            }
            "workspace.close" => {
                self.close("workspace.closed", &place, |other| other.workspace_id == *id);
                return Ok(ok());
            }
            _ => return Err(unknown(method)),
        }
        Ok(json!({"type": "workspace_info", "workspace": self.workspace_info(&place)}))
    }

    fn change_tab(&mut self, method: &str, params: Params) -> Answer {
        let place = match params.get::<Option<String>>("pane_id")? {
            Some(pane) if method == "layout.export" => self.find_pane(&pane)?,
            _ => self.find_tab(&params.text("tab_id")?)?,
        };
        match method {
            "tab.get" => {}
            "tab.focus" => self.focus(&place),
            "tab.rename" => self.tab_mut(&place).label = Some(params.text("label")?),
            "tab.close" => {
                self.close("tab.closed", &place, |other| other.tab_id == place.tab_id);
                return Ok(ok());
            }
            "layout.export" => {
                return Ok(json!({"type": "layout_export", "layout": self.export(&place)}));
            }
            _ => return Err(unknown(method)),
        }
        Ok(json!({"type": "tab_info", "tab": self.tab_info(&place)}))
    }

    /// Makes a tab with the panes that `root` describes, and returns the first.
    fn add_tab(
        &mut self,
        workspace: &str,
        label: Option<String>,
        root: Params,
        focus: bool,
    ) -> Answer<Place> {
        let tab = self.workspace_mut(workspace).next_tab_id();
        let root = self.grow(workspace, &tab, root)?;
        let panes: Vec<String> = root.panes().into_iter().map(str::to_owned).collect();
        self.workspace_mut(workspace).add_tab(label, root);
        for pane in &panes {
            self.announce_pane(pane, false)?;
        }
        let place = self.find_tab(&tab)?;
        if focus {
            self.focus(&place);
        }
        Ok(place)
    }

    /// Starts the panes of a layout.
    fn grow(&mut self, workspace: &str, tab: &str, node: Params) -> Answer<Node> {
        if node.0["type"] == "split" {
            return Ok(Node::Split {
                direction: node.get("direction")?,
                ratio: node.get("ratio")?,
                first: self.grow(workspace, tab, Params(&node.0["first"]))?.into(),
                second: self.grow(workspace, tab, Params(&node.0["second"]))?.into(),
            });
        }
        let pane_id = self.workspace_mut(workspace).take_pane_id();
        let place = Place { workspace_id: workspace.into(), tab_id: tab.into(), pane_id };
        let cwd = node.get::<Option<PathBuf>>("cwd")?.unwrap_or_default();
        let saved = Saved { cwd, label: node.get("label")?, ..Saved::default() };
        self.spawn(&place, saved, node.get("command")?)?;
        Ok(Node::Pane(place.pane_id))
    }

    fn announce_pane(&mut self, id: &str, focus: bool) -> Answer<Place> {
        let place = self.find_pane(id)?;
        if focus {
            self.focus(&place);
        }
        self.emit("pane.created", &place, json!({"pane": self.pane_info(&place)}));
        Ok(place)
    }

    pub(super) fn split(&mut self, params: Params) -> Answer {
        let target = self.find_pane(&params.text("target_pane_id")?)?;
        let direction = params.get("direction")?;
        let ratio = params.get::<Option<f64>>("ratio")?;
        let cwd: Option<PathBuf> = params.get("cwd")?;
        let node = json!({"cwd": cwd.unwrap_or(self.panes[&target.pane_id].saved.cwd.clone())});
        let node = self.grow(&target.workspace_id, &target.tab_id, Params(&node))?;
        let id = node.panes()[0];
        self.tab_mut(&target).root.split(&target.pane_id, id, direction, ratio.unwrap_or(0.5));
        let place = self.announce_pane(id, params.flag("focus"))?;
        Ok(json!({"type": "pane_info", "pane": self.pane_info(&place)}))
    }

    /// A pane keeps its terminal. In another workspace it gets a new id.
    pub(super) fn move_pane(&mut self, from: &Place, params: Params) -> Answer {
        let to = Params(&params.0["destination"]);
        let (workspace, beside) = match to.text("type")?.as_str() {
            "tab" => {
                let beside = self.find_tab(&to.text("tab_id")?)?;
                (beside.workspace_id.clone(), Some((beside, to.get::<Direction>("split")?)))
            }
            "new_tab" => (self.find_workspace(to.get("workspace_id")?)?.workspace_id, None),
            _ => {
                (self.add_workspace(to.get::<Option<_>>("label")?.unwrap_or("moved".into())), None)
            }
        };
        let last_of_workspace =
            self.places().iter().all(|p| p.workspace_id != workspace || p == from);
        if beside.as_ref().is_some_and(|(place, _)| place.tab_id == from.tab_id)
            || (workspace == from.workspace_id && last_of_workspace)
        {
            return Ok(json!({"type": "pane_move", "move_result": {"changed": false}}));
        }
        let pane = self.take(from);
        let mut id = from.pane_id.clone();
        if workspace != from.workspace_id {
            id = self.workspace_mut(&workspace).take_pane_id();
            let earlier = self.aliases.values_mut().filter(|now| **now == from.pane_id);
            earlier.for_each(|now| now.clone_from(&id));
            self.aliases.insert(from.pane_id.clone(), id.clone());
        }
        self.panes.insert(id.clone(), pane);
        match beside {
            Some((at, direction)) => self.tab_mut(&at).root.split(&at.pane_id, &id, direction, 0.5),
            None => self.workspace_mut(&workspace).add_tab(None, Node::Pane(id.clone())),
        }
        let place = self.find_pane(&id)?;
        let moved = json!({"changed": true, "previous_pane_id": from.pane_id, "pane": self.pane_info(&place)});
        self.emit("pane.moved", &place, moved.clone());
        Ok(json!({"type": "pane_move", "move_result": moved}))
    }
}
