//! Prints the C API in the given files as declarations with no bodies, which is what ctest2 reads.

use std::error::Error;
use std::{env, fs};

use quote::{quote, ToTokens};
use syn::{Item, Visibility};

const PREAMBLE: &str = "\
//! The C API as released. `make freeze` writes this file; a released line must never change.

use std::ffi::*;
";

fn main() -> Result<(), Box<dyn Error>> {
    let (mut types, mut functions) = (Vec::new(), Vec::new());
    for path in env::args().skip(1) {
        for item in syn::parse_file(&fs::read_to_string(path)?)?.items {
            match item {
                Item::Const(mut item) if is_public(&item.vis) => {
                    item.attrs.clear();
                    types.push(item.into_token_stream());
                }
                Item::Type(mut item) if is_public(&item.vis) => {
                    item.attrs.clear();
                    types.push(item.into_token_stream());
                }
                Item::Struct(mut item) if is_public(&item.vis) => {
                    item.attrs.retain(|attribute| attribute.path().is_ident("repr"));
                    item.fields.iter_mut().for_each(|field| field.attrs.clear());
                    let (name, opaque) = (&item.ident, item.attrs.is_empty());
                    types.push(if opaque { quote!(pub enum #name {}) } else { quote!(#item) });
                }
                Item::Fn(item) if is_public(&item.vis) && item.sig.abi.is_some() => {
                    let syn::Signature { ident, inputs, output, .. } = item.sig;
                    functions.push(quote!(pub fn #ident(#inputs) #output;));
                }
                _ => {}
            }
        }
    }
    println!("{PREAMBLE}\n{}", quote!(#(#types)* extern "C" { #(#functions)* }));
    Ok(())
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}
