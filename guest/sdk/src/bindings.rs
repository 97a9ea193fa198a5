//! The guest's side of `wit/`.

wit_bindgen::generate!({
    path: "../../wit",
    world: "policy",
    pub_export_macro: true,
    export_macro_name: "export_policy",
    additional_derives: [PartialEq, Eq],
});

/// One world for each export that a rule may leave out.
macro_rules! extra {
    ($module:ident, $world:tt, $export:tt, { $($with:tt)* }) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../../wit",
                world: $world,
                pub_export_macro: true,
                export_macro_name: $export,
                with: {
                    "hibernate:policy/types@0.1.2": crate::bindings::hibernate::policy::types,
                    $($with)*
                },
            });
        }
    };
    ($module:ident, $world:tt, $export:tt) => {
        extra!($module, $world, $export, {
            "hibernate:policy/panes@0.1.2": crate::bindings::hibernate::policy::panes,
        });
    };
}

extra!(rows, "with-rows", "export_rows", {});
extra!(badge_word, "with-badge-word", "export_badge_word");
extra!(wake_up, "with-wake-up", "export_wake_up");
extra!(facts, "with-facts", "export_facts");

pub mod rule {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "rule",
        pub_export_macro: true,
        export_macro_name: "export_rule",
        with: {
            "hibernate:policy/types@0.1.2": crate::bindings::hibernate::policy::types,
            "hibernate:policy/panes@0.1.2": crate::bindings::hibernate::policy::panes,
            "hibernate:policy/system@0.1.2": crate::bindings::hibernate::policy::system,
            "hibernate:policy/storage@0.1.2": crate::bindings::hibernate::policy::storage,
            "hibernate:policy/screen@0.1.2": crate::bindings::hibernate::policy::screen,
        },
    });
}
