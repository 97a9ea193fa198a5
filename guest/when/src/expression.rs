//! A CEL expression: parsed, checked, and evaluated for a pane.

use std::sync::Arc;

use cel::common::types::{CelBool, CelString};
use cel::common::value::CowVal;
use cel::context::VariableResolver;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, ParseErrors, Value};
use hibernate_sdk::Pane;
use serde::{Deserialize, Deserializer, de};

use crate::check::{check, not_a_condition};
use crate::variables::{ALL, Variable};

/// In characters. Together with the nesting, it bounds the stack that an evaluation takes.
const LONGEST: usize = 2000;
const DEEPEST: u16 = 32;
/// How many characters are shown on each side of a syntax error.
const EXCERPT: usize = 30;
/// The habits of other languages.
const SLIPS: [(&str, &str); 4] =
    [("= ", "write `==`"), ("=\"", "write `==`"), ("and ", "write `&&`"), ("or ", "write `||`")];

pub struct Expression {
    pub text: String,
    tree: IdedExpr,
    env: Arc<Env>,
}

impl Expression {
    fn parse(text: &str) -> Result<Self, String> {
        if text.chars().count() > LONGEST {
            return Err(format!("it is over the limit of {LONGEST} characters"));
        }
        let parsed = PrattParser::new().max_recursion_depth(DEEPEST).parse(text);
        let tree = parsed.map_err(|errors| syntax_error(&errors, text))?;
        let mut env = Env::stdlib();
        cel::add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)
            .map_err(|error| error.to_string())?;
        let env = Arc::new(env);
        check(&tree, &env)?;
        Ok(Self { text: text.trim().to_owned(), tree, env })
    }

    /// Each variable that it names, and its value.
    pub fn variables(&self, pane: &Pane) -> Vec<(String, String)> {
        let references = self.tree.references();
        let named = ALL.iter().filter(|(name, _)| references.has_variable(name));
        named.map(|(name, variable)| (name.to_string(), variable.show(pane))).collect()
    }

    pub fn holds(&self, pane: &Pane) -> Result<bool, String> {
        let facts = Facts(pane);
        let mut context = Context::with_env(self.env.clone());
        context.set_variable_resolver(&facts);
        match context.resolve(&self.tree).map_err(|error| error.to_string())? {
            Value::Bool(holds) => Ok(holds),
            other => Err(not_a_condition(&other)),
        }
    }
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}

/// A pane's variables. Each is read only if the evaluation comes to it.
struct Facts<'a>(&'a Pane);

impl VariableResolver for Facts<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        Variable::named(name)?.read(self.0).try_into().ok().map(CowVal::Owned)
    }
}

/// CEL's `matches`. The crate's own would double the size of the guest.
fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    let pattern = regex_lite::Regex::new(pattern.inner());
    let pattern = pattern.map_err(|error| ExecutionError::function_error("matches", error))?;
    Ok(pattern.is_match(text.inner()).into())
}

fn syntax_error(errors: &ParseErrors, text: &str) -> String {
    let Some(error) = errors.errors.first() else { return errors.to_string() };
    let [line, column] = [error.pos.0, error.pos.1].map(|number| number.max(1).cast_unsigned());
    let row = text.lines().nth(line - 1).unwrap_or_default();
    let (before, after) = row.split_at(row.floor_char_boundary(column - 1));
    let column = before.chars().count() + 1;
    let before: String = before.chars().skip((column - 1).saturating_sub(EXCERPT)).collect();
    let after: String = after.chars().take(EXCERPT).collect();
    let line = if line > 1 { format!("line {line}, ") } else { String::new() };
    let slip = SLIPS.iter().find(|(typed, _)| after.to_lowercase().starts_with(typed));
    let cause = slip.map_or(error.msg.trim_start_matches("Syntax error: "), |(_, advice)| advice);
    format!("syntax error at {line}column {column}, `{before}▶{after}`: {cause}")
}
