//! The menus, badges and waking that a [`Policy`](crate::Policy) has unless it overrides them.

mod badges;
mod menus;
mod waking;

pub use badges::badge;
pub use menus::{choose, menu};
pub(crate) use waking::Waker;
pub use waking::Waking;
