//! Files that must not load, and the cache.

use std::fs;

use crate::support::{Place, built, frozen};

#[test]
fn a_file_that_is_no_guest_is_refused_with_the_cause() {
    let place = Place::new();
    let policy = fs::read(frozen("policy")).unwrap();
    let cases: [(&[u8], &str); 5] = [
        (b"", "is not WebAssembly"),
        (b"#!/bin/sh\n", "is not WebAssembly"),
        (b"\0asm\x01\0\0\0", "neither a policy nor a rule"),
        (b"\0asm\x0d\0\x01\0\xff", "it does not compile"),
        (&policy[..policy.len() / 2], "it is damaged"),
    ];
    for (bytes, cause) in cases {
        fs::write(place.home.path().join("bad.wasm"), bytes).unwrap();
        let error = place.error("policy.use = 'bad.wasm'");
        assert!(error.starts_with("policy bad: ") && error.contains(cause), "{error}");
    }
    assert!(place.error("policy.use = 'absent'").contains("guests/absent.wasm; give the path"));
    assert!(place.error("policy.use = './'").contains("is not a file"));
    assert!(place.error("[rules.'../up']").contains("cannot name a rule"));
}

#[test]
fn a_guest_in_the_wrong_role_is_told_the_right_command() {
    let place = Place::new();
    assert!(place.error(&format!("policy.use = {:?}", frozen("rule"))).ends_with("`rule add`"));
    assert!(place.error("[rules.default]").ends_with("`policy use`"));
}

#[test]
fn a_rule_that_imports_a_way_to_act_does_not_load() {
    let error = Place::new().error(&format!("rules.r.use = {:?}", built!("pushy-rule")));
    assert!(
        error.ends_with("hibernate:policy/agents@0.1.2, but a rule can only advise"),
        "{error}"
    );
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let place = Place::new();
    let file = fs::File::create(place.home.path().join("big.wasm")).unwrap();
    file.set_len((64 << 20) + 1).unwrap();
    assert!(place.error("policy.use = 'big.wasm'").contains("`file_size` under [limits]"));
}

#[test]
fn compiling_is_bounded_in_time_and_memory() {
    let mut place = Place::new();
    place.folders.cache = place.home.path().join("cache");
    assert!(place.error("limits.compile_time = '1ms'").contains("`compile_time` under [limits]"));
    if cfg!(target_os = "linux") {
        let error = place.error("limits.compile_memory = '2MB'");
        assert!(error.contains("`compile_memory` under [limits]"), "{error}");
    }
}

#[test]
fn a_cached_guest_needs_no_compiler_and_a_damaged_one_is_compiled_again() {
    let mut place = Place::new();
    place.folders.cache = place.home.path().join("cache");
    drop(place.load(""));
    let cached = fs::read_dir(&place.folders.cache).unwrap().next().unwrap().unwrap().path();
    fs::write(cached, "damaged").unwrap();
    drop(place.load(""));

    place.folders.compiler = place.home.path().join("absent");
    assert!(place.try_load("").is_ok());
}
