//! `#[settings]`. One text of a default serves the reading and the description, so they agree.

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use serde_json::{Value, json};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, Field, GenericArgument, Lit, LitStr, PathArguments,
    Result, Type, parse_quote,
};

/// What `#[setting(...)]` says.
#[derive(Default)]
struct Options {
    default: Option<Value>,
    kind: Option<String>,
    skip: bool,
}

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let name = item.ident.clone();
    let Data::Struct(data) = &mut item.data else {
        return Err(Error::new_spanned(name, "settings are the fields of a struct"));
    };
    let mut defaults = TokenStream::new();
    let mut lines = String::new();
    for field in &mut data.fields {
        let options = take_options(field)?;
        if options.skip {
            field.attrs.push(parse_quote!(#[serde(skip)]));
            continue;
        }
        let Some(key) = field.ident.as_ref().map(IdentExt::unraw) else {
            return Err(Error::new_spanned(field, "a setting needs a name"));
        };
        if let Some(json) = options.default.as_ref().map(Value::to_string) {
            let function = format_ident!("__default_{key}");
            let ty = &field.ty;
            let path = format!("{name}::{function}");
            defaults.extend(quote! {
                fn #function() -> #ty { ::hibernate_sdk::settings::default(#json) }
            });
            field.attrs.push(parse_quote!(#[serde(default = #path)]));
        }
        let line = json!({
            "name": key.to_string(),
            "type": options.kind.unwrap_or_else(|| kind(&field.ty)),
            "required": options.default.is_none() && parts(&field.ty).0 != "Option",
            "default": options.default,
            "help": help(&field.attrs),
        });
        lines += &format!("{line}\n");
    }
    let section = crate::section("hibernate:settings", &lines);
    Ok(quote! {
        #[derive(::hibernate_sdk::serde::Deserialize)]
        #[serde(crate = "::hibernate_sdk::serde", deny_unknown_fields)]
        #item
        impl #name { #defaults }
        #section
    })
}

fn take_options(field: &mut Field) -> Result<Options> {
    let mut options = Options::default();
    if let Some(serde) = field.attrs.iter().find(|it| it.path().is_ident("serde")) {
        let why = "this would not show in the description; use `#[setting(...)]`";
        return Err(Error::new_spanned(serde, why));
    }
    for attribute in field.attrs.extract_if(.., |it| it.path().is_ident("setting")) {
        attribute.parse_nested_meta(|option| {
            if option.path.is_ident("default") {
                options.default = Some(parse_json(option.value()?)?);
            } else if option.path.is_ident("kind") {
                options.kind = Some(option.value()?.parse::<LitStr>()?.value());
            } else if option.path.is_ident("skip") {
                options.skip = true;
            } else {
                return Err(option.error("the options are `default`, `kind` and `skip`"));
            }
            Ok(())
        })?;
    }
    Ok(options)
}

fn parse_json(input: ParseStream) -> Result<Value> {
    let span = input.span();
    let mut text = String::new();
    while !input.is_empty() && !input.peek(syn::Token![,]) {
        text += &input.parse::<TokenTree>()?.to_string();
    }
    serde_json::from_str(&text)
        .map_err(|_| Error::new(span, r#"write JSON, such as 9, "30m", [1, 2] or {}"#))
}

fn help(attributes: &[Attribute]) -> String {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines = docs.filter_map(|doc| match &doc.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
        _ => None,
    });
    lines.collect::<Vec<_>>().join(" ")
}

/// A type, in the words of config.toml.
fn kind(ty: &Type) -> String {
    let (name, inner) = parts(ty);
    match (name.as_str(), inner.map(kind)) {
        ("Option", Some(inner)) => inner,
        ("Vec" | "BTreeSet" | "HashSet", Some(inner)) => format!("list of {inner}"),
        ("BTreeMap" | "HashMap", Some(inner)) => format!("table of {inner}"),
        ("String", _) => "text".into(),
        ("bool", _) => "true or false".into(),
        ("Span", _) => "time".into(),
        ("f32" | "f64", _) => "number".into(),
        (name, _) if name.starts_with(['i', 'u']) => "whole number".into(),
        (name, _) => name.to_lowercase(),
    }
}

/// A type's name, and its last argument.
fn parts(ty: &Type) -> (String, Option<&Type>) {
    let last = if let Type::Path(ty) = ty { ty.path.segments.last() } else { None };
    let Some(last) = last else { return ("value".into(), None) };
    let argument = match &last.arguments {
        PathArguments::AngleBracketed(arguments) => arguments.args.last(),
        _ => None,
    };
    let inner = if let Some(GenericArgument::Type(inner)) = argument { Some(inner) } else { None };
    (last.ident.to_string(), inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_named_in_the_words_of_a_config_file() {
        for (ty, words) in [
            ("Option<usize>", "whole number"),
            ("Vec<settings::Directory>", "list of directory"),
            ("BTreeMap<String, Vec<Span>>", "table of list of time"),
            ("(u8, u8)", "value"),
        ] {
            assert_eq!(kind(&syn::parse_str(ty).unwrap()), words);
        }
    }

    #[test]
    fn what_could_make_the_description_untrue_does_not_compile() {
        for (item, cause) in [
            ("struct A { #[serde(rename = \"b\")] a: u8 }", "would not show"),
            ("struct A { #[setting(default = nine())] a: u8 }", "write JSON"),
            ("struct A(u8);", "needs a name"),
        ] {
            let error = expand(syn::parse_str(item).unwrap()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
