//! A person's own profile, laid over a bundled one.

use toml::{Table, Value};

/// Tables are merged key by key. `false` removes a key, and any other value replaces it.
pub fn apply(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => apply(base, over),
            (_, Value::Boolean(false)) => drop(base.remove(&key)),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// The dotted keys for which `over` hides another value in `base`.
pub fn shadowed(base: &Table, over: &Table) -> Vec<String> {
    let keys = |(key, value): (&String, &Value)| match (base.get(key), value) {
        (Some(Value::Table(base)), Value::Table(over)) => {
            shadowed(base, over).iter().map(|inner| format!("{key}.{inner}")).collect()
        }
        (Some(bundled), _) if bundled != value => vec![key.clone()],
        _ => Vec::new(),
    };
    over.iter().flat_map(keys).collect()
}
