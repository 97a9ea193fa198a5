//! Write a policy or a rule for herdr-hibernate: implement one trait, and call one macro.
//!
//! The type that implements the trait is read from the guest's settings. [`macro@settings`] sees to
//! that, and lets `herdr-hibernate rule inspect` show them.
//!
//! ```
//! use hibernate_sdk::{Pane, Rule, Verdict, export, settings};
//!
//! #[settings]
//! struct KeepAgent {
//!     /// The kind of agent that stays awake.
//!     #[setting(default = "opencode")]
//!     agent: String,
//! }
//!
//! impl Rule for KeepAgent {
//!     fn judge(&mut self, pane: &Pane) -> Verdict {
//!         Verdict::keep_awake_if(pane.agent() == self.agent, "it is slow to start")
//!     }
//! }
//!
//! export!(rule KeepAgent);
//! ```
//!
//! Built for any other target than WebAssembly, the same code talks to the [`fake`] host, so that
//! `cargo test` can test it.

#[doc(hidden)]
pub mod bindings;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod exports;
pub mod extras;
#[cfg(not(target_family = "wasm"))]
pub mod fake;
pub mod host;
mod pane;
mod policy;
mod rule;
pub mod settings;
pub mod standard;
mod units;

#[cfg(target_family = "wasm")]
use bindings::hibernate::policy as sys;
pub use bindings::hibernate::policy::panes::{Activity, State};
pub use bindings::hibernate::policy::system::{DateTime, Pressure};
pub use bindings::hibernate::policy::types::{Error, Refusal, SettingsError, Target};
#[cfg(not(target_family = "wasm"))]
use fake::sys;
#[doc(hidden)]
pub use hibernate_macros::describe_package;
pub use hibernate_macros::settings;
pub use host::Usage;
pub use pane::Pane;
pub use policy::{Item, Plan, Policy};
pub use rule::{Rule, Verdict};
#[doc(hidden)]
pub use serde;
pub use units::{Instant, Size, Span};

/// Makes a type the guest: `export!(rule MyRule)` or `export!(policy MyPolicy)`.
///
/// A rule also names the [`extras`] that it implements: `export!(rule MyRule: Rows, WakeUp)`.
///
/// The guest takes its name, version, description and repository from its Cargo.toml.
#[macro_export]
macro_rules! export {
    (policy $type:ty) => {
        $crate::describe_package!();
        const _: () = $crate::policy_is_exportable::<$type>();
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::exports::AsPolicy<$type>;
    $crate::bindings::export_policy!(Exported with_types_in $crate::bindings);
        };
    };
    (rule $type:ty $(: $($extra:ident),+)?) => {
        $crate::describe_package!();
        const _: () = $crate::rule_is_exportable::<$type>();
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::exports::AsRule<$type>;
    $crate::bindings::rule::export_rule!(Exported with_types_in $crate::bindings::rule);
            $($($crate::export!(@$extra Exported);)+)?
        };
    };
    (@Rows $type:ident) => {
        $crate::bindings::rows::export_rows!($type with_types_in $crate::bindings::rows);
    };
    (@BadgeWord $type:ident) => {
        $crate::bindings::badge_word::export_badge_word!($type with_types_in $crate::bindings::badge_word);
    };
    (@WakeUp $type:ident) => {
        $crate::bindings::wake_up::export_wake_up!($type with_types_in $crate::bindings::wake_up);
    };
    (@Facts $type:ident) => {
        $crate::bindings::facts::export_facts!($type with_types_in $crate::bindings::facts);
    };
}

/// Writes to `herdr-hibernate log`. Rust's own macro writes nowhere on `wasm32-unknown-unknown`.
#[cfg(all(feature = "print", target_family = "wasm"))]
#[macro_export]
macro_rules! println {
    () => {};
    ($($text:tt)+) => { $crate::host::log(format_args!($($text)+)) };
}

/// The same as [`println!`].
#[cfg(all(feature = "print", target_family = "wasm"))]
#[macro_export]
macro_rules! eprintln {
    ($($text:tt)*) => { $crate::println!($($text)*) };
}

// With these, `cargo test` finds a missing trait too, and sees the guest as used.
#[doc(hidden)]
pub const fn policy_is_exportable<P: Policy + serde::de::DeserializeOwned>() {}
#[doc(hidden)]
pub const fn rule_is_exportable<R: Rule + serde::de::DeserializeOwned>() {}
