//! Connects policies to the component's exports.

use crate::{Change, Info, Policy, Result, Value};

/// Exports these policies from the component. Use it once, in a `cdylib` crate.
#[macro_export]
macro_rules! export {
    ($($policy:ty),+ $(,)?) => {
        #[doc(hidden)]
        pub struct DiffwardenComponent;

        impl $crate::__private::Component for DiffwardenComponent {
            const POLICIES: &'static [$crate::__private::Vtable] = &[$($crate::__private::Vtable::of::<$policy>()),+];
        }

        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code)]
        const _: () = {
            type Exported = $crate::__private::Exported<DiffwardenComponent>;
            $crate::__private::export_world!(Exported with_types_in $crate::__private);
        };
    };
}

/// `validate` and `evaluate`.
type Calls = (fn(&Value) -> Result, fn(&Change) -> Result);

pub struct Vtable {
    info: Info,
    #[cfg_attr(not(target_family = "wasm"), expect(dead_code))]
    calls: Calls,
}

impl Vtable {
    pub const fn of<P: Policy>() -> Self {
        Self { info: P::INFO, calls: (P::validate, P::evaluate) }
    }
}

pub trait Component {
    const POLICIES: &'static [Vtable];
}

pub struct Exported<C>(std::marker::PhantomData<C>);

pub fn manifest<C: Component>() -> String {
    let policies: Vec<String> = C::POLICIES.iter().map(|policy| policy.info.to_json()).collect();
    format!(r#"{{"manifest":1,"policies":[{}]}}"#, policies.join(","))
}

#[cfg(target_family = "wasm")]
mod guest {
    use super::{Component, Exported, Vtable, manifest};
    use crate::bindings::exports::diffwarden::policy::guest::Guest;
    use crate::{Change, Value, wire};

    impl<C: Component> Guest for Exported<C> {
        fn describe() -> Result<String, String> {
            Ok(manifest::<C>())
        }

        fn validate(policy: String, settings: Vec<wire::Node>) -> Result<(), String> {
            let (validate, _) = enter::<C>(&policy)?.calls;
            validate(&Value::from_wire(Some(settings))).map_err(|error| error.to_string())
        }

        fn evaluate(policy: String, entry: &wire::Entry, run: &wire::Run) -> Result<(), String> {
            let (_, evaluate) = enter::<C>(&policy)?.calls;
            evaluate(&Change::new(entry, run)).map_err(|error| error.to_string())
        }
    }

    fn enter<C: Component>(name: &str) -> Result<&'static Vtable, String> {
        // Without the hook, a panic is a bare trap with no message and no line.
        static HOOK: std::sync::Once = std::sync::Once::new();
        HOOK.call_once(|| std::panic::set_hook(Box::new(|panic| wire::abort(&panic.to_string()))));
        C::POLICIES.iter().find(|policy| policy.info.name == name).ok_or_else(|| format!("there is no policy {name}"))
    }
}
