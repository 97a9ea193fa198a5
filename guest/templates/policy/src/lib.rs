// With this, `println!` writes to `herdr-hibernate log`.
#[macro_use]
extern crate hibernate_sdk;

use hibernate_sdk::{Pane, Plan, Policy, Size, Span, settings};

#[settings]
struct MyPolicy {
    /// How long an agent may sit unused.
    #[setting(default = "30m")]
    idle: Span,
    /// An agent larger than this sleeps in half the time.
    #[setting(default = "1GB")]
    large: Size,
}

// Menus, badges and waking are the standard ones, until you override their methods too.
impl Policy for MyPolicy {
    fn plan(&mut self, pane: &Pane) -> Plan {
        let own = if pane.memory() > self.large { self.idle.0 / 2 } else { self.idle.0 };
        Plan::after(pane, pane.advised_window().unwrap_or(own))
    }
}

export!(policy MyPolicy);

#[cfg(test)]
mod tests {
    use hibernate_sdk::State;
    use hibernate_sdk::fake::{self, Agent, Run};

    use super::*;

    #[test]
    fn a_large_agent_sleeps_first() {
        let large = fake::add(Agent { memory: Size(2_000_000_000), ..Agent::default() });
        let small = fake::add(Agent::default());
        let mut run = Run::new(fake::configure::<MyPolicy>(r#"idle = "10m""#).unwrap()).unwrap();
        run.wait(Span::minutes(5).0);
        assert_eq!([large.state(), small.state()], [State::Asleep, State::Awake]);
    }
}
