//! The macros with which a policy or rule describes itself. Use them through `hibernate-sdk`.
//!
//! A description is a set of custom sections, so that the host can show it and run nothing.

mod settings;

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::{DeriveInput, parse_macro_input};

/// Each section and its source. All but the first are the ones that `wasm-tools metadata` reads.
const PACKAGE: [(&str, &str); 6] = [
    ("hibernate:name", "CARGO_PKG_NAME"),
    ("version", "CARGO_PKG_VERSION"),
    ("description", "CARGO_PKG_DESCRIPTION"),
    ("source", "CARGO_PKG_REPOSITORY"),
    ("licenses", "CARGO_PKG_LICENSE"),
    ("authors", "CARGO_PKG_AUTHORS"),
];

/// Makes a struct the guest's settings: it is read from them, and it describes them.
///
/// A field's doc comment is its help. A key that is no field is an error.
///
/// | On a field | Means |
/// |---|---|
/// | `#[setting(default = "30m")]` | The value when the key is left out, in JSON. With none, the key is required, unless the field is an `Option` |
/// | `#[setting(kind = "colour")]` | What to call its type, where that is not a common one |
/// | `#[setting(skip)]` | It is the guest's own state, and starts as its `Default` |
#[proc_macro_attribute]
pub fn settings(
    _: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = parse_macro_input!(item as DeriveInput);
    settings::expand(item).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Describes the guest from its Cargo.toml. `export!` calls this.
#[doc(hidden)]
#[proc_macro]
pub fn describe_package(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let described = PACKAGE.into_iter().filter_map(|(name, variable)| {
        let text = std::env::var(variable).ok().filter(|text| !text.is_empty())?;
        Some(section(name, &text))
    });
    described.collect::<TokenStream>().into()
}

fn section(name: &str, text: &str) -> TokenStream {
    let length = text.len();
    let bytes = Literal::byte_string(text.as_bytes());
    quote! {
        #[cfg(target_family = "wasm")]
        const _: () = {
            #[unsafe(link_section = #name)]
            #[allow(dead_code)]
            static SECTION: [u8; #length] = *#bytes;
        };
    }
}
