//! Finds the mistakes in an expression that would otherwise show only on the day that it matters.
//!
//! CEL lets `false && 1 > "a"` pass, so each part is tried by itself, with a sample of each variable.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cel::common::ast::operators::{EQUALS, IN, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, NOT_EQUALS};
use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::{Context, Env, ExecutionError, IdedExpr, Value};
use hibernate_sdk::host;
use hibernate_sdk::settings::{check_agent, nearest};

use crate::variables::ALL;

const FUNCTIONS: [&str; 7] =
    ["startsWith", "endsWith", "contains", "matches", "size", "exists", "all"];
const RANGES: [(&str, RangeInclusive<i64>); 5] =
    [("minute", 0..=59), ("hour", 0..=23), ("weekday", 1..=7), ("day", 1..=31), ("month", 1..=12)];
const HELP: &str = "`herdr-hibernate rule when --help` lists them";

/// Fails with the first mistake in `tree`.
pub fn check(tree: &IdedExpr, env: &Arc<Env>) -> Result<(), String> {
    let mut samples = Context::with_env(env.clone());
    for (name, variable) in ALL {
        samples.add_variable_from_value(name, variable.sample());
    }
    let mut checker = Checker { env, samples, bound: Vec::new() };
    checker.visit(tree)?;
    checker.condition(tree)
}

pub fn not_a_condition(value: &Value) -> String {
    format!("{} stands where true or false is needed; compare it with something", kind(value))
}

struct Checker<'a> {
    env: &'a Env,
    samples: Context<'a, 'a>,
    /// The names that enclosing loops, such as `exists`, have brought in.
    bound: Vec<&'a str>,
}

impl<'a> Checker<'a> {
    fn visit(&mut self, node: &'a IdedExpr) -> Result<(), String> {
        match &node.expr {
            Expr::Ident(name) => self.name(name, node)?,
            Expr::Call(call) => self.call(call)?,
            Expr::Select(select) => self.visit(&select.operand)?,
            Expr::List(list) => list.elements.iter().try_for_each(|item| self.visit(item))?,
            Expr::Map(map) => map.entries.iter().try_for_each(|entry| match &entry.expr {
                EntryExpr::MapEntry(it) => self.visit(&it.key).and_then(|()| self.visit(&it.value)),
                EntryExpr::StructField(field) => self.visit(&field.value),
            })?,
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range)?;
                self.bound.extend([each.iter_var.as_str(), each.accu_var.as_str()]);
                self.visit(&each.loop_step)?;
                self.bound.truncate(self.bound.len() - 2);
            }
            _ => {}
        }
        self.sample(node).map(drop)
    }

    fn name(&self, name: &str, node: &IdedExpr) -> Result<(), String> {
        if self.bound.contains(&name) || self.samples.resolve(node).is_ok() {
            return Ok(());
        }
        if host::agent_kinds().iter().any(|kind| kind == name) {
            return Err(format!("text needs quotes: write \"{name}\""));
        }
        Err(match nearest(name, ALL.map(|(known, _)| known)) {
            Some(meant) => format!("there is no variable `{name}`; did you mean `{meant}`?"),
            None => format!("there is no variable `{name}`. Text needs quotes, and {HELP}"),
        })
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<(), String> {
        let name = call.func_name.as_str();
        if name.starts_with(char::is_alphabetic) && self.env.function(name).is_none() {
            return Err(match nearest(name, FUNCTIONS) {
                Some(meant) => format!("there is no function `{name}`; did you mean `{meant}`?"),
                None => format!("there is no function `{name}`; {HELP}"),
            });
        }
        call.target.as_deref().into_iter().chain(&call.args).try_for_each(|it| self.visit(it))?;
        match (name, &call.args[..]) {
            (LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT, parts) => {
                parts.iter().try_for_each(|part| self.condition(part))
            }
            (EQUALS | NOT_EQUALS, [left, right]) => self.comparison(left, right),
            (IN, [left, IdedExpr { expr: Expr::List(list), .. }]) => {
                list.elements.iter().try_for_each(|item| self.comparison(left, item))
            }
            ("startsWith" | "contains", [start]) => match call.target.as_deref() {
                Some(target) if variable(target) == Some("directory") => {
                    self.literal(target, start)
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn condition(&self, node: &IdedExpr) -> Result<(), String> {
        match self.sample(node)? {
            None | Some(Value::Bool(_)) => Ok(()),
            Some(other) => Err(not_a_condition(&other)),
        }
    }

    /// To CEL, values of two types are merely unequal, so such a rule would never apply.
    fn comparison(&self, left: &IdedExpr, right: &IdedExpr) -> Result<(), String> {
        let (Some(one), Some(other)) = (self.sample(left)?, self.sample(right)?) else {
            return Ok(());
        };
        if kind(&one) != kind(&other) {
            return Err(format!("{} never equals {}", kind(&one), kind(&other)));
        }
        self.literal(left, right).and_then(|()| self.literal(right, left))
    }

    /// Fails for a value that the variable never has.
    fn literal(&self, named: &IdedExpr, value: &IdedExpr) -> Result<(), String> {
        let (Some(name), Expr::Literal(_)) = (variable(named), &value.expr) else { return Ok(()) };
        let range = RANGES.iter().find(|(known, _)| *known == name).map(|(_, range)| range);
        match (name, self.sample(value)?, range) {
            ("agent", Some(Value::String(agent)), _) => check_agent(&agent),
            ("directory", Some(Value::String(path)), _) => match path.strip_prefix('~') {
                Some(rest) => Err(format!("`directory` is a whole path; write home + \"{rest}\"")),
                None => Ok(()),
            },
            (_, Some(Value::Int(number)), Some(range)) if !range.contains(&number) => {
                Err(format!("`{name}` runs from {} to {}", range.start(), range.end()))
            }
            _ => Ok(()),
        }
    }

    /// `None` if it has no value for the samples, and may have one for a real pane.
    fn sample(&self, node: &IdedExpr) -> Result<Option<Value>, String> {
        use ExecutionError::*;
        match self.samples.resolve(node) {
            _ if !self.bound.is_empty() => Ok(None),
            Ok(value) => Ok(Some(value)),
            Err(ValuesNotComparable(one, other) | UnsupportedBinaryOperator(_, one, other)) => {
                Err(format!("{} does not go with {}", kind(&one), kind(&other)))
            }
            Err(error @ NoSuchOverload(_)) => Err(format!("the types do not fit: {error}")),
            Err(FunctionError { function, message }) if function == "matches" => {
                Err(format!("the pattern of `matches` is wrong: {message}"))
            }
            Err(_) => Ok(None),
        }
    }
}

fn variable(node: &IdedExpr) -> Option<&str> {
    if let Expr::Ident(name) = &node.expr { Some(name) } else { None }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Int(_) | Value::UInt(_) | Value::Float(_) => "a number",
        Value::String(_) => "text",
        Value::Bool(_) => "true or false",
        Value::List(_) => "a list",
        _ => "another value",
    }
}
