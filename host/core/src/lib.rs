//! The pure part of diffwarden: values, paths, the diff, the resolver and the meaning of the policy contract.
//!
//! Nothing here does I/O, runs WebAssembly or names an engine. The host and the SDK's native test harness
//! both build on it, so a policy behaves the same in a unit test and in the sandbox.

pub mod authority;
pub mod changes_file;
pub mod decision;
pub mod diff;
pub mod fact_source;
pub mod grant;
pub mod path;
pub mod plan;
pub mod policy_call;
pub mod steer;
pub mod suggest;
pub mod type_name;
pub mod value;

#[cfg(test)]
mod testing;
