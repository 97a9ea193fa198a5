//! The guest's side of `wit/`.

wit_bindgen::generate!({
    path: "../../wit",
    world: "policy",
    pub_export_macro: true,
    export_macro_name: "export_policy",
    additional_derives: [PartialEq, Eq],
});

pub mod rule {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "rule",
        pub_export_macro: true,
        export_macro_name: "export_rule",
        with: {
            "hibernate:policy/types@0.1.1": crate::bindings::hibernate::policy::types,
            "hibernate:policy/panes@0.1.1": crate::bindings::hibernate::policy::panes,
            "hibernate:policy/system@0.1.1": crate::bindings::hibernate::policy::system,
            "hibernate:policy/storage@0.1.1": crate::bindings::hibernate::policy::storage,
            "hibernate:policy/screen@0.1.1": crate::bindings::hibernate::policy::screen,
        },
    });
}
