//! This compiles only while each released item keeps its path, its signature and its traits.
//!
//! An error here means that the change breaks someone's code. Mend the library, and leave the pins alone.

// Nothing here is called, and its style is a generator's.
#![allow(unused, irrefutable_let_patterns, clippy::all)]

use std::marker::PhantomData;

use trueidle_agents as agents;
use trueidle_engine as engine;
use trueidle_lifecycle as lifecycle;
use trueidle_system as system;

/// Gives items a scope of their own, so that their names need not differ.
macro_rules! pin {
    ($($item:item)*) => {
        const _: () = { $($item)* };
    };
}

/// The pattern still matches the struct or the variant, and the fields that it binds keep their types.
macro_rules! shape {
    ([$($generic:tt),*] $type:ty, $pattern:pat $(, $field:ident: $of:ty)*) => {
        pin!(fn shape<$($generic),*>(it: &$type) {
            if let $pattern = it {
                $(let _: PhantomData<$of> = type_of($field);)*
            }
        });
    };
}

/// A plain assignment would let one type be coerced to another.
fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

include!("../../fixtures/released/lifecycle.rs");
include!("../../fixtures/released/agents.rs");
include!("../../fixtures/released/system.rs");
include!("../../fixtures/released/engine.rs");
