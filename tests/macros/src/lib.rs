//! `#[sandboxed]` takes the place of `#[test]` in the `sandbox` and `real` tests. Rust's own
//! harness cannot report a test as skipped once it has been compiled, so `trueidle_tests::runner`
//! runs these.

use proc_macro::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{ExprCall, ItemFn, Token, parse_macro_input};

/// Each argument, such as `rig(DESKTOP)` or `needs(&["strace"])`, calls that method of
/// `runner::Test`.
#[proc_macro_attribute]
pub fn sandboxed(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let options =
        parse_macro_input!(arguments with Punctuated::<ExprCall, Token![,]>::parse_terminated);
    let options = options.iter();
    let function = parse_macro_input!(function as ItemFn);
    let name = &function.sig.ident;
    let expanded = quote! {
        #function

        ::trueidle_tests::runner::register! {
            ::trueidle_tests::runner::Test::new(concat!(module_path!(), "::", stringify!(#name)), #name) #(.#options)*
        }
    };
    expanded.into()
}
