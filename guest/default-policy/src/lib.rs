//! The default policy as a guest.

hibernate_sdk::export!(policy hibernate_default::Hibernate);
